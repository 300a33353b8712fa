"""Comparing new sightings with earlier ones, to find the pairs that are probably one person.

A sighting is compared before the distance has been fitted to it, so the figures are those that the matcher will meet.
"""

from typing import NamedTuple

import numpy as np

from reid.arrays import Floats, Integers
from reid.learning.mixture import TELLING, Mixture
from reid.learning.traffic import Traffic
from reid.linking.gallery import Gallery
from reid.model import Model
from reid.model.calibration import Calibration
from reid.model.travel import Travel, gap_index
from reid.settings import Settings
from reid.site.sightings import Sighting, Sightings
from reid.store import Store

MOST_SIGHTINGS = 20_000
PAIRS_AT_ONCE = 2**20
LEAST_PROBABILITY = 0.5
PARTNERS = 3
SURE = 0.9
LEAST_TRACKED = 0.25
LEAST_PRIOR = 0.01
RARE_ODDS = 0.003


class Pair(NamedTuple):
    a: str
    b: str
    probability: float


class Miner:
    def __init__(self, settings: Settings, store: Store, name: str, sightings: Sightings, model: Model | None) -> None:
        self._settings = settings
        self._seats = store.table(f"{name}/gallery", str, settings.keep_sightings)
        self._traffics = store.table(f"{name}/traffic", Traffic)
        self._mixtures = store.table(f"{name}/mixture", Mixture)
        self.traffic, self.mixture = self._traffics.get("") or Traffic(), self._mixtures.get("") or Mixture()
        self.gallery = Gallery(sightings)
        for id, identity in self._seats.items():
            if sighting := sightings.get(id):
                self.gallery.put(sighting)
                self.gallery.assign(id, identity)
        if model:
            self.gallery.focus(model.lens)

    def admit(self, sightings: list[Sighting], looks: Floats, now: float) -> None:
        gallery, settings = self.gallery, self._settings
        for id in gallery.surplus(now, settings.gallery_window, MOST_SIGHTINGS, settings.keep_sightings):
            self.erase(id)
        gallery.put_all(sightings, looks)
        for sighting in sightings:
            self._seat(sighting.id, sighting.id)

    def study(self, ids: list[str], model: Model) -> list[Pair]:
        """One step of expectation-maximisation for the traffic and the mixture. The sightings are the latest ones."""
        gallery, pairs = self.gallery, []
        rows, step = gallery.rows_of(ids), max(PAIRS_AT_ONCE // len(gallery), 1)
        order = np.full(len(gallery), -1)
        order[rows] = np.arange(len(rows))
        for start in range(0, len(rows), step):
            pairs += self._study(rows[start : start + step], order, model)
        return pairs

    def findings(self) -> tuple[Calibration, Travel]:
        self._traffics.put("", self.traffic)
        self._mixtures.put("", self.mixture)
        return self.mixture.calibration((self.gallery.cohort.level, self.gallery.cohort.spread)), self.traffic.travel()

    def renew_cohort(self) -> None:
        self.gallery.renew_cohort(self.mixture.same_camera)

    def erase(self, id: str) -> None:
        if id in self.gallery:
            self.gallery.remove(id)
        self._seats.delete(id)

    def clear(self) -> None:
        for table in (self._seats, self._traffics, self._mixtures):
            table.clear()

    def _study(self, rows: Integers, order: Integers, model: Model) -> list[Pair]:
        gallery = self.gallery
        others = np.arange(len(gallery))
        pairs = gallery.passages(rows, others)
        likeness = gallery.likeness(rows, others, gallery.distances(rows, others), pairs)
        # A poster beside itself says nothing about people.
        still = gallery.column("still")
        counted = (order < order[rows, None]) & ~pairs.together & ~(still & still[rows, None])
        # Nor do false detections, which recur at one spot. Some senders, though, give one crop for each pass.
        glimpsed = gallery.column("glimpsed")
        if np.count_nonzero(~glimpsed) > LEAST_TRACKED * len(gallery):
            counted &= ~(glimpsed & glimpsed[rows, None])
        gaps = gap_index(pairs.seconds)
        prior = model.travel.look_up(pairs.origin, pairs.destination, gaps)
        odds = prior * np.exp(model.calibration.evidence(likeness)) * counted
        chance = odds / (1 + odds)

        hit, cameras = chance[counted], gallery.column("camera")
        telling, share = likeness[counted] > TELLING, self.mixture.telling_share()
        told = hit * telling / share
        self.traffic.add_sightings(
            cameras[rows], int(np.count_nonzero((chance * ~pairs.one_pass).max(axis=1) > LEAST_PROBABILITY))
        )
        self.traffic.add_pairs(pairs.origin[counted], pairs.destination[counted], gaps[counted], told)
        # Strangers are best studied where few matches hide among them.
        counted &= ~pairs.one_pass
        likeness, hit, one_camera = likeness[counted], chance[counted], pairs.one_camera[counted]
        self.mixture.add(len(rows), likeness, (1 - hit) / (1 + prior[counted] / RARE_ODDS), hit)
        self.mixture.level_cameras(len(rows), likeness + gallery.cohort.same_camera * one_camera, one_camera)
        return [pair for each in zip(rows, chance * counted, prior, strict=True) for pair in self._partners(*each)]

    def _partners(self, row: int, chances: Floats, priors: Floats) -> list[Pair]:
        """The best at each of a few cameras. The sighting joins the very best, for the sake of the cohort alone."""
        gallery, best = self.gallery, dict[int, Pair]()
        likely = np.flatnonzero(chances > LEAST_PROBABILITY)
        likely = likely[np.argsort(-chances[likely], kind="stable")]
        # Looks alone may not choose a pair to teach from, or lookalikes would be taught to look more alike still.
        for other in likely[priors[likely] >= LEAST_PRIOR].tolist():
            camera = gallery.columns["camera"][other]
            best.setdefault(camera, Pair(gallery.ids[row], gallery.ids[other], float(chances[other])))
        partners = list(best.values())[:PARTNERS]
        if partners and partners[0].probability > SURE:
            self._seat(partners[0].a, gallery.identity[partners[0].b])
        return partners

    def _seat(self, id: str, identity: str) -> None:
        self.gallery.assign(id, identity)
        self._seats.put(id, identity)

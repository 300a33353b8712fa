"""The log odds that some sightings and an identity are one person."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid.arrays import Floats, Integers
from reid.linking.gallery import Comparison, Gallery
from reid.model import Model
from reid.model.travel import gap_index

# An identity is judged by this many of its latest sightings.
WITNESSES = 24
NEAREST, CANDIDATES = 48, 12
LEAST_LOG_ODDS = -5.0
# An identity whose own sightings are unusually alike asks that much more of a newcomer.
COHESION = 0.25
BIAS = 0.0
GAIN = 0.0
# What has not moved for this long is unlikely to walk off.
FIXTURE_S, FIXTURE_LOG_ODDS = 120.0, -6.0


class Weight(NamedTuple):
    log_odds: float  # Minus infinity if the two sides were before one camera at one time.
    likeness: float
    best: str  # The other side's sighting that best supports the first of ours: an earlier one, if there is any.
    distance: float
    pair_log_odds: float


class Evidence:
    def __init__(self, gallery: Gallery, window: float) -> None:
        self._gallery, self._window = gallery, window
        self.model: Model
        self.offset = 0.0  # From operators' answers.
        self.cohesion: dict[str, float] = {}  # Each sighting's likeness to the others of its identity.

    def candidates(self, id: str) -> list[str]:
        """The few identities worth weighing for a sighting."""
        gallery, row = self._gallery, self._gallery.rows[id]
        distances = gallery.distances_to_all(row)
        count = max(NEAREST, len(distances) // 64)
        near = np.argpartition(distances, count)[:count] if count < len(distances) else np.arange(len(distances))
        columns = gallery.columns
        gaps = np.maximum(columns["start"][row] - columns["stop"][near], columns["start"][near] - columns["stop"][row])
        near, gaps = near[gaps <= self._window], gaps[gaps <= self._window]
        if len(near) > NEAREST:  # Most of a large site's lookalikes are at cameras too far off to matter.
            near = near[np.argpartition(-self._rough_log_odds(row, near, distances[near], gaps), NEAREST)[:NEAREST]]
        pairs = gallery.compare(np.array([row]), near)
        log_odds = (self.model.calibration.evidence(pairs.likeness) + np.log(self._prior(pairs)))[0]
        best = near[np.argsort(-log_odds, kind="stable")[: np.count_nonzero(log_odds > LEAST_LOG_ODDS)]]
        identities = (gallery.identity[gallery.ids[other]] for other in best.tolist() if other != row)
        return list(dict.fromkeys(identities))[:CANDIDATES]

    def weigh(self, ours: Sequence[str], others: Sequence[Sequence[str]]) -> list[Weight]:
        """Our sightings against each of several other groups."""
        if not others:
            return []
        gallery = self._gallery
        ours, others = ours[-WITNESSES:], [other[-WITNESSES:] for other in others]
        theirs = [id for other in others for id in other]
        sizes = np.array([len(other) for other in others])
        starts = np.cumsum(sizes) - sizes
        rows, their_rows = gallery.rows_of(ours), gallery.rows_of(theirs)
        pairs = gallery.compare(rows, their_rows)
        prior = self._prior(pairs)
        likeness = np.add.reduceat(pairs.likeness.sum(axis=0), starts) / (sizes * len(ours))
        mean_prior = np.add.reduceat(prior.sum(axis=0), starts) / (sizes * len(ours))
        tightness = np.array([self._tightness(other) for other in others]) + self._tightness(ours)
        evidence = self.model.calibration.evidence
        looks = evidence(likeness - COHESION * tightness) * (1 + GAIN * (1 - (sizes * len(ours)) ** -0.5))
        log_odds = looks + np.log(mean_prior) + self.offset + BIAS
        log_odds[np.logical_or.reduceat(pairs.together.any(axis=0), starts)] = -np.inf
        if self._gallery.columns["still"][np.concatenate([rows, their_rows])].any():
            log_odds += [FIXTURE_LOG_ODDS * self._leaves_its_place(ours, other) for other in others]

        pair_log_odds = evidence(pairs.likeness[0]) + np.log(prior[0])
        merits = (pair_log_odds + 1e3 * pairs.later[0]).tolist()
        weights = []
        for start, size, odds, like in zip(starts.tolist(), sizes, log_odds.tolist(), likeness.tolist(), strict=True):
            best = max(range(start, start + size), key=merits.__getitem__)
            weights.append(Weight(odds, like, theirs[best], float(pairs.distance[0, best]), float(pair_log_odds[best])))
        return weights

    def _tightness(self, ids: Sequence[str]) -> float:
        known = [self.cohesion[id] for id in ids[1:] if id in self.cohesion]
        return (sum(known) - len(known) * self.model.calibration.usual_match) / (len(known) + 1)

    def _leaves_its_place(self, ours: Sequence[str], theirs: Sequence[str]) -> bool:
        """Whether one side is a fixture, and the other is at another camera or on the move."""
        columns = self._gallery.columns
        a, b = self._gallery.rows_of(ours), self._gallery.rows_of(theirs)
        for fixed, other in ((a, b), (b, a)):
            still = fixed[columns["still"][fixed]]
            if 2 * len(still) > len(fixed) and (columns["stop"][still] - columns["start"][still]).sum() >= FIXTURE_S:
                return bool((columns["camera"][other] != columns["camera"][still[-1]]).any())
        return False

    def _prior(self, pairs: Comparison) -> Floats:
        return self.model.travel.look_up(pairs.origin, pairs.destination, pairs.gap)

    def _rough_log_odds(self, row: int, near: Integers, distances: Floats, gaps: Floats) -> Floats:
        cameras, usual = self._gallery.columns["camera"], self._gallery.cohort
        prior = self.model.travel.look_up(cameras[near], cameras[row], gap_index(gaps))
        log_odds: Floats = self.model.calibration.evidence((usual.level - distances) / usual.spread) + np.log(prior)
        return log_odds

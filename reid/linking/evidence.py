"""The log odds that some sightings and an identity are one person."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid.arrays import Flags, Floats
from reid.linking.gallery import Gallery
from reid.linking.passages import Passages
from reid.model import Model
from reid.model.travel import gap_index

# An identity is judged by this many of its latest sightings.
WITNESSES = 12
NEAREST, CANDIDATES = 48, 6
LEAST_LOG_ODDS = -5.0
# An identity whose own sightings are very alike asks that much more of a newcomer.
COHESION = 0.3
# Means over many sightings are steadier than one pair, so looks count for more and travel times for less.
DEPTH_GAIN, TRAVEL_FADE, DEPTH_BIAS = 1.0, 0.55, -0.6
FADE_FLOOR = -7.5
# What has not moved for this long is unlikely to walk off.
FIXTURE_S, FIXTURE_LOG_ODDS = 120.0, -6.0


class Weight(NamedTuple):
    log_odds: float  # Minus infinity if the two sides were before one camera at one time.
    likeness: float
    depth: float
    best: str  # The other side's sighting that best supports the last of ours: an earlier one, if there is any.
    distance: float
    pair_log_odds: float


class Evidence:
    def __init__(self, gallery: Gallery, window: float) -> None:
        self._gallery, self._window = gallery, window
        self.model: Model
        self.offset = 0.0  # From operators' answers.

    def candidates(self, id: str) -> list[str]:
        """The few identities worth weighing for a sighting."""
        gallery, row = self._gallery, self._gallery.rows[id]
        rows, (near, distances) = np.array([row]), gallery.nearest(row, max(NEAREST, len(gallery) // 64))
        passages = gallery.passages(rows, near)
        if len(near) > NEAREST:  # Most of a large site's lookalikes are at cameras too far off to matter.
            usual_likeness = (gallery.cohort.level - distances) / gallery.cohort.spread
            kept = np.argpartition(-self._lone_log_odds(usual_likeness, passages), NEAREST)[:NEAREST]
            near, distances, passages = near[kept], distances[kept], gallery.passages(rows, near[kept])
        log_odds = self._lone_log_odds(gallery.likeness(rows, near, distances[None], passages)[0], passages)
        best = near[np.argsort(-log_odds, kind="stable")[: np.count_nonzero(log_odds > LEAST_LOG_ODDS)]]
        identities = (gallery.identity[gallery.ids[other]] for other in best.tolist() if other != row)
        return list(dict.fromkeys(identities))[:CANDIDATES]

    def weigh(self, ours: Sequence[str], others: Sequence[Sequence[str]]) -> list[Weight]:
        """Our sightings against each of several other groups."""
        if not others:
            return []
        gallery, evidence = self._gallery, self.model.calibration.evidence
        groups = [group[-WITNESSES:] for group in (ours, *others)]
        ids = [id for group in groups for id in group]
        sizes = np.array([len(group) for group in groups])
        starts, rows, count = sizes.cumsum() - sizes, gallery.rows_of(ids), len(groups[0])
        distances, passages = gallery.distances(rows, rows), gallery.passages(rows, rows)
        likeness = gallery.likeness(rows, rows, distances, passages)
        prior = self._prior(passages, count)
        # Each sighting's share of its group. A broken track's pieces count as one sighting.
        shares = np.eye(len(sizes), dtype=np.float32).repeat(sizes, axis=1)
        shares /= np.maximum(shares @ passages.one_pass, 1)
        shares /= shares.sum(axis=1, keepdims=True)

        def means(matrix: Floats | Flags) -> Floats:
            mean: Floats = shares @ matrix @ shares.T
            return mean

        cohesion = means(likeness * ~passages.one_pass).diagonal()
        slightness = means(passages.one_pass).diagonal()
        # Pieces share their pass's light and angle, but not each crop's noise, so they are half as steadying.
        unsteadiness = (slightness + (shares**2).sum(axis=1)) / 2
        depth = 1 - (unsteadiness[0] + unsteadiness) / 2  # 0 for two lone sightings, near 1 for two long identities.
        travel = np.log(shares @ (shares[0, :count] @ prior))
        likenesses = means(likeness)[0]
        log_odds = (
            (1 + DEPTH_GAIN * depth) * evidence(likenesses - COHESION * (cohesion[0] + cohesion))
            + travel
            - TRAVEL_FADE * depth * np.maximum(travel, FADE_FLOOR)
            + DEPTH_BIAS * depth
            + (self.offset + math.log(self.model.travel.caution))
        )
        pair_log_odds = evidence(likeness[:count]) + np.log(prior)
        # Whoever continues a broken track belongs where that track does, whatever its other sightings look like.
        continuing = np.where(passages.one_pass[:count], pair_log_odds, -np.inf).max(axis=0)
        # Two longer identities may just be two friends, who passed some camera in each other's steps.
        lone_pass = np.maximum(slightness[0], slightness) > 0.999
        np.maximum(log_odds, np.maximum.reduceat(continuing, starts), out=log_odds, where=lone_pass)
        log_odds[np.logical_or.reduceat(passages.together[:count].any(axis=0), starts)] = -np.inf
        if gallery.columns["still"][rows].any():
            log_odds += [FIXTURE_LOG_ODDS * self._leaves_its_place(groups[0], group) for group in groups]

        merits, weights = (pair_log_odds[-1] + 1e3 * passages.later[count - 1]).tolist(), []
        wholes = zip(log_odds.tolist(), likenesses.tolist(), depth.tolist(), strict=True)
        for start, size, whole in list(zip(starts.tolist(), sizes.tolist(), wholes, strict=True))[1:]:
            best = max(range(start, start + size), key=merits.__getitem__)
            distance = round(float(distances[count - 1, best]), 3)
            weights.append(Weight(*whole, ids[best], distance, float(pair_log_odds[-1, best])))
        return weights

    def _leaves_its_place(self, ours: Sequence[str], theirs: Sequence[str]) -> bool:
        """Whether one side is a fixture, and the other is at another camera."""
        columns = self._gallery.columns
        a, b = self._gallery.rows_of(ours), self._gallery.rows_of(theirs)
        for fixed, other in ((a, b), (b, a)):
            still = fixed[columns["still"][fixed]]
            if 2 * len(still) > len(fixed) and (columns["stop"][still] - columns["start"][still]).sum() >= FIXTURE_S:
                return bool((columns["camera"][other] != columns["camera"][still[-1]]).any())
        return False

    def _prior(self, passages: Passages, rows: int = 1) -> Floats:
        gaps = gap_index(passages.seconds[:rows])
        return self.model.travel.look_up(passages.origin[:rows], passages.destination[:rows], gaps)

    def _lone_log_odds(self, likeness: Floats, passages: Passages) -> Floats:
        """Of one sighting with each of some others. Beyond the window there is no chance."""
        log_odds: Floats = self.model.calibration.evidence(likeness) + np.log(self._prior(passages)[0])
        log_odds[passages.seconds[0] > self._window] = -np.inf
        return log_odds

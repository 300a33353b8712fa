"""The log odds that some sightings and an identity are one person."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid.arrays import Floats, Integers
from reid.linking.gallery import Gallery, Passages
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
    best: str  # The other side's sighting that best supports the first of ours: an earlier one, if there is any.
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
        distances = gallery.distances_to_all(row)
        count = max(NEAREST, len(distances) // 64)
        near = np.argpartition(distances, count)[:count] if count < len(distances) else np.arange(len(distances))
        columns = gallery.columns
        gaps = np.maximum(columns["start"][row] - columns["stop"][near], columns["start"][near] - columns["stop"][row])
        near, gaps = near[gaps <= self._window], gaps[gaps <= self._window]
        if len(near) > NEAREST:  # Most of a large site's lookalikes are at cameras too far off to matter.
            near = near[np.argpartition(-self._rough_log_odds(row, near, distances[near], gaps), NEAREST)[:NEAREST]]
        rows = np.array([row])
        passages = gallery.passages(rows, near)
        likeness = gallery.likeness(rows, near, distances[None, near], passages)
        log_odds = (self.model.calibration.evidence(likeness) + np.log(self._prior(passages)))[0]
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

        def means(matrix: Floats) -> Floats:
            sums = np.add.reduceat(np.add.reduceat(matrix, starts), starts, axis=1)
            return np.asarray(sums / (sizes[:, None] * sizes))

        # A broken track's pieces count as one sighting.
        cohesion = means(likeness * ~passages.one_pass).diagonal()
        slightness = means(passages.one_pass.astype(np.float32)).diagonal()
        depth = 1 - (slightness[0] + slightness) / 2  # 0 for two lone sightings, and near 1 for two long identities.
        travel = np.log(np.add.reduceat(prior.sum(axis=0), starts) / (sizes * count))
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
        log_odds = np.maximum(log_odds, np.maximum.reduceat(continuing, starts))
        log_odds[np.logical_or.reduceat(passages.together[:count].any(axis=0), starts)] = -np.inf
        if gallery.columns["still"][rows].any():
            log_odds += [FIXTURE_LOG_ODDS * self._leaves_its_place(groups[0], group) for group in groups]

        merits, weights = (pair_log_odds[0] + 1e3 * passages.later[0]).tolist(), []
        wholes = zip(log_odds.tolist(), likenesses.tolist(), depth.tolist(), strict=True)
        for start, size, whole in list(zip(starts.tolist(), sizes.tolist(), wholes, strict=True))[1:]:
            best = max(range(start, start + size), key=merits.__getitem__)
            distance = round(float(distances[0, best]), 3)
            weights.append(Weight(*whole, ids[best], distance, float(pair_log_odds[0, best])))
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
        return self.model.travel.look_up(passages.origin[:rows], passages.destination[:rows], passages.gap[:rows])

    def _rough_log_odds(self, row: int, near: Integers, distances: Floats, gaps: Floats) -> Floats:
        cameras, usual = self._gallery.columns["camera"], self._gallery.cohort
        prior = self.model.travel.look_up(cameras[near], cameras[row], gap_index(gaps))
        log_odds: Floats = self.model.calibration.evidence((usual.level - distances) / usual.spread) + np.log(prior)
        return log_odds

"""CMC and mAP, by the Market-1501 protocol."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reid.arrays import Floats
from reid.errors import ReidError

RANKS = 50


class Ranking(NamedTuple):
    """In per cent."""

    cmc: Floats  # The share of queries with a true match among the first 1, 2, ... 50.
    mean_ap: float

    def figures(self) -> dict[str, float]:
        return {f"rank{rank}": float(self.cmc[rank - 1]) for rank in (1, 5, 10, 20, 50)} | {"map": self.mean_ap}


def score_ranking(
    distances: Floats, query_people: ArrayLike, gallery_people: ArrayLike, ignored: np.ndarray
) -> Ranking:
    """`ignored` marks the true matches that count neither way, such as those from the query's own camera.

    A query with no other true match is left out, and a tie counts against the true match.
    """
    if not np.isfinite(distances).all():
        raise ReidError("the distances hold NaN or infinity")
    people = np.unique(np.concatenate([query_people, gallery_people]), return_inverse=True)[1]
    gallery = people[len(distances) :]
    first_ranks, precisions = [], []
    for row, person, passed_over in zip(distances, people[: len(distances)], ignored, strict=True):
        own = gallery == person
        matches = np.sort(row[own & ~passed_over])
        if len(matches):
            strangers_ahead = np.searchsorted(np.sort(row[~own]), matches, side="right")
            found = np.arange(1, len(matches) + 1)
            first_ranks.append(strangers_ahead[0])
            precisions.append(np.mean(found / (found + strangers_ahead)))
    if not first_ranks:
        raise ReidError("no query has a true match from another camera in the gallery")
    cmc = np.mean(np.array(first_ranks)[:, None] <= np.arange(RANKS), axis=0)
    return Ranking(100 * cmc, 100 * float(np.mean(precisions)))


def same_camera(query_cameras: ArrayLike, gallery_cameras: ArrayLike) -> np.ndarray:
    """What the Market-1501 protocol ignores."""
    cameras = np.unique(np.concatenate([query_cameras, gallery_cameras]), return_inverse=True)[1]
    queries = len(np.asarray(query_cameras))
    return np.equal.outer(cameras[:queries], cameras[queries:])


def mean_ranking(rankings: list[Ranking]) -> Ranking:
    return Ranking(
        np.mean([each.cmc for each in rankings], axis=0), float(np.mean([each.mean_ap for each in rankings]))
    )

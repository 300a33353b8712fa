"""What a site's vectors say about people, and the distance that follows from it."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import sgemm

from reid.arrays import Floats
from reid.errors import ReidError
from reid.metric.projection import check_spread, discriminant_projection, ridge_unit
from reid.metric.scorer import Method, Scorer

DIRECTIONS = 128
_FEW = 256  # With fewer people or pairs than this, all directions together do better than the leading ones.
# Where one person's vectors vary by less than this share of all, a network has already made every direction tell.
_TRAINED = 1 / 3
# Fitted to the best ridges for held-out people of Market-1501's training part, from 200 to 7,000 pairs.
_RIDGE_FACTOR, _RIDGE_POWER = 0.6, 0.75


class Statistics(NamedTuple):
    """Moments of many people's vectors. They describe the site, and hold no one's vector."""

    mean: Floats
    total: Floats  # The covariance of all vectors: Σ₋ / 2, or Tμ + Tε.
    within: Floats  # The covariance of one person's vectors: Σ₊ / 2, or Tε.
    people: float
    pairs: float  # Independent positive pairs behind `within`: a person with n vectors gives n - 1.

    def to_arrays(self) -> dict[str, Floats]:
        moments = {"mean": self.mean, "total": self.total, "within": self.within}
        return moments | {"counts": np.array([self.people, self.pairs], np.float64)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        width = len(arrays["mean"])
        total, within = (arrays[name].reshape(width, width) for name in ("total", "within"))
        return cls(arrays["mean"], total, within, *arrays["counts"].tolist())


def ridge_from_data(width: int, pairs: float) -> float:
    """The ridge, as a share of the mean eigenvalue, for a covariance estimated from this many pairs."""
    return float(_RIDGE_FACTOR * (width / pairs) ** _RIDGE_POWER)


def check_learnable(statistics: Statistics) -> None:
    if statistics.people < 2:
        raise ReidError("all the vectors show one person: add other people, or give a prior")
    if not statistics.pairs > 0:
        raise ReidError("no person has two vectors: add positive pairs, or give a prior")
    check_spread(float(np.trace(statistics.total)), statistics.mean)


def solve(
    statistics: Statistics,
    method: Method = "gl",
    *,
    ridge: float | None = None,
    directions: int | None = None,
    scale: float | None = None,
) -> Scorer:
    """A scorer for full-width vectors: it centres them, projects them, evens out their length and applies `method`.

    The ridge and λ (`scale`) are chosen from the data unless given. By default it keeps 128 directions. It keeps all,
    which is slower, with fewer than 256 people or pairs, or if the vectors part people well as they are.
    """
    check_learnable(statistics)
    total, within, width = statistics.total, statistics.within, len(statistics.mean)
    ridge = ridge_from_data(width, statistics.pairs) if ridge is None else ridge
    if directions is None and min(statistics.people, statistics.pairs) < _FEW:
        # A few people cannot show that the directions they do not span are useless. Giving identity the same ridge
        # as the within-person variance makes the distance fall back on the cosine there.
        total, directions = total + 2 * ridge * ridge_unit(total, within) * np.eye(width), width
    if directions is None and np.trace(within) < _TRAINED * np.trace(total):
        directions = width
    projection = discriminant_projection(total, within, ridge, directions or DIRECTIONS)
    # Both covariances are diagonal here. The ridge stays in: the training pairs lie closer than new ones will.
    variances = np.einsum("dk,dk->k", projection, sgemm(1.0, total.T, projection), dtype=np.float64).clip(min=1)
    mean, radius = statistics.mean.astype(np.float32), float(np.sqrt(variances.sum() / 2))
    return Scorer(method, mean, projection * 0.5**0.5, 1 / variances, scale, radius)

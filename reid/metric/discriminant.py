"""The worker's own way from vectors to a distance, as an estimator, and the camera centring that comes before it."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from reid.arrays import Floats
from reid.metric.estimator import PeopleMetric, as_floats
from reid.metric.scorer import Method, Scorer
from reid.metric.statistics import Statistics, solve
from reid.metric.transfer import transfer

# A camera's offset is halved when it rests on this many vectors.
_CAMERA_DOUBT = 10


class Discriminant(PeopleMetric):
    """Moments, shrunk toward `prior` with `weight` if there is one, then `reid.metric.statistics.solve`.

    It is the best choice for wide vectors. `statistics_` can be another site's prior.
    """

    def __init__(
        self,
        method: Method = "gl",
        prior: Statistics | None = None,
        weight: float | None = None,
        ridge: float | None = None,
        directions: int | None = None,
        scale: float | None = None,
        assume_centered: bool = False,
    ) -> None:
        self.method, self.prior, self.weight, self.ridge = method, prior, weight, ridge
        self.directions, self.scale, self.assume_centered = directions, scale, assume_centered

    def _solve(self) -> Scorer:
        target = self.people_.statistics(self.assume_centered)
        self.statistics_ = target if self.prior is None else transfer(self.prior, target, self.weight)
        return solve(self.statistics_, self.method, ridge=self.ridge, directions=self.directions, scale=self.scale)


class CameraOffsets:
    """Removes each camera's offset from the site's mean. It needs no labels, and leaves an unknown camera alone."""

    def fit(self, X: ArrayLike, cameras: ArrayLike) -> Self:
        vectors, names = as_floats(X, 2), np.asarray(cameras)
        self.mean_ = vectors.mean(axis=0, dtype=np.float64).astype(vectors.dtype)
        self.offsets_ = {}
        for camera in np.unique(names).tolist():
            seen = vectors[names == camera]
            self.offsets_[camera] = (seen - self.mean_).sum(axis=0) / (len(seen) + _CAMERA_DOUBT)
        return self

    def transform(self, X: ArrayLike, cameras: ArrayLike) -> Floats:
        vectors, names = as_floats(X, 2).copy(), np.asarray(cameras)
        for camera, offset in self.offsets_.items():
            vectors[names == camera] -= offset
        return vectors

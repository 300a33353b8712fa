"""The metrics that need only Σ₊ and Σ₋: Gaussian-Laplace (Wang et al., 2017) and KISSME (Köstinger et al., 2012)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from reid.errors import ReidError
from reid.metric.estimator import Metric, are_pairs
from reid.metric.people import pair_sums
from reid.metric.scorer import Method, Scorer
from reid.metric.statistics import ridge_from_data
from reid.metric.sums import Sums


class DifferenceMetric(Metric):
    """Keeps the sums of Eq. 2 and 3, as `negative_` and `positive_`."""

    ridge: float | None

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Add more pairs: those given, or all pairs among the vectors given."""
        return self._fit(X, y)

    def _fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._add(X, y)
        return self._finish()

    def _add(self, X: ArrayLike, y: ArrayLike) -> None:
        if are_pairs(X):
            pairs, same = self._pairs(X, y)
            vectors, differences = pairs[:, 0], np.subtract(pairs[:, 0], pairs[:, 1], dtype=np.float64)
            positive, negative = Sums.of(differences[same]), Sums.of(differences[~same])
        else:
            vectors, people = self._people(X, y)
            positive = pair_sums(vectors, people)
            negative = pair_sums(vectors, np.zeros(len(vectors))).merge(positive, -1)
        if not hasattr(self, "positive_"):
            self.positive_, self.negative_ = Sums(positive.width), Sums(positive.width)
            self.origin_ = vectors.mean(axis=0, dtype=np.float64)  # Any origin will do; a near one rounds least.
        self.positive_.merge(positive)
        self.negative_.merge(negative)

    def _finish(self) -> Self:
        if self.positive_.empty:
            raise ReidError("there are no positive pairs: add two vectors of one person")
        if self.negative_.empty:
            raise ReidError("there are no negative pairs: add vectors of different people")
        self.scorer_ = self._solve()
        return self

    def _scorer(self, method: Method, scale: float | None = None) -> Scorer:
        ridge = ridge_from_data(self.positive_.width, self.positive_.weight) if self.ridge is None else self.ridge
        positive, negative = self.positive_.second_moment(), self.negative_.second_moment()
        return Scorer.from_differences(positive, negative, method, mean=self.origin_, ridge=ridge, scale=scale)

    def _solve(self) -> Scorer:
        raise NotImplementedError


class GaussianLaplace(DifferenceMetric):
    """Algorithm 1 of the paper. With `guarded=False, scale=1, ridge=0` it is Eq. 10 as printed.

    `scale` is λ, and `ridge` a share of the mean eigenvalue; both are chosen from the data unless given.
    """

    def __init__(self, guarded: bool = True, scale: float | None = None, ridge: float | None = None) -> None:
        self.guarded, self.scale, self.ridge = guarded, scale, ridge

    def _solve(self) -> Scorer:
        return self._scorer("gl" if self.guarded else "gl-literal", self.scale)


class KISSME(DifferenceMetric):
    """The log ratio of two Gaussians, φ₊ - φ₋, made positive semi-definite."""

    def __init__(self, ridge: float | None = None) -> None:
        self.ridge = ridge

    def _solve(self) -> Scorer:
        return self._scorer("kissme")

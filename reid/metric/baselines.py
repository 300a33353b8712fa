"""The Gaussian-Laplace paper's baselines, apart from KISSME."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.metrics.pairwise import rbf_kernel

from reid.arrays import Floats
from reid.errors import ReidError
from reid.metric.cameras import visits_of
from reid.metric.estimator import Metric
from reid.metric.gaussian_laplace import DifferenceMetric
from reid.metric.people import pair_sums
from reid.metric.projection import check_spread, ridge_unit
from reid.metric.scorer import Scorer
from reid.metric.statistics import ridge_from_data


class L2(Metric):
    """The squared Euclidean distance."""

    def _fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.scorer_ = Scorer.euclidean(self._people(X, y)[0].mean(axis=0))
        return self


class Cosine(Metric):
    """One minus the cosine, about the training mean unless `assume_centered`."""

    def __init__(self, assume_centered: bool = False) -> None:
        self.assume_centered = assume_centered

    def _fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        mean = self._people(X, y)[0].mean(axis=0)
        self.scorer_ = Scorer("cosine", 0 * mean if self.assume_centered else mean, None, np.ones(len(mean)))
        return self


class XQDA(DifferenceMetric):
    """Liao et al., 2015: KISSME in the directions where Σ₋ exceeds Σ₊, which alone gets the ridge."""

    def __init__(self, ridge: float | None = None) -> None:
        self.ridge = ridge

    def fit(self, X: ArrayLike, y: ArrayLike, cameras: ArrayLike | None = None) -> Self:
        """With `cameras`, only pairs from two different cameras count, as in the paper."""
        self._forget()
        self._add(X, y)
        if cameras is not None:
            vectors, people = self._people(X, y)
            one_visit = pair_sums(vectors, visits_of(people, cameras))
            if self.positive_.merge(one_visit, -1).empty:
                raise ReidError("no person is seen by two cameras: leave the cameras out")
            self.negative_.merge(pair_sums(vectors, cameras), -1).merge(one_visit)
        return self._finish()

    def _solve(self) -> Scorer:
        positive, negative = self.positive_.second_moment(), self.negative_.second_moment()
        ridge = ridge_from_data(len(positive), self.positive_.weight) if self.ridge is None else self.ridge
        positive += ridge * ridge_unit(negative, positive) * np.eye(len(positive))
        return Scorer.from_differences(positive, negative, "kissme", mean=self.origin_, ridge=0)


class NFST(Metric):
    """Zhang et al., 2016: the Euclidean distance where each training person's vectors fall on one point.

    It uses a Gaussian kernel, so that such directions exist however many vectors there are. The model keeps the
    training vectors, at most `max_vectors` of them, since the cost is cubic.
    """

    def __init__(self, max_vectors: int = 15_000) -> None:
        self.max_vectors = max_vectors

    def _fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        vectors, people = self._people(X, y)
        kept = np.random.default_rng(0).permutation(len(vectors))[: self.max_vectors]
        names, index = np.unique(people[kept], return_inverse=True)
        if len(names) < 2:
            raise ReidError("all the vectors show one person: add other people")
        self.origin_ = vectors.mean(axis=0)
        check_spread(spread := float(vectors.var(axis=0).sum()), self.origin_)
        self.vectors_, self.gamma_ = vectors[kept] - self.origin_, 1 / (4 * spread)  # σ² is the mean squared distance.
        kernel = rbf_kernel(self.vectors_, gamma=self.gamma_)
        kernel.flat[:: len(kernel) + 1] += 1e-3 if kernel.dtype == np.float32 else 1e-8  # For duplicates and rounding.
        # A null direction is the same on all of a person's vectors, so it interpolates a mix of people's indicators.
        indicators = np.eye(len(names), dtype=kernel.dtype)[index]
        weights = linalg.cho_solve(linalg.cho_factor(kernel.T, overwrite_a=True), indicators)
        # Weights that add up to zero stay in the span of the centred vectors; whitening makes them orthonormal there.
        mixes = linalg.null_space(weights.sum(axis=0, dtype=np.float64)[None])
        lengths, turn = linalg.eigh(mixes.T @ (indicators.T @ weights) @ mixes)
        basis = weights @ (mixes @ turn / np.sqrt(lengths)).astype(kernel.dtype)
        self.scorer_ = Scorer.euclidean(self._features(self.origin_[None])[0], basis)
        return self

    def _features(self, vectors: Floats) -> Floats:
        return np.asarray(rbf_kernel(vectors - self.origin_, self.vectors_, gamma=self.gamma_))

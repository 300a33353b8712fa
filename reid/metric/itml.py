"""Information-theoretic metric learning (Davis et al., 2007). Started from a source's metric, it is T-ITML."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.linalg.blas import dsymv, dsyr

from reid.arrays import Flags, Floats
from reid.errors import ReidError
from reid.metric.estimator import Metric, are_pairs
from reid.metric.people import sample_pairs
from reid.metric.scorer import Scorer


class ITML(Metric):
    """The Mahalanobis `matrix_` nearest `prior` (by default the identity) that pulls positive pairs below one bound
    and pushes negative pairs above another.

    `bounds` are by default the 5th and 95th percentiles of the pairs' squared distances under the prior, and `slack`
    is the paper's γ. From people, it draws up to `pairs` pairs.
    """

    def __init__(
        self,
        prior: Floats | None = None,
        slack: float = 1.0,
        bounds: tuple[float, float] | None = None,
        pairs: int = 6000,
        sweeps: int = 10,
    ) -> None:
        self.prior, self.slack, self.bounds, self.pairs, self.sweeps = prior, slack, bounds, pairs, sweeps

    def _fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if are_pairs(X):
            pairs, same = self._pairs(X, y)
        else:
            vectors, people = self._people(X, y)
            index, same = sample_pairs(people, self.pairs // 2)
            pairs = vectors[index]
        differences = np.subtract(pairs[:, 0], pairs[:, 1], dtype=np.float64)
        distinct = differences.any(axis=1)
        if not distinct.any():
            raise ReidError("the two sides of every pair are the same, so there is nothing to learn from them")
        prior = np.eye(pairs.shape[2]) if self.prior is None else self._same_width(self.prior)
        self.matrix_ = self._project(prior, differences[distinct], same[distinct])
        values, vectors = linalg.eigh(self.matrix_)
        self.scorer_ = Scorer.euclidean(pairs[:, 0].mean(axis=0), vectors * np.sqrt(values.clip(min=0)))
        return self

    def _project(self, prior: Floats, differences: Floats, same: Flags) -> Floats:
        """Bregman projections onto one constraint after another."""
        bounds = self.bounds or np.percentile(np.einsum("nd,nd->n", differences @ prior, differences), (5, 95))
        targets, duals = np.where(same, bounds[0], bounds[1]).astype(float).tolist(), [0.0] * len(same)
        signs, damping = np.where(same, 1.0, -1.0).tolist(), self.slack / (self.slack + 1)
        upper = np.array(prior, np.float64, order="F")
        random = np.random.default_rng(0)
        for _ in range(self.sweeps):
            for pair in random.permutation(len(same)).tolist():
                image = dsymv(1.0, upper, differences[pair])
                distance, sign = float(image @ differences[pair]), signs[pair]
                step = min(duals[pair], sign * damping * (1 / distance - 1 / targets[pair]))
                if step:
                    duals[pair] -= step
                    targets[pair] = 1 / (1 / targets[pair] + sign * step / self.slack)
                    upper = dsyr(sign * step / (1 - sign * step * distance), image, a=upper, overwrite_a=True)
        matrix: Floats = np.triu(upper) + np.triu(upper, 1).T
        return matrix

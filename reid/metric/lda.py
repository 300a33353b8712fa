"""Linear discriminant analysis, and its transfer variant T-LDA (Si et al., 2010)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.metrics.pairwise import rbf_kernel

from reid.arrays import Floats
from reid.metric.estimator import Metric, as_floats
from reid.metric.people import PeopleSums
from reid.metric.projection import discriminant_projection
from reid.metric.scorer import Scorer
from reid.metric.statistics import check_learnable, ridge_from_data

_DENSITY_SAMPLE = 1000


class LDA(Metric):
    """The Euclidean distance in the leading discriminant directions.

    Given `target`, unlabelled vectors of another site, it is T-LDA: the subspace is turned to lower Fisher's ratio
    plus `weight` times the divergence between the two sites' densities in it, as a share of its first value.
    """

    def __init__(
        self,
        directions: int = 64,
        target: Floats | None = None,
        weight: float = 0.1,
        ridge: float | None = None,
        steps: int = 20,
    ) -> None:
        self.directions, self.target, self.weight, self.ridge, self.steps = directions, target, weight, ridge, steps

    def _fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        vectors, people = self._people(X, y)
        source = PeopleSums(vectors.shape[1]).add(vectors, people).statistics()
        check_learnable(source)
        ridge = ridge_from_data(vectors.shape[1], source.pairs) if self.ridge is None else self.ridge
        # With every direction, best first, the within-person covariance is the identity and LDA is the first columns.
        whitening = discriminant_projection(source.total, source.within, ridge, vectors.shape[1])
        subspace: Floats = np.eye(vectors.shape[1])[:, : self.directions]
        if self.target is not None:
            random = np.random.default_rng(0)
            sites = (vectors, self._same_width(as_floats(self.target, 2)))
            ours, theirs = ((random.permutation(site)[:_DENSITY_SAMPLE] - source.mean) @ whitening for site in sites)
            subspace = self._descend(subspace, np.einsum("dk,dk->k", whitening, source.total @ whitening), ours, theirs)
        self.scorer_ = Scorer.euclidean(source.mean, whitening @ subspace)
        return self

    def _descend(self, subspace: Floats, variances: Floats, ours: Floats, theirs: Floats) -> Floats:
        """Gradient descent among orthonormal subspaces, halving the step until it helps."""
        points = np.vstack([ours, theirs])
        masses = np.repeat([1 / len(ours), -1 / len(theirs)], [len(ours), len(theirs)])
        gamma = 1 / (2 * float((points @ subspace).var(axis=0).sum()))
        weight = self.weight / max(divergence(subspace, points, masses, gamma)[0], 1e-12)

        def objective(candidate: Floats) -> tuple[float, Floats]:
            spread = float(variances @ (candidate**2).sum(axis=1))
            ratio = candidate.shape[1] / spread  # Within-person over total scatter.
            gap, slope = divergence(candidate, points, masses, gamma)
            return ratio + weight * gap, -2 * ratio / spread * variances[:, None] * candidate + weight * slope

        (value, gradient), step = objective(subspace), 1.0
        for _ in range(self.steps):
            along = gradient - subspace @ (subspace.T @ gradient)
            candidate = linalg.orth(subspace - step * along / (np.linalg.norm(along) or 1))
            if (tried := objective(candidate))[0] < value:
                subspace, (value, gradient) = candidate, tried
            else:
                step /= 2
        return subspace


def divergence(subspace: Floats, points: Floats, masses: Floats, gamma: float) -> tuple[float, Floats]:
    """The integrated squared difference of two Gaussian kernel density estimates, up to a factor, and its gradient.

    `masses` are positive for one sample's points and negative for the other's.
    """
    projected = points @ subspace
    terms = np.outer(masses, masses) * rbf_kernel(projected, gamma=gamma)
    pull = terms.sum(axis=1)[:, None] * projected - terms @ projected
    return float(terms.sum()), -4 * gamma * points.T @ pull

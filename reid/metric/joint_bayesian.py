"""Joint Bayesian by EM, with transfer from a prior (Cao et al., 2013)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from reid.arrays import Floats
from reid.errors import ReidError
from reid.metric.estimator import PeopleMetric
from reid.metric.projection import ridge_unit
from reid.metric.scorer import Method, Scorer
from reid.metric.statistics import Statistics, check_learnable, ridge_from_data
from reid.metric.transfer import blend, transfer, weight_from_counts


class JointBayesian(PeopleMetric):
    """A vector is an identity plus a variation, both Gaussian. `statistics_` holds Tμ + Tε and Tε.

    - `prior`, `weight`: another site's statistics, and w of Eq. 6 (by default from the counts of people).
    - `method`: the distance made from the result; "gl" feeds it to Gaussian-Laplace.
    - `ridge`: added to the target's share of both covariances; chosen from the data unless given.
    - `exact`: keep the posterior covariance that the paper's E-step leaves out (its footnote 2).
    - `assume_centered`: take the mean to be zero instead of estimating it from the target.

    `objective_` lists the objective of Theorem 1 after each iteration, up to a constant.
    """

    def __init__(
        self,
        prior: Statistics | None = None,
        weight: float | None = None,
        method: Method = "joint-bayesian",
        ridge: float | None = None,
        iterations: int = 5,
        exact: bool = False,
        assume_centered: bool = False,
    ) -> None:
        self.prior, self.weight, self.method, self.ridge = prior, weight, method, ridge
        self.iterations, self.exact, self.assume_centered = iterations, exact, assume_centered

    def set_score(self, first: ArrayLike, second: ArrayLike) -> float:
        """The log likelihood ratio that two sets of vectors, each of one person, show the same person."""
        if self.method != "joint-bayesian":
            raise ReidError(f"sets are scored by the method joint-bayesian, not {self.method}")
        # Scaled so that the within-person variance is 1.
        sets = [np.sqrt(2) * self.transform(vectors) for vectors in (first, second)]
        signal = 1 / self.scorer_.ratios - 1

        def evidence(rows: Floats) -> float:
            """The log density of one person's rows, without the terms that cancel."""
            spread = 1 + len(rows) * signal
            return float(np.sum(signal * rows.sum(axis=0) ** 2 / spread - np.log(spread))) / 2

        return evidence(np.vstack(sets)) - evidence(sets[0]) - evidence(sets[1])

    def _solve(self) -> Scorer:
        target = self.people_.statistics(self.assume_centered)
        prior, weight = target, 0.0
        if self.prior is not None:
            prior, weight = self.prior, weight_from_counts(self.prior, target) if self.weight is None else self.weight
        combined = transfer(prior, target, weight)
        check_learnable(combined)
        identity, within = self._iterate(prior, target, weight)
        self.statistics_ = combined._replace(total=identity + within, within=within)
        return Scorer.from_identities(identity, within, self.method, mean=target.mean, ridge=0)

    def _iterate(self, prior: Statistics, target: Statistics, weight: float) -> tuple[Floats, Floats]:
        counts, means = self.people_.counts[:, None], self.people_.means() - target.mean
        people, vectors, width = len(counts), counts.sum(), len(target.mean)
        ridge = ridge_from_data(width, max(target.pairs, 1)) if self.ridge is None else self.ridge
        padding = ridge * ridge_unit(blend(prior.total, target.total, weight), target.within) * np.eye(width)
        prior_identity, scatter = prior.total - prior.within, target.within * target.pairs

        def maximise(identity_moment: Floats, within_moment: Floats) -> tuple[Floats, Floats]:
            """Eq. 6."""
            return (
                blend(prior_identity, identity_moment + padding, weight),
                blend(prior.within, within_moment + padding, weight),
            )

        identity, within = maximise(means.T @ means / people, target.within)
        self.objective_ = []
        for _ in range(self.iterations):
            # Eq. 5 is one shrinkage for each direction, in the basis that makes both covariances diagonal.
            try:
                signal, basis = linalg.eigh(identity, within)
            except linalg.LinAlgError:
                raise ReidError("too few vectors for their width: raise the ridge, or give a prior") from None
            back, signal = within @ basis, signal.clip(min=0)
            doubt = signal / (1 + counts * signal)
            identities = (means @ basis * counts * doubt) @ back.T
            rest = means - identities
            identity_sum, within_sum = identities.T @ identities, scatter + (counts * rest).T @ rest
            if self.exact:
                identity_sum += back * doubt.sum(axis=0) @ back.T
                within_sum += back * (counts * doubt).sum(axis=0) @ back.T
            identity, within = maximise(identity_sum / people, within_sum / vectors)
            self.objective_.append(
                float(people * np.linalg.slogdet(identity)[1] + vectors * np.linalg.slogdet(within)[1])
            )
        return identity, within

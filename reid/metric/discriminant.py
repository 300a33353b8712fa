"""The worker's own way from vectors to a distance, as an estimator."""

from typing import Self

from numpy.typing import ArrayLike

from reid.metric.cameras import stress_camera_changes
from reid.metric.estimator import PeopleMetric, as_floats, as_labels
from reid.metric.scorer import Method, Scorer
from reid.metric.statistics import Statistics, solve
from reid.metric.transfer import transfer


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

    def fit(self, X: ArrayLike, y: ArrayLike, cameras: ArrayLike | None = None) -> Self:
        """With each vector's camera, a person's changes between cameras count for more than those before one."""
        if cameras is not None:
            vectors = as_floats(X, 2)
            X = stress_camera_changes(vectors, as_labels(y, len(vectors)), cameras)
        return super().fit(X, y)

    def _solve(self) -> Scorer:
        target = self.people_.statistics(self.assume_centered)
        self.statistics_ = target if self.prior is None else transfer(self.prior, target, self.weight)
        return solve(self.statistics_, self.method, ridge=self.ridge, directions=self.directions, scale=self.scale)

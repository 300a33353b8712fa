"""Every method of the papers' tables, fitted on one training set."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reid.arrays import Floats
from reid.errors import ReidError
from reid.evaluation.dataset import Dataset
from reid.metric.baselines import L2, NFST, XQDA, Cosine
from reid.metric.discriminant import Discriminant
from reid.metric.estimator import Metric
from reid.metric.gaussian_laplace import GaussianLaplace
from reid.metric.joint_bayesian import JointBayesian
from reid.metric.projection import unit_length
from reid.metric.scorer import Method, Scorer
from reid.metric.statistics import DIRECTIONS, ridge_from_data


class Fitted(NamedTuple):
    prepare: Callable[[Floats], Floats]
    scorer: Scorer

    def distances(self, queries: Floats, gallery: Floats) -> Floats:
        return self.scorer.distances(self.prepare(queries), self.prepare(gallery))


class Methods:
    """Fits by name. Those that work in the discriminant directions share one projection."""

    def __init__(self, training: Dataset) -> None:
        self._training = training

    def fit(self, name: str) -> Fitted:
        check_names([name])
        return _RECIPES[name](self)

    @cached_property
    def _discriminant(self) -> Scorer:
        return Discriminant().fit(*self._training.labelled()).scorer_

    def _narrow(self, vectors: Floats) -> Floats:
        return unit_length(self._discriminant.project(vectors)[:, :DIRECTIONS])

    def _solved(self, method: Method) -> Fitted:
        shared = self._discriminant
        scorer = Scorer(method, shared.mean, shared.basis, shared.ratios, radius=shared.radius)
        return Fitted(scorer.prepare, scorer)

    def _on_narrow(self, metric: Metric) -> Fitted:
        metric.fit(self._narrow(self._training.vectors), self._training.people)
        return Fitted(lambda vectors: metric.prepare(self._narrow(vectors)), metric.scorer_)

    def _on_wide(self, metric: Metric, **more: np.ndarray) -> Fitted:
        metric.fit(self._training.vectors, self._training.people, **more)
        return Fitted(metric.prepare, metric.scorer_)

    def _xqda(self) -> Fitted:
        (count, width), cameras = self._training.vectors.shape, self._training.cameras
        # The same ridge as the others get: the count of all positive pairs overstates what they tell.
        metric = XQDA(ridge_from_data(width, max(count - len(np.unique(self._training.people)), 1)))
        return self._on_wide(metric, cameras=cameras) if len(np.unique(cameras)) > 1 else self._on_wide(metric)


_RECIPES: dict[str, Callable[[Methods], Fitted]] = {
    "gl": lambda methods: methods._solved("gl"),
    "gl-literal": lambda methods: methods._solved("gl-literal"),
    "gl-printed": lambda methods: methods._on_narrow(GaussianLaplace(guarded=False, scale=1, ridge=1e-6)),
    "gl-em": lambda methods: methods._on_narrow(JointBayesian(method="gl")),
    "kissme": lambda methods: methods._solved("kissme"),
    "joint-bayesian": lambda methods: methods._solved("joint-bayesian"),
    "joint-bayesian-em": lambda methods: methods._on_narrow(JointBayesian()),
    "xqda": Methods._xqda,
    "nfst": lambda methods: methods._on_wide(NFST()),
    "l2": lambda methods: methods._on_wide(L2()),
    "cosine": lambda methods: methods._on_wide(Cosine()),
}
NAMES = tuple(_RECIPES)


def check_names(names: list[str]) -> None:
    for name in names:
        if name not in NAMES:
            raise ReidError(f"unknown method {name!r}: choose from {', '.join(NAMES)}")

"""Choosing a prior's weight, or any other setting, and the decision threshold on people held out of training."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import ParameterGrid

from reid.errors import ReidError
from reid.evaluation.ranking import score_ranking
from reid.evaluation.verification import balanced_error, best_threshold
from reid.metric.estimator import Metric, as_floats

M = TypeVar("M", bound=Metric)

_WORTHS = (150, 500, 2000)
_MOST_QUERIES = 1000


def weight_grid(people: int) -> list[float]:
    """Weights to try for a site of so many people: both ends, and a prior that counts as 150 to 2,000 of them."""
    return [0.0, *(worth / (worth + people) for worth in _WORTHS), 1.0]


def choose(
    metric: M,
    grid: Mapping[str, Sequence[Any]],
    training: tuple[ArrayLike, ...],
    validation: tuple[ArrayLike, ArrayLike],
    by: Literal["map", "error"] = "map",
) -> M:
    """A copy of `metric` fitted on `training` with the best settings in `grid`, and with `threshold_` set.

    `validation` is vectors and their people. Settings that the training set is too small for are passed over.
    """
    vectors, people = as_floats(validation[0], 2), np.asarray(validation[1])
    queries = np.random.default_rng(0).permutation(len(people))[:_MOST_QUERIES]
    itself = queries[:, None] == np.arange(len(people))
    same = (people[queries, None] == people)[~itself]
    if same.all() or not same.any():
        raise ReidError("the validation set needs at least two people, and one person with two vectors")
    best, least_loss, refusal = None, np.inf, None
    for settings in ParameterGrid(grid):
        try:
            candidate: M = type(metric)(**metric.get_params(deep=False) | settings).fit(*training)
        except ReidError as error:
            refusal = error
            continue
        distances = candidate.distances(vectors[queries], vectors)
        candidate.threshold_ = best_threshold(distances[~itself], same)
        if by == "map":
            loss = -score_ranking(distances, people[queries], people, itself).mean_ap
        else:
            loss = balanced_error(distances[~itself], same, candidate.threshold_)
        if loss < least_loss:
            best, least_loss = candidate, loss
    if best is None:
        raise ReidError(str(refusal))
    return best

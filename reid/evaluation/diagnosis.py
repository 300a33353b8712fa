"""The Gaussian-Laplace paper's evidence (its section 2): which distributions do pair differences follow?"""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from reid.arrays import Floats
from reid.errors import ReidError
from reid.evaluation.dataset import Dataset
from reid.metric.discriminant import Discriminant
from reid.metric.people import sample_pairs
from reid.metric.statistics import DIRECTIONS

CANDIDATES = {
    "gaussian": stats.norm,
    "laplace": stats.laplace,
    "exponential": stats.expon,
    "logistic": stats.logistic,
    "smallest extreme value": stats.gumbel_l,
    "largest extreme value": stats.gumbel_r,
}
PAIRS, LEAST_PAIRS = 3000, 30
_SIMULATIONS = 99


class Differences(NamedTuple):
    positive: Floats
    negative: Floats


class Fit(NamedTuple):
    """Means over the dimensions tested."""

    anderson_darling: float  # Lower fits better.
    p_value: float
    best_share: float  # The share of dimensions that no other candidate fits better.


def pair_differences(dataset: Dataset, learned: bool = False) -> Differences:
    """Of up to 3,000 pairs of each kind. With `learned`, in a space learned from half the people, on the others."""
    vectors = dataset.vectors
    if learned:
        people = np.random.default_rng(0).permutation(np.unique(dataset.people))
        training, dataset = dataset.of_people(people[::2]), dataset.of_people(people[1::2])
        vectors = Discriminant(directions=DIRECTIONS).fit(*training.labelled()).transform(dataset.vectors)
    rows, same = (dataset.pairs.rows, dataset.pairs.same) if dataset.pairs else sample_pairs(dataset.people, PAIRS)
    kinds = [np.random.default_rng(0).permutation(rows[kind])[:PAIRS] for kind in (same, ~same)]
    positive, negative = (vectors[pairs[:, 0]] - vectors[pairs[:, 1]] for pairs in kinds)
    positive, negative = positive[positive.any(axis=1)], negative[negative.any(axis=1)]
    if min(len(positive), len(negative)) < LEAST_PAIRS:
        raise ReidError(
            f"the tests need {LEAST_PAIRS} positive and {LEAST_PAIRS} negative pairs of differing vectors, "
            f"but there are {len(positive)} and {len(negative)}"
        )
    varying = (np.count_nonzero(positive, axis=0) >= LEAST_PAIRS) & (np.count_nonzero(negative, axis=0) >= LEAST_PAIRS)
    if varying.sum() < 2:
        raise ReidError(f"fewer than two features differ within {LEAST_PAIRS} pairs of each kind")
    return Differences(positive[:, varying].astype(np.float64), negative[:, varying].astype(np.float64))


def fit_candidates(differences: Differences, dimensions: int) -> dict[str, dict[str, Fit]]:
    """Fits to each kind of difference, and to its size, in up to `dimensions` features picked at random.

    The paper tests the positive half of positive differences against the exponential. Sizes are that half, since a
    pair has no order; those of negative differences are the control.
    """
    chosen = np.random.default_rng(0).permutation(differences.positive.shape[1])[:dimensions]
    whole = {kind: rows[:, chosen] for kind, rows in differences._asdict().items()}
    samples = whole | {f"{kind} size": np.abs(rows) for kind, rows in whole.items()}
    sizes = {len(rows) for rows in whole.values()}
    chance = {size: [_by_chance(family, size) for family in CANDIDATES.values()] for size in sizes}
    return {kind: _fit_columns(rows, np.array(chance[len(rows)])) for kind, rows in samples.items()}


def anderson_darling(family: Any, sample: Floats) -> float:
    """The statistic A², against the member of a SciPy family that fits the sample best."""
    if not (spread := sample.std()):
        return float(len(sample))
    standard = np.sort(sample - sample.mean()) / spread
    below = family.cdf(standard, *family.fit(standard)).clip(1e-15, 1 - 1e-15)
    weights = 2 * np.arange(len(sample)) + 1
    return -len(sample) - float(np.mean(weights * (np.log(below) + np.log1p(-below[::-1]))))


def verdict(fits: dict[str, dict[str, Fit]]) -> tuple[bool, str]:
    """Whether GL's assumption holds, and a sentence that says so."""
    closer, clauses = {}, []
    for kind in ("positive", "negative"):
        (low, better), (high, worse) = sorted(
            (fits[kind][name].anderson_darling, name) for name in ("gaussian", "laplace")
        )
        closer[kind] = better
        evidence = f"A² {low:.1f} against {high:.1f}"
        clauses.append(f"{kind} differences are closer to {better.title()} than to {worse.title()} ({evidence})")
    holds = closer == {"positive": "laplace", "negative": "gaussian"}
    return holds, f"GL's assumption {'holds' if holds else 'does not hold'} here: {', and '.join(clauses)}."


def _by_chance(family: Any, size: int) -> list[float]:
    """A² of samples that do come from the family. It depends on neither location nor scale."""
    return [anderson_darling(family, sample) for sample in family.rvs(size=(_SIMULATIONS, size), random_state=0)]


def _fit_columns(rows: Floats, chance: Floats) -> dict[str, Fit]:
    found = np.array([[anderson_darling(family, column) for column in rows.T] for family in CANDIDATES.values()])
    p_values = (1 + (chance[:, None] >= found[:, :, None]).sum(axis=2)) / (1 + _SIMULATIONS)
    return {
        name: Fit(float(found[at].mean()), float(p_values[at].mean()), float(np.mean(found.argmin(axis=0) == at)))
        for at, name in enumerate(CANDIDATES)
    }

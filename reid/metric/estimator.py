"""What every metric learner here has in common: scikit-learn's habits, on top of a `Scorer`."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from reid.arrays import Flags, Floats
from reid.errors import ReidError
from reid.metric.people import PeopleSums, join_pairs
from reid.metric.scorer import Scorer
from reid.metric.storage import read_parts, write_parts

# Beyond this, squares overflow single precision.
_LARGEST = 1e15
_BLOCK = 2048


class ContradictionWarning(UserWarning):
    """A pair is labelled different, although positive pairs join its two sides."""


class Metric(BaseEstimator):  # type: ignore[misc]
    """`X` is vectors (n × width) with a person's name for each in `y`, or pairs (n × 2 × width) with `y` true (or 1)
    for the same person and false (0 or -1) for different people.
    """

    scorer_: Scorer
    threshold_: float  # Set by `reid.evaluation.validation.choose`.

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._forget()
        return self._fit(X, y)

    def distances(self, queries: ArrayLike, gallery: ArrayLike) -> Floats:
        """The query-by-gallery matrix; lower is closer."""
        prepared = self.prepare(queries), self.prepare(gallery)
        return self.scorer_.distances(*prepared)

    def pair_distance(self, pairs: ArrayLike) -> Floats:
        checked = as_floats(pairs, 3)
        prepared = self.prepare(checked[:, 0]), self.prepare(checked[:, 1])
        return self.scorer_.pair_distances(*prepared)

    def pair_score(self, pairs: ArrayLike) -> Floats:
        """Higher is more alike."""
        return -self.pair_distance(pairs)

    def predict(self, pairs: ArrayLike) -> Flags:
        """Whether each pair is one person."""
        if not hasattr(self, "threshold_"):
            raise ReidError("there is no threshold yet: choose one with reid.evaluation.validation.choose")
        return self.pair_distance(pairs) <= self.threshold_

    def prepare(self, X: ArrayLike) -> Floats:
        """Rows for `scorer_.distances`, so that a gallery is prepared only once."""
        with np.errstate(over="ignore", invalid="ignore"):
            prepared = np.vstack([self.scorer_.prepare(block) for block in self._blocks(X)])
        if not (np.abs(prepared) < _LARGEST**2).all():
            raise ReidError("these vectors are on a far larger scale than the fitted ones: are they the same features?")
        return prepared

    def transform(self, X: ArrayLike) -> Floats:
        """The vectors in the space where they are compared."""
        return np.vstack([self.scorer_.project(block) for block in self._blocks(X)])

    def save(self, path: Path | str) -> None:
        write_parts(Path(path), type(self).__name__, vars(self))

    @classmethod
    def load(cls, path: Path | str) -> Self:
        metric = cls()
        metric.__dict__.update(read_parts(Path(path), cls.__name__))
        return metric

    def _fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        raise NotImplementedError

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _blocks(self, X: ArrayLike) -> Iterator[Floats]:
        """What the scorer takes, a few rows at a time: a kernel's features are as wide as its training set."""
        if not hasattr(self, "scorer_"):
            raise ReidError(f"this {type(self).__name__} has not been fitted")
        vectors = self._same_width(as_floats(X, 2))
        return (self._features(vectors[start : start + _BLOCK]) for start in range(0, len(vectors), _BLOCK))

    def _features(self, vectors: Floats) -> Floats:
        return vectors

    def _same_width(self, vectors: Floats) -> Floats:
        width = self.__dict__.setdefault("n_features_in_", vectors.shape[-1])
        if vectors.shape[-1] != width:
            raise ReidError(f"these vectors have {vectors.shape[-1]} numbers, but the fitted ones had {width}")
        return vectors

    def _pairs(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Flags]:
        pairs = self._same_width(as_floats(X, 3))
        return pairs, as_verdicts(y, len(pairs))

    def _people(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, np.ndarray]:
        """Vectors and their people. Pairs are joined where they share a vector."""
        if not are_pairs(X):
            vectors = self._same_width(as_floats(X, 2))
            return vectors, as_labels(y, len(vectors))
        pairs, same = self._pairs(X, y)
        vectors, index = np.unique(pairs.reshape(-1, pairs.shape[2]), axis=0, return_inverse=True)
        people, self.contradictions_ = join_pairs(index.reshape(-1, 2), same, len(vectors))
        if len(self.contradictions_):
            message = f"pairs {self.contradictions_.tolist()} are labelled different, but positive pairs join them"
            warnings.warn(message, ContradictionWarning, stacklevel=4)
        return vectors, people


class PeopleMetric(Metric):
    """A metric that needs only sums over people, and so can learn in pieces."""

    people_: PeopleSums

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from more. Names carry over between calls; pairs are joined within one call."""
        return self._fit(X, y)

    def _fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        vectors, people = self._people(X, y)
        if not hasattr(self, "people_"):
            self.people_ = PeopleSums(vectors.shape[1])
        if are_pairs(X):
            people = np.strings.add(f"joined after {len(self.people_.counts)}: ", people.astype(str))
        self.people_.add(vectors, people)
        self.scorer_ = self._solve()
        return self

    def _solve(self) -> Scorer:
        raise NotImplementedError


def are_pairs(X: ArrayLike) -> bool:
    return _as_numbers(X).ndim == 3


def as_floats(X: ArrayLike, ndim: int) -> Floats:
    """Checked vectors (`ndim` 2) or pairs (3), in single precision if they came so and otherwise in double."""
    array = _as_numbers(X)
    if array.ndim != ndim or (ndim == 3 and array.shape[1] != 2) or not array.size:
        expected = "pairs × 2 × width" if ndim == 3 else "vectors × width"
        raise ReidError(f"expected an array of {expected}, but got one of shape {array.shape}")
    usable = (np.abs(array) < _LARGEST).reshape(len(array), -1).all(axis=1)
    if not usable.all():
        raise ReidError(f"row {usable.argmin()} holds NaN, infinity or a number beyond {_LARGEST:g}")
    return array


def _as_numbers(X: ArrayLike) -> Floats:
    try:
        return np.asarray(X, np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64)
    except (TypeError, ValueError) as error:
        raise ReidError(f"the vectors must be numbers, and all of one length: {error}") from None


def as_labels(y: ArrayLike, count: int) -> np.ndarray:
    labels = np.asarray(y)
    if labels.shape != (count,):
        raise ReidError(f"expected {count} labels, one for each row, but got an array of shape {labels.shape}")
    if labels.dtype.kind == "f" and np.isnan(labels).any():
        raise ReidError(f"the label of row {np.isnan(labels).argmax()} is NaN")
    return labels


def as_verdicts(y: ArrayLike, count: int) -> Flags:
    labels = as_labels(y, count)
    if not np.isin(labels, (-1, 0, 1)).all():
        raise ReidError("a pair's label must be true or 1 for one person, and false, 0 or -1 for two")
    return np.asarray(labels == 1)

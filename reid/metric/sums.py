"""Additive sums of vectors: all that Eq. 2 and 3 of the Gaussian-Laplace paper need to keep."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import get_blas_funcs

from reid.arrays import Floats
from reid.errors import ReidError

_STRIP = 128
# Subtracting all that was added leaves rounding dust rather than zero.
_NO_WEIGHT = 1e-9


class Sums:
    """The weight, sum and sum of outer products of some rows. Changed in place.

    Over pair differences, `second_moment` is Σ₊ or Σ₋. Over vectors, `covariance` is their total covariance.
    """

    def __init__(self, width: int, precision: DTypeLike = np.float64) -> None:
        self.weight = 0.0
        self._sum = np.zeros(width)
        # The lower triangle only, which halves the work of `add`.
        self._outer: Floats = np.zeros((width, width), precision)

    @classmethod
    def of(cls, rows: Floats, weights: Floats | float = 1.0) -> Self:
        return cls(rows.shape[1]).add(rows, weights)

    @property
    def width(self) -> int:
        return len(self._sum)

    @property
    def empty(self) -> bool:
        return self.weight < _NO_WEIGHT

    def add(self, rows: Floats, weights: Floats | float = 1.0) -> Self:
        """Count in `rows` (n × width), with one weight for all or one each."""
        return self._update(rows, weights, 1.0)

    def subtract(self, rows: Floats, weights: Floats | float = 1.0) -> Self:
        """Undo an `add`. After a `scale`, scale the weights likewise."""
        return self._update(rows, weights, -1.0)

    def merge(self, other: "Sums", factor: float = 1.0) -> Self:
        """Count in `factor` times all that `other` holds; -1 takes it out again."""
        if other.width != self.width:
            raise ReidError(f"sums of width {other.width} cannot be merged into sums of width {self.width}")
        self.weight += factor * other.weight
        self._sum += factor * other._sum
        self._outer += factor * other._outer
        return self

    def scale(self, factor: float) -> Self:
        """Forget: everything so far counts `factor` times as much."""
        self.weight *= factor
        self._sum *= factor
        self._outer *= factor
        return self

    def copy(self) -> Self:
        return type(self)(self.width, self._outer.dtype).merge(self)

    def mean(self) -> Floats:
        return self._sum / self._divisor()

    def second_moment(self) -> Floats:
        """The weighted mean of the rows' outer products."""
        return _mirror(self._outer / self._divisor())

    def covariance(self) -> Floats:
        return _mirror(_add_outer(self._outer / self._divisor(), self.mean()[None], -1.0))

    def to_arrays(self) -> dict[str, Floats]:
        return {"weight": np.array([self.weight]), "sum": self._sum.copy(), "outer": self._outer.copy()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        sums = cls(len(arrays["sum"]), arrays["outer"].dtype)
        sums.weight = float(arrays["weight"][0])
        sums._sum[:] = arrays["sum"]
        sums._outer[:] = arrays["outer"]
        return sums

    def _update(self, rows: Floats, weights: Floats | float, sign: float) -> Self:
        if rows.ndim != 2 or rows.shape[1] != self.width:
            raise ReidError(f"expected rows of {self.width} numbers, but got an array of shape {rows.shape}")
        each = np.broadcast_to(np.asarray(weights, dtype=np.float64), len(rows))
        if not (np.isfinite(rows).all() and np.isfinite(each).all() and (each >= 0).all()):
            raise ReidError("rows and weights must be finite, and weights must not be negative")
        if len(rows):
            self._outer = _add_outer(self._outer, rows * np.sqrt(each)[:, None], sign)
            self._sum += sign * np.einsum("n,nd->d", each, rows)
            self.weight += sign * float(each.sum())
        return self

    def _divisor(self) -> float:
        if self.empty:
            raise ReidError("the sums are empty: add vectors or pairs first")
        return self.weight


def _add_outer(lower: Floats, rows: Floats, sign: float) -> Floats:
    # The transposes are Fortran-ordered views, so BLAS works in place.
    updated: Floats = get_blas_funcs("syrk", [lower])(sign, rows.T, beta=1.0, c=lower.T, overwrite_c=True).T
    return updated


def _mirror(lower: Floats) -> Floats:
    # In strips, since a whole transpose misses the cache at every element.
    for start in range(0, len(lower), _STRIP):
        stop = start + _STRIP
        corner = lower[start:stop, start:stop]
        corner += np.tril(corner, -1).T
        lower[:start, start:stop] = lower[start:stop, :start].T
    return lower

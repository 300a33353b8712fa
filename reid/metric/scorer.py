"""Distances from two covariances. Diagonalising both at once leaves one or two matrix products for any method."""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from reid.arrays import Floats
from reid.errors import ReidError
from reid.metric.laplace import LaplaceTable, scale_from_data
from reid.metric.projection import check_spread, unit_length

Method = Literal["gl", "gl-literal", "kissme", "joint-bayesian", "cosine"]

# Tiles that keep the table's passes inside the processor's cache.
_TILE_ROWS, _TILE_SIZE = 256, 2**17


class Scorer:
    """An immutable distance; lower is closer. Build one with `from_differences` or `from_identities`.

    | method | distance |
    | --- | --- |
    | gl-literal | Eq. 10 of the Gaussian-Laplace paper |
    | gl | the same, continued in a straight line from where moving further away could look better |
    | kissme | φ₊ - φ₋, without the directions in which it would fall |
    | joint-bayesian | minus the log likelihood ratio |
    | cosine | one minus the cosine about `mean`; the covariances play no part |
    """

    def __init__(
        self,
        method: Method,
        mean: Floats,
        basis: Floats | None,
        ratios: Floats,
        scale: float | None = None,
        radius: float = 0.0,
    ) -> None:
        """`basis` turns Σ₊ into the identity and Σ₋ into diag(1 / `ratios`); None stands for the identity matrix.

        `scale` is λ. Unless `radius` is zero, every vector is brought to that length in the basis.
        """
        scale = scale_from_data(ratios) if scale is None else scale
        if method not in get_args(Method):
            raise ReidError(f"unknown distance {method!r}: choose from {', '.join(get_args(Method))}")
        if not 1e-9 <= scale <= 1e9:
            raise ReidError(f"λ must be between 1e-9 and 1e9, not {scale}")
        self.method, self.mean, self.basis, self.ratios, self.scale = method, mean, basis, ratios, scale
        self.radius = 1.0 if method == "cosine" else radius
        if method != "gl-literal":
            ratios = np.minimum(ratios, 1)
        self._table = None
        if method in ("gl", "gl-literal"):
            self._table = LaplaceTable(len(ratios), scale, float(ratios.max()) / 2 if method == "gl" else 0.0)
        self._squares, cross, self._constant = _quadratic_forms(method, ratios)
        # A prepared row ends in (q, 1) for each form. Swapped on one side, they add q(a) + q(b) within the product.
        self._swap = np.concatenate([np.arange(len(ratios)), len(ratios) + (np.arange(2 * len(cross)) ^ 1)])
        self._weights = np.hstack([cross, np.repeat(np.eye(len(cross)), 2, axis=1)]).astype(np.float32)

    @classmethod
    def from_differences(
        cls,
        positive: Floats,
        negative: Floats,
        method: Method = "gl",
        *,
        mean: Floats | None = None,
        ridge: float = 1e-6,
        scale: float | None = None,
    ) -> Self:
        """From Σ₊ and Σ₋. `ridge` is a share of their mean eigenvalue, and λ is chosen from them unless given."""
        width = len(positive)
        spread = float(np.trace(positive) + np.trace(negative)) / (2 * width)
        check_spread(spread * width, mean)
        padding = ridge * spread * np.eye(width)
        try:
            variances, basis = linalg.eigh(negative + padding, positive + padding)
        except linalg.LinAlgError:
            raise ReidError("too few positive pairs for vectors of this width: raise the ridge, or add pairs") from None
        ratios = 1 / np.maximum(variances, 1e-9)
        if method == "cosine":
            basis = None
        elif method in ("kissme", "joint-bayesian"):
            # Directions with no identity variance add nothing to these scores: the low-rank form of Cao et al., Eq. 9.
            useful = ratios < 1 - 1e-7
            if not useful.any():
                raise ReidError("different people's vectors differ no more than one person's do: check the labels")
            basis, ratios = basis[:, useful], ratios[useful]
        mean = np.zeros(width) if mean is None else mean.astype(np.float64)
        return cls(method, mean, basis, ratios, scale)

    @classmethod
    def from_identities(cls, identity: Floats, within: Floats, method: Method = "gl", **options: Any) -> Self:
        """From Joint Bayesian's Tμ and Tε, with the options of `from_differences`."""
        return cls.from_differences(2 * within, 2 * (identity + within), method, **options)

    @classmethod
    def euclidean(cls, mean: Floats, basis: Floats | None = None) -> Self:
        """The squared Euclidean distance in `basis`: KISSME where strangers are infinitely far apart."""
        return cls("kissme", mean, basis, np.zeros(len(mean) if basis is None else basis.shape[1]))

    @property
    def prepared_width(self) -> int:
        return len(self._swap)

    def project(self, vectors: Floats) -> Floats:
        """The vectors in the space where they are compared."""
        projected = vectors - self.mean
        if self.basis is not None:
            projected = projected @ self.basis
        return self.radius * unit_length(projected) if self.radius else projected

    def prepare(self, vectors: Floats) -> Floats:
        """The part of the work that belongs to each vector alone, as float32 rows to keep in a gallery."""
        projected = self.project(vectors)
        rank = len(self.ratios)
        prepared = np.ones((len(vectors), self.prepared_width), np.float32)
        prepared[:, :rank] = projected
        prepared[:, rank::2] = projected**2 @ self._squares.T + self._constant / 2
        return prepared

    def distances(self, a: Floats, b: Floats) -> Floats:
        """The float32 matrix between prepared rows. Fastest with the fewer rows in `a`."""
        left = a[:, self._swap] * self._weights[:, None]
        result: Floats = left[0] @ b.T
        if self._table is not None:
            columns = _TILE_SIZE // max(1, min(len(a), _TILE_ROWS))
            for top in range(0, len(a), _TILE_ROWS):
                for start in range(0, len(b), columns):
                    rows, stop = slice(top, top + _TILE_ROWS), start + columns
                    self._table.add(left[1, rows] @ b[start:stop].T, result[rows, start:stop])
        return result

    def pair_distances(self, a: Floats, b: Floats) -> Floats:
        """The distance of each prepared row of `a` to the same row of `b`."""
        forms: Floats = self._weights @ (a[:, self._swap] * b).T
        if self._table is not None:
            self._table.add(forms[1], forms[0])
        return forms[0, :]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "method": np.frombuffer(self.method.encode(), np.uint8),
            "mean": np.ascontiguousarray(self.mean),
            "ratios": np.ascontiguousarray(self.ratios),
            "scale_and_radius": np.array([self.scale, self.radius]),
        } | ({} if self.basis is None else {"basis": np.ascontiguousarray(self.basis)})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        method = arrays["method"].tobytes().decode()
        return cls(method, arrays["mean"], arrays.get("basis"), arrays["ratios"], *arrays["scale_and_radius"].tolist())


def _quadratic_forms(method: Method, ratios: Floats) -> tuple[Floats, Floats, float]:
    """Each form is Σ squares·(a² + b²) + Σ cross·a·b + constant. GL's second form is φ₊, for the table."""
    if method == "cosine":
        return np.zeros((1, len(ratios))), -np.ones((1, len(ratios))), 1.0
    if method == "joint-bayesian":
        # In this basis the within-person variance is 1/2, and the identity variance is `signal` times that.
        signal = (1 / ratios - 1)[None]
        joint = 1 + 2 * signal
        return signal**2 / (1 + signal) / joint, -2 * signal / joint, float(np.log(joint / (1 + signal) ** 2).sum()) / 2
    squares = (1 - ratios)[None] if method == "kissme" else np.stack([-ratios / 2, np.ones_like(ratios)])
    return squares, -2 * squares, 0.0

"""The few directions in which people differ most, for how much one person's pictures differ."""

import numpy as np
from scipy import linalg

from reid.arrays import Floats
from reid.errors import ReidError

_DOUBLE_BELOW = 1024  # Wider matrices are solved in single precision, for speed.
_BLOCK = 64
_KRYLOV_SIZE = 4  # Times the directions kept, with one block to spare.


def discriminant_projection(total: Floats, within: Floats, ridge: float = 0.03, directions: int = 128) -> Floats:
    """The leading solutions of `total v = λ (within + ridge) v`, best first, as float32 width × directions.

    `ridge` is a share of the mean eigenvalue of `within`. Each direction has unit variance under the ridged `within`.
    """
    width = len(total)
    directions = min(directions, width)
    unit = ridge_unit(total, within)
    size = -(-_KRYLOV_SIZE * directions // _BLOCK) * _BLOCK + _BLOCK
    exact = width < 1.5 * size
    kind = np.float64 if exact and width < _DOUBLE_BELOW else np.float32
    ridged = np.multiply(within, 1 / unit, dtype=kind)
    ridged.flat[:: width + 1] += ridge
    scaled = np.multiply(total, 1 / unit, dtype=kind)
    try:
        if exact:
            vectors = linalg.eigh(scaled, ridged)[1][:, -directions:]
        else:
            vectors = _leading_vectors(scaled, ridged, directions, size)
    except linalg.LinAlgError:
        raise ReidError("too few pairs for vectors of this width: raise the ridge, or add pairs") from None
    return np.ascontiguousarray(vectors[:, ::-1] / np.sqrt(unit), dtype=np.float32)


def ridge_unit(total: Floats, within: Floats) -> float:
    """The variance of which a ridge is a share."""
    check_spread(spread := float(np.trace(total)))
    # Where each person's pictures are duplicates, `within` is zero and gives the ridge no scale.
    return max(float(np.trace(within)), 1e-3 * spread) / len(total)


def check_spread(spread: float, mean: Floats | None = None) -> None:
    """Refuse a total variance that is zero, or no more than the rounding of vectors near `mean`."""
    if not spread > (0 if mean is None else 1e-13 * float(mean @ mean)):
        raise ReidError("the vectors are all the same, so there is nothing to learn from them")


def unit_length(vectors: Floats) -> Floats:
    """Each row scaled to length one. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))
    scaled: Floats = vectors / np.where(lengths > 0, lengths, 1)[:, None]
    return scaled


def _leading_vectors(total: Floats, within: Floats, directions: int, size: int) -> Floats:
    """Block Lanczos. The spectrum falls slowly, where plain subspace iteration needs far more products."""
    # SciPy and NumPy each bring their own BLAS threads, which fight when calls alternate: stay with SciPy's.
    product, solve = linalg.blas.sgemm, linalg.blas.strsm
    factor = linalg.cholesky(within.T, lower=True, overwrite_a=True, check_finite=False)
    random = np.random.default_rng(0)
    basis = np.empty((len(total), size), np.float32, order="F")
    images = np.empty_like(basis)
    block = np.zeros((len(total), _BLOCK), np.float32, order="F")
    for start in range(0, size, _BLOCK):
        # A little noise starts the search, and restarts it when the matrix has low rank.
        block += (1e-4 * block.std() or 1.0) * random.standard_normal(block.shape[::-1], np.float32).T
        known = basis[:, :start]
        for _ in range(2 if start else 0):
            block -= product(1.0, known, product(1.0, known, block, trans_a=True))
        block = basis[:, start : start + _BLOCK] = linalg.qr(block, mode="economic", check_finite=False)[0]
        block = solve(1.0, factor, block, lower=True, trans_a=True)
        block = images[:, start : start + _BLOCK] = solve(1.0, factor, product(1.0, total.T, block), lower=True)
    small = linalg.eigh(product(1.0, basis, images, trans_a=True), driver="evd")[1][:, -directions:]
    vectors: Floats = solve(1.0, factor, product(1.0, basis, small), lower=True, trans_a=True)
    return vectors

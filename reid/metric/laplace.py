"""The Laplace part of the Gaussian-Laplace distance: the first two terms of the paper's Eq. 10."""

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import kve

from reid.arrays import Floats

# The expansion's error is below 1e-7 from here on, and below this `kve` does not overflow.
_EXPANSION_FROM = 25.0
# The polynomials U₁ to U₄ of the uniform expansion (NIST DLMF 10.41), each divided by pᵏ, in powers of p².
_EXPANSION = (
    np.array([3, -5]) / 24,
    np.array([81, -462, 385]) / 1152,
    np.array([30375, -369603, 765765, -425425]) / 414720,
    np.array([4465125, -94121676, 349922430, -446185740, 185910725]) / 39813120,
)
# Eq. 10 is minus infinity at φ₊ = 0. Pairs closer than this share of the usual φ₊ count as one picture.
FLOOR = 2.0**-10

# A float32's leading bits are a piecewise linear logarithm: they index 512 table entries to each doubling.
_SHIFT = 14
_FIRST, _LAST = (int(np.float32(2.0**power).view(np.int32)) >> _SHIFT for power in (-12, 36))


def log_bessel_k(order: float, x: Floats) -> Floats:
    """log K(order, x) for order ≥ 0, also at orders and arguments where K itself overflows or underflows."""
    radius = np.hypot(order, x)
    terms = sum(polyval((order / radius) ** 2, u) * (-1 / radius) ** k for k, u in enumerate(_EXPANSION, 1))
    small = radius < _EXPANSION_FROM
    series = np.where(small, 1.0, 1 + terms)
    result: Floats = np.log(series * np.sqrt(np.pi / 2 / radius)) - radius - order * np.log(x / (order + radius))
    result[small] = np.log(kve(order, x[small])) - x[small]
    return result


def laplace_term(phi: Floats, width: int, scale: float) -> Floats:
    """Eq. 10 without its -φ₋/2, at φ₊ = `phi` and λ = `scale`, in double precision."""
    floored = np.maximum(phi, FLOOR * width, dtype=np.float64)
    order = width / 2 - 1
    term: Floats = order * np.log(np.sqrt(scale / 2 * floored)) - log_bessel_k(abs(order), np.sqrt(2 / scale * floored))
    return term


def scale_from_data(ratios: Floats) -> float:
    """λ, from each direction's ratio of positive to negative variance.

    Likelihood alone gives λ = 1, at which the Laplace tail is so flat that far pairs outrank near ones. This λ makes
    it as steep as the Gaussian of the same covariance where decisions are made: at the φ₊ expected under the
    geometric mean of the two densities. It is 1 when they are the same.
    """
    boundary = float(np.sum(2 / (1 + np.minimum(ratios, 1))))
    return 2 / (boundary - len(ratios) + 2)


class LaplaceTable:
    """`laplace_term` as short straight pieces in float32, none of which rises more slowly than `least_slope`."""

    def __init__(self, width: int, scale: float, least_slope: float = 0.0) -> None:
        knots = (np.arange(_FIRST, _LAST + 1, dtype=np.int32) << _SHIFT).view(np.float32).astype(np.float64)
        values, steps = laplace_term(knots, width, scale), np.diff(knots)
        slopes = np.maximum(np.diff(values) / steps, least_slope)
        ends = values[0] + np.cumsum(slopes * steps)
        self._slopes = slopes.astype(np.float32)
        self._intercepts = (ends - slopes * knots[1:]).astype(np.float32)

    def add(self, phi: Floats, out: Floats) -> None:
        """Add the term at float32 `phi`, which is overwritten, to `out`."""
        # Clipping sends the slightly negative φ₊ of rounding to the first piece, and extends the last.
        piece = ((phi.view(np.int32) >> _SHIFT) - _FIRST).astype(np.intp)
        phi *= self._slopes.take(piece, mode="clip")
        phi += self._intercepts.take(piece, mode="clip")
        out += phi

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from reid.metric.laplace import FLOOR, LaplaceTable, laplace_term, log_bessel_k, scale_from_data
from reid.metric.scorer import Scorer


def precise_log_bessel_k(order, x):
    """From K's integral form, about its peak: mpmath's series do not converge at the highest orders."""
    with mpmath.workdps(25):
        peak, reach = mpmath.asinh(mpmath.mpf(order) / x), min(1, mpmath.hypot(order, x) ** -0.5)
        top = order * peak - x * mpmath.cosh(peak)
        knots = [peak + reach * step for step in (-40, -10, -3, 0, 3, 10, 40)]
        area = mpmath.quad(lambda t: mpmath.exp(order * t - x * mpmath.cosh(t) - top), knots)
        return float(top + mpmath.log(area / 2))


@pytest.mark.parametrize("order", [0, 0.5, 7, 24, 25, 63, 2047])
def test_the_bessel_function_matches_high_precision(order):
    x = np.array([1e-4, 0.5, 24.9, 25.1, 700, 1e6])
    assert_allclose(log_bessel_k(order, x), [precise_log_bessel_k(order, each) for each in x], rtol=1e-10, atol=2e-7)


@pytest.mark.parametrize("width", [2, 3, 50, 128, 4096])
@pytest.mark.parametrize("scale", [0.001, 1, 30])
def test_the_table_matches_the_formula(width, scale):
    phi = (width * np.geomspace(2 * FLOOR, 1e5, 5000)).astype(np.float32)
    expected, found = laplace_term(phi, width, scale), np.zeros_like(phi)
    LaplaceTable(width, scale).add(phi, found)
    assert_allclose(found, expected, rtol=1e-6, atol=1e-6 * width)


def test_the_formula_is_finite_and_rises_at_every_width():
    phi = np.array([0, 1e-30, 1e-3, 10, 1e4, 1e12, 1e30])
    for width in range(2, 4097):
        term = laplace_term(phi, width, 2 / width)
        assert np.isfinite(term).all()
        assert (np.diff(term) >= 0).all()


@pytest.mark.parametrize("width", [2, 9, 128, 4096])
@pytest.mark.parametrize("scale", [None, 1.0])
def test_only_the_literal_form_falls_again_far_away(width, scale):
    random = np.random.default_rng(width)
    ratios, direction = random.uniform(0.05, 0.9, width), random.standard_normal(width)
    ray = np.concatenate([[0], np.geomspace(1e-6, 1e6, 200)])[:, None] * direction
    guarded, literal = (Scorer(method, np.zeros(width), None, ratios, scale) for method in ("gl", "gl-literal"))
    kept, fallen = (each.distances(each.prepare(ray[:1]), each.prepare(ray))[0] for each in (guarded, literal))
    assert np.isfinite(kept).all()
    assert np.isfinite(fallen).all()
    assert (np.diff(kept) >= -1e-6 * np.abs(kept[1:])).all()
    assert fallen[-1] < fallen[0] < kept[-1]


def test_the_chosen_scale_makes_the_laplace_as_steep_as_the_gaussian_at_the_boundary():
    ratios = np.linspace(0.1, 0.9, 128)
    boundary = np.sum(2 / (1 + ratios))
    rise = np.diff(laplace_term(boundary + np.array([-0.5, 0.5]), 128, scale_from_data(ratios)))
    assert rise == pytest.approx(0.5, abs=0.01)

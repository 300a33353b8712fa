"""Each score against its densities, written out plainly."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from reid.errors import ReidError
from reid.metric.gaussian_laplace import KISSME, GaussianLaplace
from reid.metric.scorer import Scorer
from tests.metric.population import Population

METHODS = ("gl", "gl-literal", "kissme", "joint-bayesian", "cosine")


def forms(training, same, tested):
    """φ₊ and φ₋ by Eq. 2 to 5."""
    known, new = training[:, 0] - training[:, 1], tested[:, 0] - tested[:, 1]
    return [np.einsum("nd,nd->n", new @ np.linalg.inv(known[k].T @ known[k] / k.sum()), new) for k in (same, ~same)]


@pytest.mark.parametrize("width", [2, 7, 64])
@pytest.mark.parametrize("scale", [0.05, 1])
def test_the_literal_form_is_equation_10(width, scale):
    population = Population(width)
    training, tested = population.pairs(300), population.pairs(5)[0]
    order = width / 2 - 1
    expected = [
        float(order * mpmath.log(mpmath.sqrt(scale / 2 * positive)) - negative / 2)
        - float(mpmath.log(mpmath.besselk(order, mpmath.sqrt(2 / scale * positive))))
        for positive, negative in zip(*forms(*training, tested), strict=True)
    ]
    metric = GaussianLaplace(guarded=False, scale=scale, ridge=0).fit(*training)
    assert_allclose(metric.pair_distance(tested), expected, atol=1e-3)


def test_the_literal_form_is_the_log_ratio_of_a_gaussian_to_a_scale_mixture():
    """A multivariate Laplace is a Gaussian whose variance is drawn from an exponential with mean λ."""
    population = Population(4)
    training, tested = population.pairs(300), population.pairs(3)[0]

    def mixture(phi):
        return mpmath.quad(lambda z: z**-2 * mpmath.exp(-phi / (2 * z) - z / 0.5), [0, 1, 10, mpmath.inf])

    ratios = [-far / 2 - float(mpmath.log(mixture(near))) for near, far in zip(*forms(*training, tested), strict=True)]
    found = GaussianLaplace(guarded=False, scale=0.5, ridge=0).fit(*training).pair_distance(tested)
    assert np.ptp(found - ratios) < 1e-3 < np.ptp(found)


def test_the_guard_leaves_near_pairs_alone():
    population = Population(32)
    guarded, literal = (Scorer.from_identities(population.identity, population.within, name) for name in METHODS[:2])
    vectors = 0.5 * population.draw(1, 10)[0]
    first, second = (each.distances(*np.split(each.prepare(vectors), 2)) for each in (guarded, literal))
    assert np.ptp(first - second) < 1e-3 < np.ptp(first)


def test_kissme_is_the_difference_of_the_two_forms():
    population = Population()
    (pairs, same), tested = population.pairs(300), population.pairs(10)[0]
    pairs[~same] *= 2  # So that no direction is dropped.
    positive, negative = forms(pairs, same, tested)
    assert_allclose(KISSME(ridge=0).fit(pairs, same).pair_distance(tested), positive - negative, rtol=1e-4)


@pytest.mark.parametrize("rank", [3, 12])
def test_joint_bayesian_is_the_log_ratio_of_two_joint_gaussians_and_costs_only_its_rank(rank):
    population = Population()
    factor = population.random.standard_normal((12, rank))
    identity, pairs = factor @ factor.T, population.pairs(10)[0]
    total = identity + population.within
    one, two = np.block([[total, identity], [identity, total]]), linalg.block_diag(total, total)
    joint = (pairs - population.mean).reshape(20, 24)
    expected = multivariate_normal(cov=two).logpdf(joint) - multivariate_normal(cov=one).logpdf(joint)
    scorer = Scorer.from_identities(identity, population.within, "joint-bayesian", mean=population.mean, ridge=0)
    assert scorer.prepared_width == rank + 2
    assert_allclose(scorer.pair_distances(*map(scorer.prepare, pairs.swapaxes(0, 1))), expected, atol=1e-3)


def test_cosine_and_euclidean_are_those_of_scipy():
    vectors, mean = Population().draw(5)[0], np.ones(12)
    scorers = {"cosine": Scorer("cosine", mean, None, np.ones(12)), "sqeuclidean": Scorer.euclidean(mean)}
    for name, scorer in scorers.items():
        prepared = scorer.prepare(vectors)
        assert_allclose(scorer.distances(prepared, prepared), cdist(vectors - mean, vectors - mean, name), atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_the_matrix_agrees_with_pairs_across_tiles_and_after_storage(method):
    population = Population()
    scorer = Scorer.from_identities(population.identity, population.within, method)
    vectors = population.draw(900, 1)[0]
    prepared = scorer.prepare(vectors)
    queries, gallery = prepared[:300], prepared[300:]
    matrix = scorer.distances(queries, gallery)
    by_pairs = scorer.pair_distances(np.repeat(queries, 600, axis=0), np.tile(gallery, (300, 1)))
    assert_allclose(matrix, by_pairs.reshape(300, 600), atol=1e-3)
    assert_allclose(matrix, scorer.distances(gallery, queries).T, atol=1e-3)
    assert_array_equal(Scorer.from_arrays(scorer.to_arrays()).prepare(vectors), prepared)
    assert scorer.distances(queries[:0], gallery).shape == (0, 600)
    assert scorer.distances(queries, gallery[:0]).shape == (300, 0)


@pytest.mark.parametrize(("method", "scale", "cause"), [("l1", 1, "unknown distance"), ("gl", 0, "λ must be")])
def test_bad_settings_are_named(method, scale, cause):
    with pytest.raises(ReidError, match=cause):
        Scorer(method, np.zeros(2), None, np.ones(2), scale)

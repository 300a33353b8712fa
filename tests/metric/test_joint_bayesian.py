import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.stats import multivariate_normal

from reid.metric.estimator import ContradictionWarning
from reid.metric.gaussian_laplace import GaussianLaplace
from reid.metric.joint_bayesian import JointBayesian
from reid.metric.statistics import Statistics
from tests.metric.population import Population


def prior_of(population):
    return Statistics(population.mean, population.identity + population.within, population.within, 1000, 3000)


def covariances(metric):
    return metric.statistics_.total - metric.statistics_.within, metric.statistics_.within


@pytest.mark.parametrize("weight", [0, 0.7])
def test_an_iteration_is_equations_5_and_6(weight):
    vectors, people = Population(4).draw(12, [1, 2, 5] * 4)
    source = Population(4, seed=1)
    before, after = (JointBayesian(prior_of(source), weight, ridge=0, iterations=count) for count in (1, 2))
    identity, within = covariances(before.fit(vectors, people))
    identities, variations = [], []
    for person in range(12):
        own = vectors[people == person] - vectors.mean(axis=0)
        omega = linalg.block_diag(identity, *[within] * len(own))
        p = np.kron(np.hstack([np.ones((len(own), 1)), np.eye(len(own))]), np.eye(4))
        latent = (omega @ p.T @ np.linalg.solve(p @ omega @ p.T, own.ravel())).reshape(-1, 4)
        identities.append(latent[:1])
        variations.append(latent[1:])
    found = covariances(after.fit(vectors, people))
    for result, prior, latent in zip(found, (source.identity, source.within), (identities, variations), strict=True):
        rows = np.vstack(latent)
        assert_allclose(result, weight * prior + (1 - weight) * rows.T @ rows / len(rows), atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("weight", "ridge"), [(0, None), (0.1, 0), (0.8, 0), (0.5, None)])
def test_the_objective_of_theorem_1_never_rises(seed, weight, ridge):
    population = Population(seed=seed)
    training = population.draw(8, population.random.integers(2, 7, 8))
    metric = JointBayesian(prior_of(Population(seed=99)), weight, ridge=ridge, iterations=20).fit(*training)
    identity, within = covariances(metric)
    plain = 8 * np.log(np.linalg.det(identity)) + len(training[0]) * np.log(np.linalg.det(within))
    assert metric.objective_[-1] == pytest.approx(plain)
    assert (np.diff(metric.objective_) <= 1e-8).all()
    assert metric.objective_[-1] < metric.objective_[0]


def test_the_exact_e_step_reaches_the_maximum_likelihood_that_equal_groups_have_in_closed_form():
    population = Population(6)
    vectors, people = population.draw(200, 3)
    vectors += population.random.standard_normal((200, 6))[people]
    means = vectors.reshape(200, 3, 6).mean(axis=1)
    within = (vectors - means[people]).T @ (vectors - means[people]) / 400
    metric = JointBayesian(ridge=0, exact=True, iterations=200).fit(vectors, people)
    assert_allclose(covariances(metric), (np.cov(means.T, bias=True) - within / 3, within), atol=1e-6)


@pytest.mark.parametrize("weight", [0, 0.5])
@pytest.mark.parametrize("method", ["joint-bayesian", "gl"])
def test_scores_do_not_change_under_an_invertible_map(weight, method):
    population, prior = Population(), prior_of(Population(seed=1))
    (vectors, people), tested = population.draw(40), population.pairs(10)[0]
    mapping = population.random.standard_normal((12, 12)) * np.geomspace(0.1, 10, 12)
    moved = prior._replace(total=mapping.T @ prior.total @ mapping, within=mapping.T @ prior.within @ mapping)
    plain = JointBayesian(prior, weight, method, ridge=0).fit(vectors, people)
    mapped = JointBayesian(moved, weight, method, ridge=0).fit(vectors @ mapping, people)
    assert_allclose(mapped.pair_score(tested @ mapping), plain.pair_score(tested), atol=1e-3)


def test_the_weight_runs_from_target_only_to_source_only_with_the_mean_always_the_targets():
    population, source = Population(), Population(seed=1)
    training, tested = population.draw(10), population.pairs(10)[0]
    none, all_of_it = (JointBayesian(prior_of(source), weight).fit(*training) for weight in (0, 1))
    assert_allclose(none.pair_score(tested), JointBayesian().fit(*training).pair_score(tested))
    assert_allclose(covariances(all_of_it), (source.identity, source.within), atol=1e-12)
    assert_allclose(all_of_it.scorer_.mean, training[0].mean(axis=0))


@pytest.mark.parametrize("sizes", [(1, 1), (3, 1), (2, 4)])
def test_the_ratio_for_sets_is_that_of_their_joint_densities(sizes):
    population = Population(5)
    metric = JointBayesian().fit(*population.draw(30))
    identity, within = covariances(metric)
    vectors = population.draw(2, sizes)[0]
    first, second = vectors[: sizes[0]], vectors[sizes[0] :]

    def density(rows):
        joint = np.kron(np.ones((len(rows), len(rows))), identity) + np.kron(np.eye(len(rows)), within)
        return multivariate_normal(cov=joint).logpdf((rows - metric.statistics_.mean).ravel())

    assert metric.set_score(first, second) == pytest.approx(density(vectors) - density(first) - density(second))


def test_it_feeds_gaussian_laplace_with_twice_its_covariances():
    population = Population(6)
    training, tested = population.draw(4000), population.pairs(20)[0]
    fed = JointBayesian(method="gl", ridge=0, exact=True, iterations=200).fit(*training)
    direct = GaussianLaplace(ridge=0).fit(*training)
    assert_allclose(fed.pair_distance(tested), direct.pair_distance(tested), rtol=0.02, atol=0.1)


def test_pairs_are_joined_into_people_and_contradictions_reported():
    population = Population()
    (vectors, people), tested = population.draw(20, 3), population.pairs(10)[0]
    chains = [(first + step, first + step + 1) for first in range(0, 60, 3) for step in (0, 1)]
    with pytest.warns(ContradictionWarning, match=r"pairs \[41\]"):
        metric = JointBayesian().fit(vectors[np.array([*chains, (0, 3), (0, 2)])], [1] * 40 + [0, 0])
    assert metric.contradictions_.tolist() == [41]
    assert_allclose(metric.pair_score(tested), JointBayesian().fit(vectors, people).pair_score(tested), atol=1e-3)

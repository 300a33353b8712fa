from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from reid.metric.baselines import NFST, XQDA
from reid.metric.itml import ITML
from reid.metric.lda import LDA, divergence
from tests.metric.population import Population


def test_xqda_is_kissme_in_the_subspace_found_from_pairs_across_cameras():
    population = Population(6)
    (vectors, people), cameras = population.draw(15), population.random.integers(0, 3, 60)
    pairs = np.array([pair for pair in combinations(range(60), 2) if cameras[pair[0]] != cameras[pair[1]]])
    differences, same = vectors[pairs[:, 0]] - vectors[pairs[:, 1]], people[pairs[:, 0]] == people[pairs[:, 1]]
    positive, negative = (differences[kind].T @ differences[kind] / kind.sum() for kind in (same, ~same))
    values, directions = linalg.eig(np.linalg.solve(positive, negative))
    kept = directions[:, values.real > 1].real
    kernel = np.linalg.inv(kept.T @ positive @ kept) - np.linalg.inv(kept.T @ negative @ kept)
    expected = cdist(vectors @ kept, vectors @ kept, "mahalanobis", VI=kernel) ** 2
    assert kept.shape[1] < 6
    assert_allclose(XQDA(ridge=0).fit(vectors, people, cameras).distances(vectors, vectors), expected, atol=1e-3)


def test_nfst_is_the_null_space_of_the_within_person_scatter_in_the_kernels_space():
    population = Population()
    (vectors, people), tested = population.draw(6), population.draw(5, 1)[0]
    metric, everything = NFST().fit(vectors, people), np.vstack([vectors, tested])
    mapped = np.linalg.cholesky(np.exp(-metric.gamma_ * cdist(everything, everything, "sqeuclidean")))
    known = mapped[:24]
    span = linalg.orth((known - known.mean(axis=0)).T, rcond=1e-9)
    residuals = known - [known[people == person].mean(axis=0) for person in people]
    collapsed = mapped @ span @ linalg.null_space(residuals @ span, rcond=1e-9)
    assert collapsed.shape[1] == 5
    assert_allclose(metric.distances(everything, everything), cdist(collapsed, collapsed, "sqeuclidean"), atol=1e-5)


def test_lda_is_that_of_scikit_learn_up_to_scale():
    vectors, people = Population().draw(30)
    ours = LDA(directions=4, ridge=0).fit(vectors, people).transform(vectors)
    theirs = LinearDiscriminantAnalysis(n_components=4).fit_transform(vectors, people)
    assert_allclose(np.abs(ours / ours.std()), np.abs(theirs / theirs.std()), atol=1e-3)


def test_the_divergence_has_the_gradient_that_it_claims():
    random = np.random.default_rng(0)
    points, masses, subspace = random.standard_normal((20, 5)), np.repeat([0.1, -0.1], 10), random.random((5, 2))
    numeric = optimize.approx_fprime(subspace.ravel(), lambda x: divergence(x.reshape(5, 2), points, masses, 0.3)[0])
    assert_allclose(divergence(subspace, points, masses, 0.3)[1].ravel(), numeric, atol=1e-6)


def test_transfer_lda_turns_away_from_what_parts_the_sites():
    population = Population()
    vectors, people = population.draw(60)
    target = population.draw(100, 1)[0] + 2
    metrics = (LDA(3, other, weight=1).fit(vectors, people) for other in (None, target))
    plain, turned = (np.linalg.norm(metric.transform(target).mean(axis=0)) for metric in metrics)
    assert turned < plain / 3


@pytest.mark.parametrize("slack", [0.3, 1, 5])
def test_itml_reaches_the_minimum_that_a_general_solver_finds(slack):
    pairs, same = Population(3).pairs(5)
    differences, bounds, prior = pairs[:, 0] - pairs[:, 1], np.where(same, 1.0, 12.0), np.diag([1.0, 2.0, 0.5])

    def objective(factor):
        matrix = factor.reshape(3, 3) @ factor.reshape(3, 3).T
        relative, shares = matrix @ np.linalg.inv(prior), np.sum(differences @ matrix * differences, axis=1) / bounds
        slacks = np.where(same, np.maximum(shares, 1), np.minimum(shares, 1))
        return np.trace(relative) - np.linalg.slogdet(relative)[1] + slack * np.sum(slacks - np.log(slacks))

    best = optimize.minimize(objective, np.eye(3).ravel()).x.reshape(3, 3)
    assert_allclose(ITML(prior, slack, (1, 12), sweeps=300).fit(pairs, same).matrix_, best @ best.T, atol=1e-3)

"""Ranking and verification scores, and the choice of settings by them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score, roc_auc_score

from reid.errors import ReidError
from reid.evaluation.ranking import same_camera, score_ranking
from reid.evaluation.validation import choose, weight_grid
from reid.evaluation.verification import Verification, balanced_error, best_threshold, true_rates
from reid.metric.discriminant import Discriminant
from reid.metric.joint_bayesian import JointBayesian
from tests.metric.population import Population

seeded = settings(max_examples=20, deadline=None, derandomize=True)


@seeded
@given(st.integers(0, 10_000))
def test_ranking_agrees_with_a_plain_sort_and_scikit_learns_precision(seed):
    random = np.random.default_rng(seed)
    (people, cameras), (others, their_cameras) = (random.integers(0, [[25], [3]], (2, count)) for count in (20, 70))
    distances = random.random((20, 70)) - 0.3 * np.equal.outer(people, others)
    curves, precisions = [], []
    for row, person, camera in zip(distances, people, cameras, strict=True):
        counted = (others != person) | (their_cameras != camera)
        if (hits := others[counted] == person).any():
            curves.append(np.cumsum(hits[row[counted].argsort()])[:50] > 0)
            precisions.append(average_precision_score(hits, -row[counted]))
    ranking = score_ranking(distances, people, others, same_camera(cameras, their_cameras))
    assert_allclose(ranking.cmc, 100 * np.mean(curves, axis=0))
    assert ranking.mean_ap == pytest.approx(100 * np.mean(precisions))


def test_a_distance_that_is_the_same_for_all_gets_no_credit():
    ranking = score_ranking(np.zeros((1, 4)), [1], [1, 2, 3, 4], np.zeros((1, 4), bool))
    assert (ranking.cmc[:4].tolist(), ranking.mean_ap) == ([0, 0, 0, 100], 25)


def test_nothing_to_score_is_an_error():
    with pytest.raises(ReidError, match="no query has a true match"):
        score_ranking(np.zeros((1, 2)), [1], [1, 2], same_camera(["a"], ["a", "b"]))
    with pytest.raises(ReidError, match="NaN"):
        score_ranking(np.full((1, 2), np.nan), [1], [1, 2], np.zeros((1, 2), bool))


@seeded
@given(st.integers(0, 10_000))
def test_no_threshold_does_better_than_the_best(seed):
    same = np.arange(40) < 12
    distances = (np.random.default_rng(seed).standard_normal(40) - same).round(1)
    least = min(balanced_error(distances, same, each) for each in distances)
    assert balanced_error(distances, same, best_threshold(distances, same)) == pytest.approx(least)


def test_the_area_under_the_curve_is_scikit_learns():
    same = np.arange(600) < 300
    distances = np.random.default_rng(0).standard_normal(600) - same
    figures = Verification(np.array([70.0, 80.0]), true_rates(distances, same)).figures()
    assert figures["auc"] == pytest.approx(100 * roc_auc_score(same, -distances), abs=0.1)
    assert (figures["accuracy"], figures["standard_error"]) == pytest.approx((75, 5))


@pytest.mark.parametrize("kind", [Discriminant, JointBayesian])
@pytest.mark.parametrize("by", ["map", "error"])
def test_validation_trusts_a_like_prior_and_drops_an_unlike_one(kind, by):
    site = Population(30)
    like, unlike = (kind().fit(*source.draw(500)).statistics_ for source in (Population(30), Population(30, seed=1)))
    validation, (pairs, same) = site.draw(60), site.pairs(200)
    trusting = choose(kind(prior=like), {"weight": weight_grid(4)}, site.draw(4, 2), validation, by)
    doubting = choose(kind(prior=unlike), {"weight": weight_grid(40)}, site.draw(40), validation, by)
    assert doubting.weight < 0.5 < trusting.weight
    assert np.mean(trusting.predict(pairs) == same) > 0.95


def test_validation_passes_over_what_cannot_be_fitted():
    site = Population()
    prior, one_person = Discriminant().fit(*site.draw(50)).statistics_, site.draw(1)
    assert choose(Discriminant(prior=prior), {"weight": [0, 0.9]}, one_person, site.draw(9)).weight == 0.9
    with pytest.raises(ReidError, match="show one person"):
        choose(Discriminant(), {}, one_person, site.draw(9))
    with pytest.raises(ReidError, match="validation set needs"):
        choose(Discriminant(), {}, site.draw(9), one_person)

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from reid.errors import ReidError
from reid.metric.people import PeopleSums, join_pairs, pair_sums, sample_pairs
from reid.metric.sums import Sums
from tests.metric.population import Population

quick = settings(max_examples=25, deadline=None, derandomize=True)


def assert_same(sums, other):
    assert sums.weight == pytest.approx(other.weight)
    assert_allclose(sums.mean(), other.mean(), atol=1e-9)
    assert_allclose(sums.second_moment(), other.second_moment(), atol=1e-9)


@pytest.mark.parametrize("width", [1, 5, 300])
def test_moments_are_those_of_numpy(width):
    random = np.random.default_rng(0)
    rows, weights = random.standard_normal((40, width)) + 3, random.random(40)
    sums = Sums.of(rows, weights)
    assert_allclose(sums.mean(), np.average(rows, axis=0, weights=weights))
    assert_allclose(sums.second_moment(), (rows.T * weights) @ rows / weights.sum())
    assert_allclose(sums.covariance(), np.atleast_2d(np.cov(rows.T, aweights=weights, bias=True)), atol=1e-12)


@quick
@given(st.lists(st.integers(0, 30), max_size=5), st.integers(0, 99))
def test_pieces_added_or_merged_equal_the_whole(cuts, seed):
    rows = np.random.default_rng(seed).standard_normal((30, 6))
    added, merged = Sums(6), Sums(6)
    for piece in np.split(rows, sorted(cuts)):
        added.add(piece)
        merged.merge(Sums.of(piece))
    assert_same(added, Sums.of(rows))
    assert_same(merged, Sums.of(rows))


def test_subtracting_undoes_adding():
    rows = np.random.default_rng(0).standard_normal((30, 6))
    assert_same(Sums.of(rows).subtract(rows[10:]), Sums.of(rows[:10]))
    assert_same(Sums.of(rows).merge(Sums.of(rows[10:]), -1), Sums.of(rows[:10]))
    with pytest.raises(ReidError, match="empty"):
        Sums.of(rows, 0.1).subtract(rows, 0.1).second_moment()


def test_scaling_lowers_the_weight_of_the_past_and_leaves_copies_alone():
    rows = np.random.default_rng(0).standard_normal((30, 6))
    past = Sums.of(rows[:20])
    assert_same(past.copy().scale(0.5).add(rows[20:]), Sums.of(rows, np.repeat([0.5, 1], [20, 10])))
    assert_same(past, Sums.of(rows[:20]))


@pytest.mark.parametrize(("rows", "weight"), [([[1, np.nan]], 1), ([[1, 2]], -1), ([[1, 2, 3]], 1)])
def test_bad_rows_are_refused_and_change_nothing(rows, weight):
    sums = Sums.of(np.eye(2))
    with pytest.raises(ReidError):
        sums.add(np.array(rows), weight)
    assert_same(sums, Sums.of(np.eye(2)))


def test_pair_sums_equal_every_pair_written_out():
    vectors, people = Population().draw(4, [1, 2, 5, 3])
    differences = [vectors[a] - vectors[b] for a, b in combinations(range(11), 2) if people[a] == people[b]]
    sums = pair_sums(vectors, people)
    assert sums.weight == len(differences)
    assert_allclose(sums.second_moment(), np.mean([np.outer(each, each) for each in differences], axis=0))


def test_people_in_any_pieces_give_the_plain_covariances():
    vectors, people = Population().draw(4, [1, 2, 5, 3])
    sums = PeopleSums(12)
    for rows in np.array_split(np.random.default_rng(0).permutation(11), 3):
        sums.add(vectors[rows], people[rows])
    residuals = vectors - [vectors[people == person].mean(axis=0) for person in people]
    statistics = sums.statistics()
    assert (statistics.people, statistics.pairs) == (4, 7)
    assert_allclose(statistics.within, residuals.T @ residuals / 7)
    assert_allclose(statistics.total, np.cov(vectors.T, bias=True))


def test_positive_pairs_chain_and_a_negative_across_the_chain_contradicts():
    pairs, same = np.array([[0, 1], [3, 4], [2, 0], [1, 2], [2, 3]]), np.array([1, 1, 0, 1, 0], bool)
    people, contradictions = join_pairs(pairs, same, 6)
    assert people.tolist() == [0, 0, 0, 1, 1, 2]
    assert contradictions.tolist() == [2]


@quick
@given(st.lists(st.integers(0, 4), max_size=15), st.integers(1, 200))
def test_sampled_pairs_are_distinct_and_rightly_labelled(others, count):
    people = np.array([0, 1, 0, *others])
    rows, same = sample_pairs(people, count)
    assert (same == (people[rows[:, 0]] == people[rows[:, 1]])).all()
    assert len({frozenset(pair) for pair in rows.tolist() if pair[0] != pair[1]}) == len(rows)
    kinds = [a == b for a, b in combinations(people, 2)]
    assert [same.sum(), (~same).sum()] == [min(count, kinds.count(kind)) for kind in (True, False)]

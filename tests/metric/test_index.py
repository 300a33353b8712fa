import numpy as np
import pytest

from reid.metric.index import SKETCH_FROM, Index
from reid.metric.scorer import Scorer

WIDTH = 128


@pytest.mark.parametrize("size", [3, 500, 2 * SKETCH_FROM])
@pytest.mark.parametrize("method", ["gl", "kissme", "joint-bayesian", "cosine"])
def test_the_nearest_are_those_of_a_search_of_every_row(method, size):
    random = np.random.default_rng(0)
    signal = random.permutation(25 / np.arange(1, WIDTH + 1) ** 0.8)
    scorer = Scorer.from_identities(np.diag(signal), np.eye(WIDTH), method)
    people = random.standard_normal((size // 12 + 1, WIDTH)) * np.sqrt(signal)
    prepared = scorer.prepare(people.repeat(12, axis=0)[:size] + random.standard_normal((size, WIDTH)))
    index = Index(scorer, 1)
    index.put(slice(0, 1), prepared[:1])
    index.resize(size + 5)
    index.put(np.arange(1, size), prepared[1:])
    for query in prepared[:: size // 20 + 1]:
        places, distances = index.nearest(query, size, 10)
        plain = scorer.distances(query[None], prepared)[0]
        assert set(places) == set(np.argsort(plain)[:10])
        assert distances == pytest.approx(plain[places], abs=0.01)

"""Prepared rows, kept so that a query's nearest are found without reading them all."""

import numpy as np

from reid.arrays import Floats, Integers
from reid.metric.scorer import Scorer

# A search is bound by memory, so a large one reads a sketch of each row, and scores only the best of those in full.
SKETCH_FROM, SKETCH_WIDTH, SHORTLIST_SHARE = 8192, 47, 1 / 64


class Index:
    def __init__(self, scorer: Scorer, capacity: int) -> None:
        self._scorer = scorer
        self.prepared: Floats = np.zeros((capacity, scorer.prepared_width), np.float32)
        # A sketch is KISSME's distance in the most telling directions. Without a basis, none tells more than another.
        self._telling = np.argsort(scorer.ratios, kind="stable")[: 0 if scorer.basis is None else SKETCH_WIDTH]
        self._weights = (1 - np.minimum(scorer.ratios[self._telling], 1)).astype(np.float32)
        self._sketches: Floats = np.zeros((capacity, len(self._telling) + 1), np.float32)

    def put(self, places: Integers | slice, prepared: Floats) -> None:
        telling = prepared[:, self._telling]
        self.prepared[places] = prepared
        self._sketches[places, :-1], self._sketches[places, -1] = telling, telling**2 @ self._weights

    def resize(self, capacity: int) -> None:
        self.prepared, self._sketches = (np.resize(a, (capacity, a.shape[1])) for a in (self.prepared, self._sketches))

    def nearest(self, query: Floats, size: int, count: int) -> tuple[Integers, Floats]:
        """The places and distances, in no order, of one prepared row's `count` nearest among the first `size`."""
        places: Integers
        if size < SKETCH_FROM or not self._telling.size:
            places, prepared = np.arange(size), self.prepared[:size]
        else:
            form: Floats = np.append(-2 * self._weights * query[self._telling], np.float32(1))
            places = _least(self._sketches[:size] @ form, max(count, int(SHORTLIST_SHARE * size)))
            prepared = self.prepared.take(places, axis=0)
        distances = self._scorer.distances(query[None], prepared)[0]
        best = _least(distances, count)
        return places[best], distances[best]


def _least(values: Floats, count: int) -> Integers:
    return values.argpartition(count)[:count] if count < len(values) else np.arange(len(values))

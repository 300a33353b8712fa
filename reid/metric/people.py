"""Sums over labelled people, and the joining of labelled pairs into people."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reid.arrays import Flags, Floats, Integers
from reid.errors import ReidError
from reid.metric.statistics import Statistics
from reid.metric.sums import Sums


class Joined(NamedTuple):
    people: Integers  # For each item.
    contradictions: Integers  # The negative pairs whose two sides a chain of positive pairs joins.


def join_pairs(pairs: Integers, same: Flags, count: int) -> Joined:
    """People from `pairs` (n × 2) of `count` numbered items: those that positive pairs connect are one person."""
    graph = coo_array((np.ones(same.sum()), tuple(pairs[same].T)), shape=(count, count))
    people = connected_components(graph, directed=False)[1]
    return Joined(people, np.flatnonzero(~same & (people[pairs[:, 0]] == people[pairs[:, 1]])))


def sample_pairs(people: ArrayLike, count: int, seed: int = 0) -> tuple[Integers, Flags]:
    """Up to `count` distinct positive pairs of rows and as many negative ones, at random, and which are positive."""
    names, index, sizes = np.unique(people, return_inverse=True, return_counts=True)
    if len(names) < 2 or sizes.max() < 2:
        raise ReidError("pairs need at least two people, and one person with two vectors")
    random, order = np.random.default_rng(seed), np.argsort(index, kind="stable")
    # In order of person, a row's later partners are its own person's up to `end`, and strangers from there on.
    rows, end = np.arange(len(order)), np.cumsum(sizes)[index[order]]
    kinds = []
    for first_partner, partners in ((rows + 1, end - rows - 1), (end, len(rows) - end)):
        before = np.cumsum(partners) - partners
        chosen = random.choice(partners.sum(), min(count, partners.sum()), replace=False)
        row = np.searchsorted(before, chosen, side="right") - 1
        kinds.append(np.column_stack([row, first_partner[row] + chosen - before[row]]))
    return order[np.vstack(kinds)], np.repeat([True, False], [len(kind) for kind in kinds])


def group_sums(vectors: Floats, groups: Integers, count: int) -> Floats:
    """The sum of each of `count` numbered groups."""
    members = coo_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), shape=(count, len(groups)))
    return np.asarray(members.tocsr() @ vectors)


def group_means(vectors: Floats, groups: ArrayLike) -> Floats:
    """For each vector, the mean of its group."""
    _, index, counts = np.unique(groups, return_inverse=True, return_counts=True)
    return np.asarray(group_sums(vectors, index, len(counts)) / counts[:, None], vectors.dtype)[index]


def pair_sums(vectors: Floats, groups: ArrayLike) -> Sums:
    """The sums over the differences of all pairs within each group, without forming any pair."""
    _, index, counts = np.unique(groups, return_inverse=True, return_counts=True)
    residuals = vectors - group_means(vectors, index)
    # A group of n has n(n - 1)/2 pairs, whose outer products add up to n times its scatter.
    sizes = counts[index]
    return Sums.of(residuals * np.sqrt(2 * sizes / np.maximum(sizes - 1, 1))[:, None], (sizes - 1) / 2)


class PeopleSums:
    """Enough to give the total and within-person covariances, in whatever pieces each person's vectors come."""

    def __init__(self, width: int) -> None:
        self.everyone = Sums(width)
        self.counts: Floats = np.zeros(0)
        self._sums: Floats = np.zeros((0, width))
        self._rows: dict[str, int] = {}

    def add(self, vectors: Floats, people: ArrayLike) -> Self:
        self.everyone.add(vectors)
        rows = np.array([self._rows.setdefault(str(name), len(self._rows)) for name in np.asarray(people).tolist()])
        new = len(self._rows) - len(self.counts)
        self.counts = np.pad(self.counts, (0, new)) + np.bincount(rows, minlength=len(self._rows))
        self._sums = np.pad(self._sums, ((0, new), (0, 0))) + group_sums(vectors, rows, len(self._rows))
        return self

    def means(self) -> Floats:
        return self._sums / self.counts[:, None]

    def statistics(self, assume_centered: bool = False) -> Statistics:
        """With `assume_centered`, the mean is taken to be zero, as when unlabelled vectors have supplied it."""
        count, people = self.everyone.weight, len(self.counts)
        total, between = self.everyone.covariance(), self.means() - self.everyone.mean()
        within = (total - Sums.of(between, self.counts).second_moment()) * (count / max(count - people, 1))
        if assume_centered:
            return Statistics(np.zeros(len(total)), self.everyone.second_moment(), within, people, count - people)
        return Statistics(self.everyone.mean(), total, within, people, count - people)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        names = np.frombuffer(json.dumps(list(self._rows)).encode(), np.uint8)
        return self.everyone.to_arrays() | {"counts": self.counts, "sums": self._sums, "names": names}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        people = cls(len(arrays["sum"]))
        people.everyone, people.counts, people._sums = Sums.from_arrays(arrays), arrays["counts"], arrays["sums"]
        people._rows = {name: row for row, name in enumerate(json.loads(arrays["names"].tobytes()))}
        return people

"""Examples with no labels: the identities that a worker found, corrected by its operators."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from reid.embedding.pictures import decode
from reid.metric.people import join_pairs
from reid.training.examples import Examples, gather

Label = tuple[str, str, bool]  # Two sightings, and whether they show one person.


class Found(Protocol):
    @property
    def sighting(self) -> str: ...
    @property
    def identity(self) -> str: ...
    @property
    def camera(self) -> str: ...
    @property
    def crops(self) -> Sequence[bytes]: ...


def found_examples(sightings: Sequence[Found], labels: Sequence[Label]) -> Examples:
    people = obeying(sightings, labels)
    names, counts = np.unique(people, return_counts=True)
    # Somebody seen once is often a missed link, and would be trained apart from their own other crops.
    repeated = set(names[counts > 1].tolist())
    crops = [(at, crop) for at, each in enumerate(sightings) if people[at] in repeated for crop in each.crops]
    visits = [at for at, _ in crops]
    cameras = [sightings[at].camera for at in visits]
    return gather(lambda row: decode(crops[row][1]), [people[at] for at in visits], cameras, visits)


def obeying(sightings: Sequence[Found], labels: Sequence[Label]) -> list[str]:
    """A person for each sighting. Operators' labels outrank the worker's links."""
    rows = {each.sighting: row for row, each in enumerate(sightings)}
    pairs = np.array([(rows[a], rows[b]) for a, b, _ in labels], int).reshape(-1, 2)
    same = np.array([label[2] for label in labels], bool)
    vouched = join_pairs(pairs, same, len(sightings)).people
    firsts: dict[str, int] = {}
    links = np.array([(firsts.setdefault(each.identity, at), at) for at, each in enumerate(sightings)], int)
    edges = np.vstack([pairs[same], links.reshape(-1, 2)])
    joined = join_pairs(edges, np.ones(len(edges), bool), len(sightings)).people
    first_rows = np.unique(joined, return_index=True)[1]
    people = [sightings[first_rows[group]].identity for group in joined]
    for a, b in pairs[~same]:
        if people[a] == people[b] and vouched[a] != vouched[b]:
            # The later side leaves, with whoever the operators said is the same person.
            for row in np.flatnonzero(vouched == vouched[max(a, b)]):
                people[row] = f"apart {sightings[max(a, b)].sighting}"
    return people

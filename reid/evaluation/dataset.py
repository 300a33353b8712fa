"""Labelled vectors, whichever file or folder they came from."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from reid.arrays import Flags, Floats, Integers
from reid.metric.cameras import CameraOffsets
from reid.metric.people import join_pairs


@dataclass(frozen=True)
class Pairs:
    rows: Integers  # n × 2
    same: Flags
    places: list[str]  # Where each pair is written, for messages.
    folds: Integers | None = None

    def take(self, chosen: Flags) -> "Pairs":
        places = [self.places[index] for index in np.flatnonzero(chosen)]
        return Pairs(self.rows[chosen], self.same[chosen], places, None if self.folds is None else self.folds[chosen])

    def among(self, usable: ArrayLike) -> "Pairs":
        """Those whose two rows are both flagged."""
        sides = np.asarray(usable)[self.rows]
        return self.take(sides[:, 0] & sides[:, 1])


@dataclass(frozen=True)
class Dataset:
    space: str
    vectors: Floats  # Of unit length when read, as in the worker.
    people: np.ndarray
    cameras: np.ndarray  # All alike where they are unknown.
    pairs: Pairs | None = None
    contradictions: list[str] = field(default_factory=list)

    @classmethod
    def from_pairs(cls, space: str, vectors: Floats, cameras: np.ndarray, pairs: Pairs) -> Self:
        """The vectors that the pairs use, with the people that the pairs join them into."""
        used, rows = np.unique(pairs.rows, return_inverse=True)
        pairs = replace(pairs, rows=rows.reshape(-1, 2))
        people, contradictions = join_pairs(pairs.rows, pairs.same, len(used))
        return cls(space, vectors[used], people, cameras[used], pairs, [pairs.places[at] for at in contradictions])

    def take(self, chosen: ArrayLike) -> "Dataset":
        """Some of the vectors, by number or by flag, without the pairs."""
        rows = np.asarray(chosen)
        return Dataset(self.space, self.vectors[rows], self.people[rows], self.cameras[rows])

    def of_people(self, people: ArrayLike) -> "Dataset":
        return self.take(np.isin(self.people, people))

    def levelled(self) -> Self:
        """Without each camera's offset from the site's mean."""
        return self.without(self.offsets())

    def offsets(self) -> CameraOffsets:
        return CameraOffsets().fit(self.vectors, self.cameras, self.people)

    def without(self, offsets: CameraOffsets) -> Self:
        return replace(self, vectors=offsets.transform(self.vectors, self.cameras))

    def labelled(self) -> tuple[Floats, np.ndarray, np.ndarray]:
        """The arguments of `Discriminant.fit`."""
        return self.vectors, self.people, self.cameras

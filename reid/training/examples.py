"""Crops with the person in each, held in memory at the network's size."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reid.arrays import Integers, Picture
from reid.embedding.inputs import resized
from reid.embedding.source import TUNED_SIZE
from reid.errors import ReidError
from reid.evaluation.crops import CropReader, read_folder
from reid.evaluation.dataset import Dataset
from reid.settings import Settings

MAX_CROPS = 100_000  # 2.5 GB.
MIN_PEOPLE = 8


class Examples(NamedTuple):
    pictures: Picture  # n × height × width × RGB
    people: np.ndarray  # Names.
    cameras: np.ndarray  # All alike where they are unknown.
    visits: Integers  # The crops of one pass before a camera share a number.

    def take(self, chosen: ArrayLike) -> "Examples":
        return Examples(*(part[np.asarray(chosen)] for part in self))

    def split(self) -> tuple["Examples", "Examples"]:
        """People to train on and people held out. Names decide, so that more data leaves the two nearly the same."""
        names, visits = np.unique(self.people[np.unique(self.visits, return_index=True)[1]], return_counts=True)
        repeated = sorted(names[visits > 1].tolist(), key=lambda name: hashlib.sha256(name.encode()).digest())
        if len(repeated) < MIN_PEOPLE:
            raise ReidError(
                f"training needs at least {MIN_PEOPLE} people who were each seen twice, and hundreds to do good, "
                f"but there are {len(repeated)}"
            )
        held = np.isin(self.people, repeated[: min(max(len(repeated) // 20, 20), len(repeated) // 4, 200)])
        return self.take(~held), self.take(held)


def gather(read: Callable[[int], Picture | None], people: ArrayLike, cameras: ArrayLike, visits: ArrayLike) -> Examples:
    """`read` gives each crop by its number, or None. Past MAX_CROPS, the people with the most crops lose some."""
    names = np.asarray(people, str)
    rows = evenly(names, MAX_CROPS)
    pictures, usable = np.empty((len(rows), *TUNED_SIZE, 3), np.uint8), list[int]()
    for row in rows.tolist():
        if (picture := read(row)) is not None:
            pictures[len(usable)] = resized(picture, TUNED_SIZE)
            usable.append(row)
    return Examples(pictures[: len(usable)], names[usable], np.asarray(cameras)[usable], np.asarray(visits)[usable])


def evenly(people: np.ndarray, count: int) -> Integers:
    """Up to `count` rows at random: everybody's first crop comes before anybody's second, and so on."""
    order = np.lexsort((np.random.default_rng(0).random(len(people)), people))
    turns = np.arange(len(people)) - np.searchsorted(people[order], people[order])
    return np.sort(order[np.argsort(turns, kind="stable")[:count]])


def labelled_examples(folder: Path, skip: Callable[[str], None]) -> Examples:
    """From a folder in any layout that `reid fit` reads."""
    if not folder.is_dir():
        raise ReidError(f"{folder} is not a folder of crops")
    lister = _Lister(Settings(), skip=skip)
    listed = read_folder(folder, lister)
    return gather(lister.picture, listed.people, listed.cameras, np.arange(len(listed.people)))


class _Lister(CropReader):
    """Notes which files a layout names, and embeds none."""

    def labelled(self, paths: Sequence[Path], people: Sequence[object], cameras: Sequence[object]) -> Dataset:
        self._paths = paths
        return Dataset("", np.empty((len(paths), 0)), np.array(people), np.array(cameras))

    def picture(self, row: int) -> Picture | None:
        return self._read(self._paths[row])

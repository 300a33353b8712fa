"""The three protocols of the Gaussian-Laplace paper. Nothing, not even a camera's mean, is learned from test data."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from reid.arrays import Floats, Integers
from reid.errors import ReidError
from reid.evaluation.crops import CropReader, read_market_folder
from reid.evaluation.dataset import Dataset, Pairs
from reid.evaluation.methods import Methods
from reid.evaluation.ranking import Ranking, mean_ranking, same_camera, score_ranking
from reid.evaluation.verification import Verification, best_threshold, true_rates

SPLITS = FOLDS = 10


class Split(NamedTuple):
    training: Dataset
    queries: Dataset
    gallery: Dataset

    def levelled(self) -> Self:
        offsets = self.training.offsets()
        return type(self)(*(part.without(offsets) for part in self))

    def score(self, distances: Floats) -> Ranking:
        ignored = same_camera(self.queries.cameras, self.gallery.cameras)
        return score_ranking(distances, self.queries.people, self.gallery.people, ignored)


def read_market(folder: Path, reader: CropReader) -> Split:
    names = ("bounding_box_train", "query", "bounding_box_test")
    if missing := [name for name in names if not (folder / name).is_dir()]:
        raise ReidError(f"{folder} is not laid out like Market-1501: it has no {', '.join(missing)}")
    return Split(*(read_market_folder(folder / name, reader, distractors=name == names[2]) for name in names))


def viper_splits(viper: Dataset, partition: Path | None = None) -> list[Split]:
    """Half the people for training; of the others, the first camera's crops query the second's.

    The test people are those of `partition`, the published file of splits, or else drawn at random ten times.
    """
    people = np.unique(viper.people)
    if partition:
        halves = _read_partition(partition, len(people))
    else:
        halves = [np.random.default_rng(seed).permutation(people)[: len(people) // 2] for seed in range(SPLITS)]
    first = viper.cameras == viper.cameras[0]
    tested = [np.isin(viper.people, half) for half in halves]
    return [Split(viper.take(~test), viper.take(test & first), viper.take(test & ~first)) for test in tested]


def rank_methods(
    splits: Sequence[Split], names: Sequence[str], watch: Callable[[str, Floats], None] | None = None
) -> dict[str, Ranking]:
    """Each method's mean over the splits. `watch` sees each query-by-gallery matrix."""
    rankings = defaultdict(list)
    for split in map(Split.levelled, splits):
        methods = Methods(split.training)
        for name in names:
            distances = methods.fit(name).distances(split.queries.vectors, split.gallery.vectors)
            rankings[name].append(split.score(distances))
            if watch:
                watch(name, distances)
    return {name: mean_ranking(each) for name, each in rankings.items()}


def verify_methods(dataset: Dataset, names: Sequence[str]) -> dict[str, Verification]:
    """LFW's restricted protocol: each fold is tested in turn, the next one sets the threshold, and the rest train."""
    if (pairs := dataset.pairs) is None:
        raise ReidError("this protocol needs pairs: LFW's pairs.txt, a CSV, or a NumPy file with pairs and same")
    folds = _folds(pairs, dataset.people)
    accuracies, curves = defaultdict(list), defaultdict(list)
    for fold in range(folds.max() + 1):
        test, held = folds == fold, folds == (fold + 1) % (folds.max() + 1)
        taught = pairs.take(~test & ~held)
        if pairs.folds is None:  # Negative pairs would bring the crops of the people under test into training.
            taught = taught.among(~np.isin(dataset.people, dataset.people[pairs.rows[(test | held) & pairs.same, 0]]))
        training = Dataset.from_pairs(dataset.space, dataset.vectors, dataset.cameras, taught)
        offsets = training.offsets()
        methods, vectors = Methods(training.without(offsets)), dataset.without(offsets).vectors
        for name in names:
            prepare, scorer = methods.fit(name)
            held_distances, distances = (
                scorer.pair_distances(*(prepare(vectors[side]) for side in pairs.rows[part].T)) for part in (held, test)
            )
            threshold = best_threshold(held_distances, pairs.same[held])
            accuracies[name].append(100 * np.mean((distances <= threshold) == pairs.same[test]))
            curves[name].append(true_rates(distances, pairs.same[test]))
    return {name: Verification(np.array(accuracies[name]), np.mean(curves[name], axis=0)) for name in names}


def _folds(pairs: Pairs, people: np.ndarray) -> Integers:
    if pairs.folds is not None:
        folds = np.unique(pairs.folds, return_inverse=True)[1]
        if folds.max() < 2:
            raise ReidError("the protocol needs at least three folds: to train, to set the threshold and to test")
        return folds
    names, owners = np.unique(people[pairs.rows[pairs.same, 0]], return_inverse=True)
    if min(len(names), negatives := int((~pairs.same).sum())) < FOLDS:
        raise ReidError(
            f"{FOLDS} folds need positive pairs of {FOLDS} people and {FOLDS} negative pairs, "
            f"but there are {len(names)} and {negatives}"
        )
    folds = np.zeros(len(pairs.same), int)
    folds[pairs.same], folds[~pairs.same] = owners % FOLDS, np.arange(negatives) % FOLDS
    return folds


def _read_partition(path: Path, people: int) -> list[Integers]:
    """Each split's tstSet numbers the crops from 1, two to a person."""
    try:
        halves = [(split["tstSet"][:, 0].astype(int) - 1) // 2 for split in loadmat(path)["partition"].ravel()]
    except (MatReadError, OSError, ValueError, LookupError, TypeError) as error:
        raise ReidError(f"cannot read {path} as partition_viper.mat: {error}") from None
    if max(half.max() for half in halves) >= people:
        raise ReidError(f"{path} names more people than the {people} in the folder")
    return halves

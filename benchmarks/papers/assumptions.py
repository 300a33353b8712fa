"""What GL takes for granted: its distributions (the paper's Tables 3 and 4), and the defaults around it."""

from typing import Any

import numpy as np

from benchmarks.papers.tables import print_table
from reid.evaluation.dataset import Dataset
from reid.evaluation.diagnosis import fit_candidates, pair_differences, verdict
from reid.evaluation.protocols import Split
from reid.metric.cameras import CameraOffsets
from reid.metric.discriminant import Discriminant
from reid.metric.statistics import DIRECTIONS, ridge_from_data


def distributions(training: Dataset) -> None:
    for space, learned in (("embedding", False), ("learned directions", True)):
        fits = fit_candidates(pair_differences(training.levelled(), learned), DIRECTIONS)
        rows = {kind: {name: fit.anderson_darling for name, fit in table.items()} for kind, table in fits.items()}
        print_table(f"A², {space}", rows)
        print(verdict(fits)[1], end="\n\n")


def defaults(training: Dataset) -> None:
    """One setting changed at a time. Three fifths of the training people teach, and the others are ranked."""
    people = np.random.default_rng(0).permutation(np.unique(training.people))
    taught, held = (training.of_people(part) for part in np.split(people, [len(people) * 3 // 5]))
    plain = Split(taught, held, held)
    levelled, unlabelled = plain.levelled(), CameraOffsets().fit(taught.vectors, taught.cameras)

    def figures(split: Split = levelled, stress: bool = True, **options: Any) -> dict[str, float]:
        vectors, people, cameras = split.training.labelled()
        metric = Discriminant(**options).fit(vectors, people, cameras if stress else None)
        ranking = split.score(metric.distances(split.queries.vectors, split.gallery.vectors))
        return {"rank1": ranking.cmc[0], "map": ranking.mean_ap}

    ridge = ridge_from_data(taught.vectors.shape[1], len(taught.people) - len(np.unique(taught.people)))
    rows = {
        "the defaults": figures(),
        "half the ridge": figures(ridge=ridge / 2),
        "twice the ridge": figures(ridge=ridge * 2),
        "64 directions": figures(directions=64),
        "256 directions": figures(directions=256),
        "λ = 0.01": figures(scale=0.01),
        "λ = 1": figures(scale=1),
        "no stress on camera changes": figures(stress=False),
        "camera offsets from no labels": figures(Split(*(part.without(unlabelled) for part in plain))),
        "no camera offsets": figures(plain),
    }
    print_table("GL with", rows)

"""What GL takes for granted: its distributions (the paper's Tables 3 and 4), and the defaults around it."""

import numpy as np

from benchmarks.papers.tables import print_table
from reid.evaluation.dataset import Dataset
from reid.evaluation.diagnosis import fit_candidates, pair_differences, verdict
from reid.evaluation.protocols import Split
from reid.metric.people import PeopleSums
from reid.metric.statistics import DIRECTIONS, ridge_from_data, solve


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
    levelled = plain.levelled()

    def figures(split: Split, **options: float) -> dict[str, float]:
        vectors = split.training.vectors
        scorer = solve(PeopleSums(vectors.shape[1]).add(vectors, taught.people).statistics(), **options)
        prepared = scorer.prepare(split.gallery.vectors)
        ranking = split.score(scorer.distances(prepared, prepared))
        return {"rank1": ranking.cmc[0], "map": ranking.mean_ap}

    ridge = ridge_from_data(taught.vectors.shape[1], len(taught.people) - len(np.unique(taught.people)))
    changes = {
        "defaults": {},
        "half the ridge": {"ridge": ridge / 2},
        "twice the ridge": {"ridge": ridge * 2},
        "64 directions": {"directions": 64},
        "256 directions": {"directions": 256},
        "λ = 0.01": {"scale": 0.01},
        "λ = 1": {"scale": 1},
    }
    rows = {name: figures(levelled, **options) for name, options in changes.items()}
    print_table("GL with", rows | {"no camera centring": figures(plain)})

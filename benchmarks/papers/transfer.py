"""The studies of Cao et al., with Market-1501 as the source and VIPeR as the target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from sklearn.decomposition import PCA

from benchmarks.papers.tables import Means
from reid.arrays import Floats
from reid.evaluation.dataset import Dataset
from reid.evaluation.protocols import Split
from reid.evaluation.validation import choose, weight_grid
from reid.evaluation.verification import balanced_error
from reid.metric.cameras import CameraOffsets
from reid.metric.discriminant import Discriminant
from reid.metric.estimator import Metric
from reid.metric.itml import ITML
from reid.metric.joint_bayesian import JointBayesian
from reid.metric.lda import LDA
from reid.metric.people import PeopleSums
from reid.metric.scorer import Scorer
from reid.metric.statistics import solve
from reid.metric.transfer import pool, transfer

VALIDATION_PEOPLE = 100
WIDTHS = (100, 200, 400)
Labelled = tuple[Floats, np.ndarray]


class Site:
    """One split of the target. As in the worker, the cameras' means come from training pictures without labels."""

    def __init__(self, split: Split, pca: PCA | None = None) -> None:
        offsets = CameraOffsets().fit(split.training.vectors, split.training.cameras)
        levelled = Split(*(part.without(offsets) for part in split))
        mean = levelled.training.vectors.mean(axis=0)
        centred = (replace(part, vectors=part.vectors - mean) for part in levelled)
        self.split = Split(
            *(replace(part, vectors=part.vectors @ pca.components_.T) if pca else part for part in centred)
        )
        self._people = np.random.default_rng(0).permutation(np.unique(split.training.people))
        self.validation = self._of(self._people[-VALIDATION_PEOPLE:])
        self.spare_people = len(self._people) - VALIDATION_PEOPLE

    def labelled(self, people: int) -> Labelled:
        return self._of(self._people[:people])

    def rank1(self, scorer: Scorer) -> float:
        _, queries, gallery = self.split
        distances = scorer.distances(scorer.prepare(queries.vectors), scorer.prepare(gallery.vectors))
        return float(self.split.score(distances).cmc[0])

    def error(self, metric: Metric) -> float:
        """Over every test pair across the two cameras, at the metric's threshold."""
        _, queries, gallery = self.split
        same = np.equal.outer(queries.people, gallery.people)
        return balanced_error(metric.distances(queries.vectors, gallery.vectors), same, metric.threshold_)

    def chosen_error(self, metric: Metric, training: Labelled, **grid: Sequence[object]) -> float:
        """With the settings and the threshold that the validation people choose."""
        return self.error(choose(metric, grid, training, self.validation, by="error"))

    def _of(self, people: np.ndarray) -> Labelled:
        part = self.split.training.of_people(people)
        return part.vectors, part.people


def curve(source: Dataset, splits: Sequence[Split]) -> None:
    """GL's rank-1 by the number of labelled people."""
    prior = Discriminant().fit(*source.levelled().labelled()).statistics_
    source_only, table = solve(prior._replace(mean=0 * prior.mean)), Means()
    for site in map(Site, splits):
        for people in (2, 4, 8, 16, 64, 316):
            # Where all training people are labelled, the validation people choose first and are then trained on too.
            apart = min(people, site.spare_people)
            grid = weight_grid(apart)
            metric = Discriminant(prior=prior, assume_centered=True)
            weight = choose(metric, {"weight": grid}, site.labelled(apart), site.validation).weight
            target = PeopleSums(len(prior.mean)).add(*site.labelled(people)).statistics(assume_centered=True)
            scorers = {
                "source only": source_only,
                "target only": solve(target),
                "pooled": solve(pool(prior, target)),
                "transfer, validated": solve(transfer(prior, target, weight_grid(people)[grid.index(weight)])),
                "transfer, by counts": solve(transfer(prior, target)),
            }
            table.add(people, {name: site.rank1(scorer) for name, scorer in scorers.items()})
    table.print("people")


def rivals(source: Dataset, splits: Sequence[Split]) -> None:
    """The paper's Table 2: verification error by width, from its 20 people and from ten times as many."""
    tables = {20: Means(), 200: Means()}
    for width, (pca, training) in _narrowed(source).items():
        prior = JointBayesian().fit(*training).statistics_
        matrix = ITML(pairs=20_000, sweeps=3).fit(*training).matrix_
        for site in (Site(split, pca) for split in splits[:5]):
            few, directions = site.labelled(2), (width // 4, width // 2)
            bayesian = JointBayesian(prior, assume_centered=True)
            sources = {
                "LDA": site.chosen_error(LDA(), training, directions=directions),
                "ITML": site.chosen_error(ITML(matrix, sweeps=0), few),
                "Joint Bayesian": site.chosen_error(bayesian, few, weight=[1.0]),
            }
            for people, table in tables.items():
                own = site.labelled(people)
                transferred = {
                    "T-LDA": site.chosen_error(LDA(target=own[0]), training, directions=directions, weight=(0.01, 0.1)),
                    "T-ITML": site.chosen_error(ITML(matrix), own, slack=(0.01, 0.1, 1)),
                    "transfer Joint Bayesian": site.chosen_error(bayesian, own, weight=weight_grid(people)),
                }
                table.add(width, sources | transferred)
    for people, table in tables.items():
        table.print(f"width, {people} people")


def widths(source: Dataset, splits: Sequence[Split]) -> None:
    """The paper's Figure 4: verification error by width and people, with the prior's weight fixed at 0.8."""
    tables = {0.0: Means(), 0.8: Means()}
    for width, (pca, training) in _narrowed(source).items():
        metric = JointBayesian(JointBayesian().fit(*training).statistics_, assume_centered=True)
        for site in (Site(split, pca) for split in splits[:5]):
            for people in (10, 20, 50, 100, 200):
                for weight, table in tables.items():
                    error = site.chosen_error(metric, site.labelled(people), weight=[weight])
                    table.add(people, {f"{width} wide": error})
    tables[0].print("people, target only")
    tables[0.8].print("people, transfer")


def _narrowed(source: Dataset) -> Mapping[int, tuple[PCA, Labelled]]:
    """The source's principal components at each width, and the source in them."""
    vectors = source.levelled().vectors
    fitted = {width: PCA(width, random_state=0).fit(vectors) for width in WIDTHS}
    return {width: (pca, (pca.transform(vectors), source.people)) for width, pca in fitted.items()}

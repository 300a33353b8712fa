"""How well a network finds people it was not trained on, under the distance that the worker would learn for it."""

import numpy as np

from reid.embedding.network import Network
from reid.evaluation.dataset import Dataset
from reid.evaluation.methods import Methods
from reid.evaluation.protocols import Split
from reid.evaluation.ranking import Ranking, score_ranking
from reid.metric.projection import unit_length
from reid.training.examples import Examples, evenly

_FITTED_CROPS, _RANKED_CROPS = 6000, 4000


def held_out_ranking(network: Network, training: Examples, held: Examples) -> Ranking:
    """Each held-out crop queries the others. Matches from its own camera, or else its own visit, do not count."""
    fitted = training.take(np.isin(training.people, np.unique(training.people)[: _FITTED_CROPS // 6]))
    fitted, held = fitted.take(evenly(fitted.people, _FITTED_CROPS)), held.take(evenly(held.people, _RANKED_CROPS))
    known, unknown = (
        Dataset(network.space, unit_length(network.embed(part.pictures)), part.people, part.cameras)
        for part in (fitted, held)
    )
    split = Split(known, unknown, unknown).levelled()
    distances = Methods(split.training).fit("gl").distances(split.queries.vectors, split.gallery.vectors)
    across_cameras = np.equal.outer(held.people, held.people) & np.not_equal.outer(held.cameras, held.cameras)
    alike = held.cameras if across_cameras.any() else held.visits
    return score_ranking(distances, held.people, held.people, np.equal.outer(alike, alike))

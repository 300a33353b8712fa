"""Solving a lens from a site's statistics, and checking it on pairs that it has not seen."""

import numpy as np

from reid.errors import ReidError
from reid.metric.scorer import Scorer
from reid.metric.statistics import DIRECTIONS, Statistics, solve
from reid.metric.storage import SiteModel
from reid.metric.transfer import blend, transfer
from reid.model import Model
from reid.model.lens import Lens
from reid.settings import Settings
from reid.site.sightings import Sightings

# With less to go on than this, a fitted distance does no better than the cosine.
LEAST_PEOPLE, LEAST_PAIRS = 100, 50
MOST_HEDGE, COVERING_PAIRS, RIDGED_PAIRS = 0.25, 0.5, 400
CLEAR_MATCH = 3.0
LEAST_HELD_OUT = 8
# The lens in use chose the held-out pairs, so they flatter it.
ERROR_FACTOR, ERROR_SLACK = 1.5, 0.02


def is_good_enough(model: Model | None) -> bool:
    """Whether the cosine parts people so clearly that a fit, to what may be a few regulars, could only harm."""
    return model is not None and model.lens.scorer.basis is None and model.calibration.usual_match >= CLEAR_MATCH


def fit_scorer(settings: Settings, width: int, site: Statistics | None, prior: SiteModel | None) -> Scorer:
    statistics = site = site and _hedged(site)
    if prior:
        statistics = transfer(prior.statistics, site) if site else prior.statistics._replace(mean=np.zeros(width))
    if statistics and statistics.people >= LEAST_PEOPLE and statistics.pairs >= LEAST_PAIRS:
        try:
            return solve(statistics, settings.distance, directions=DIRECTIONS)
        except ReidError:  # One picture over and over, say: nothing can be learned from it.
            pass
    return Scorer("cosine", np.zeros(width, np.float32), None, np.ones(width))


def _hedged(site: Statistics) -> Statistics:
    """Where few sightings have a pair, what has changed since, such as the light, would pass for identity.

    So a part of each direction's variance is then put down to one person's changes. With very few, the ridge does that.
    """
    share = MOST_HEDGE * (1 - site.pairs / (COVERING_PAIRS * site.people)) * site.pairs / (site.pairs + RIDGED_PAIRS)
    return site._replace(within=blend(site.total, site.within, share)) if share > 0 else site


def held_out_error(lens: Lens, pairs: list[tuple[str, str]], sightings: Sightings) -> float | None:
    """How often a sighting from another pair is nearer than the true partner."""
    known = [(a, b) for first, second in pairs if (a := sightings.get(first)) and (b := sightings.get(second))]
    if len(known) < LEAST_HELD_OUT:
        return None
    left, right = (
        lens.prepare(sightings.looks([one.id for one in side], lens.means.site), [one.camera for one in side])
        for side in zip(*known, strict=True)
    )
    distances = lens.scorer.distances(left, right)
    return float(((distances <= distances.diagonal()[:, None]).sum() - len(known)) / len(known) / (len(known) - 1))


def passes(error: float, present_error: float) -> bool:
    return error <= ERROR_FACTOR * present_error + ERROR_SLACK

"""Shrinking a site's covariances toward a prior's (Cao et al., Eq. 6)."""

from reid.arrays import Floats
from reid.errors import ReidError
from reid.metric.statistics import Statistics

# However large another site is, it is another site: it counts as no more than this many local people.
PRIOR_WORTH = 500
# People look much alike everywhere, but what cameras do to them is local: for that, the prior is worth a fifth.
_WITHIN_DISCOUNT = 5


def blend(prior: Floats, target: Floats, weight: float) -> Floats:
    """Eq. 6 for one covariance: `weight` 1 gives the prior's and 0 the target's."""
    if not 0 <= weight <= 1:
        raise ReidError(f"the prior's weight must be between 0 and 1, not {weight}")
    if prior.shape != target.shape:
        raise ReidError(f"the prior is for vectors of {len(prior)} numbers, but these have {len(target)}")
    return weight * prior + (1 - weight) * target


def weight_from_counts(prior: Statistics, target: Statistics) -> float:
    """The prior's weight where there is no validation set to choose it."""
    worth = min(prior.people, prior.pairs, PRIOR_WORTH)
    return worth / (worth + min(target.people, target.pairs)) if worth else 0.0


def pool(prior: Statistics, target: Statistics) -> Statistics:
    """The baseline that takes both sites' vectors, each about its own mean, as one training set."""
    people, pairs = prior.people + target.people, prior.pairs + target.pairs
    total = blend(prior.total, target.total, (prior.people + prior.pairs) / (people + pairs))
    return Statistics(target.mean, total, blend(prior.within, target.within, prior.pairs / (pairs or 1)), people, pairs)


def transfer(prior: Statistics, target: Statistics, weight: float | None = None) -> Statistics:
    """The target's mean, with covariances shrunk toward the prior's. `weight` is that of the identity covariance."""
    weight = weight_from_counts(prior, target) if weight is None else weight
    identity = blend(prior.total - prior.within, target.total - target.within, weight)
    weight /= weight + _WITHIN_DISCOUNT * (1 - weight)
    within = blend(prior.within, target.within, weight)
    parts = [(share, side) for share, side in ((weight, prior), (1 - weight, target)) if share]
    # The effective size of a weighted sample, from which the ridge follows.
    pairs = 1 / sum(share**2 / max(side.pairs, 1) for share, side in parts)
    pairs = pairs if any(side.pairs for _, side in parts) else 0
    return Statistics(target.mean, identity + within, within, sum(side.people for _, side in parts), pairs)

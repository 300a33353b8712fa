"""Shrinking a site's covariances toward a prior's (Cao et al., Eq. 6)."""

from reid.arrays import Floats
from reid.errors import ReidError


def blend(prior: Floats, target: Floats, weight: float) -> Floats:
    """Eq. 6 for one covariance: `weight` 1 gives the prior's and 0 the target's. Means are never blended."""
    if not 0 <= weight <= 1:
        raise ReidError(f"the prior's weight must be between 0 and 1, not {weight}")
    if prior.shape != target.shape:
        raise ReidError(f"the prior is for vectors of {len(prior)} numbers, but these have {len(target)}")
    return weight * prior + (1 - weight) * target

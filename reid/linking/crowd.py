"""How common a look is at the site.

A dark coat is close to many strangers and a yellow one to none, so the same distance means more for the yellow one.
A look's crowd is the distance at which its nearest few per cent of strangers lie (its level), and how much further
off ordinary strangers are (its spread). Likeness is a distance measured from that level, in those spreads.
"""

import numpy as np
from scipy.special import ndtri

from reid.arrays import Floats

COHORT_SIZE = 1024
OWN_SIGHTINGS = 7  # So many of a look's nearest are passed over, since they may be the same person.
SMALLEST_COHORT = 3
NEAR, ORDINARY = 0.025, 0.25


def most_of_one(identities: int) -> int:
    """How many sightings of one identity a cohort may hold.

    Among few people, regulars would be their own crowd. Among many, an identity that has gathered several lookalikes
    must stay in their crowd, or it would go on to swallow the rest.
    """
    return max(OWN_SIGHTINGS, identities // 5)


def measure_crowds(distances: Floats) -> tuple[Floats, Floats]:
    """The level and spread of each row, from its distances to the cohort. Its distance to itself is infinite."""
    size = distances.shape[1] - 1
    first = min(max(OWN_SIGHTINGS, size // 100), size // 4)
    last = max(first + 1, min(max(first + 5, size // 25), size // 2))
    ordinary = min(max(last + 5, int(ORDINARY * size)), size - 1)
    ranked = np.sort(distances, axis=1)
    near = ranked[:, first:last].mean(axis=1)
    # A small cohort has no nearest few per cent. Reach out to them from the ranks that it has, as for a bell curve.
    at_near, at_ordinary = ndtri((np.array([(first + last - 1) / 2, ordinary]) - first / 2 + 0.5) / (size - first / 2))
    slope = (ranked[:, ordinary] - near) / max(at_ordinary - at_near, 0.1)
    return near - slope * (at_near - ndtri(NEAR)), slope * (ndtri(ORDINARY) - ndtri(NEAR))

"""How common a look is at the site.

A dark coat is close to many strangers and a yellow one to none, so the same distance means more for the yellow one.
A look's crowd is the distance at which its nearest few per cent of strangers lie (its level), and how much further
off ordinary strangers are (its spread). Likeness is a distance measured from that level, in those spreads.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from reid.arrays import Floats, Integers

COHORT_SIZE = 1024
OWN_SIGHTINGS = 7  # So many of a look's nearest are passed over, since they may be the same person.
SMALLEST_COHORT = 3
CLEAR_GAP = 1.0
NEAR, ORDINARY = 0.025, 0.25


def most_of_one(identities: int) -> int:
    """How many sightings of one identity a cohort may hold.

    Among few people, regulars would be their own crowd. Among many, an identity that has gathered several lookalikes
    must stay in their crowd, or it would go on to swallow the rest.
    """
    return max(OWN_SIGHTINGS, identities // 5)


def measure_crowds(distances: Floats, together: Callable[[], tuple[Integers, Integers]]) -> tuple[Floats, Floats]:
    """The level and spread of each row, from its distances to the cohort. Its distance to itself is infinite.

    `together` gives the pairs of the cohort that were before one camera at one time.
    """
    ranked = np.sort(distances, axis=1)[:, :-1]
    skipped = min(max(OWN_SIGHTINGS, ranked.shape[1] // 100), ranked.shape[1] // 4)
    level, spread = _measure(ranked, skipped)
    # A regular's own sightings stand clear of everybody else's. So do staff in one uniform, but they are seen together.
    for row, own in _clear_groups(ranked, skipped):
        near, (a, b) = distances[row] < ranked[row, own], together()
        if not (near[a] & near[b]).any():
            (level[row],), (spread[row],) = _measure(ranked[row : row + 1, own:], 0)
    return level, spread


def _clear_groups(ranked: Floats, skipped: int) -> list[tuple[int, int]]:
    """The rows, and the numbers, of nearest that are parted from the rest by a gap wider than most of both."""
    size, rows = ranked.shape[1], np.arange(len(ranked))
    gaps = np.diff(ranked[:, : min(3 * size // 4, size - SMALLEST_COHORT) + 1], axis=1)
    if not gaps.size:
        return []
    own = gaps.argmax(axis=1) + 1
    rest = ranked[rows, (own + 3 * size) // 4] - ranked[rows, own]
    group = ranked[rows, own - 1] - ranked[rows, own // 4]
    clear = np.flatnonzero((own > skipped) & (gaps[rows, own - 1] > CLEAR_GAP * (rest + group)))
    return list(zip(clear.tolist(), own[clear].tolist(), strict=True))


def _measure(ranked: Floats, first: int) -> tuple[Floats, Floats]:
    size = ranked.shape[1]
    last = max(first + 1, min(max(first + 5, size // 25), size // 2))
    ordinary = min(max(last + 5, int(ORDINARY * size)), size - 1)
    near = ranked[:, first:last].mean(axis=1)
    # A small cohort has no nearest few per cent. Reach out to them from the ranks that it has, as for a bell curve.
    at_near, at_ordinary = ndtri((np.array([(first + last - 1) / 2, ordinary]) - first / 2 + 0.5) / (size - first / 2))
    slope = (ranked[:, ordinary] - near) / max(at_ordinary - at_near, 0.1)
    return near - slope * (at_near - ndtri(NEAR)), slope * (ndtri(ORDINARY) - ndtri(NEAR))

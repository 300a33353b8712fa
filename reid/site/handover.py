"""Noticing that a track has passed from one person to another."""

from collections.abc import Callable

import numpy as np

from reid.arrays import Floats
from reid.model import Model

# In spreads of the crowd (reid.linking.crowd).
STRANGER_MARGIN = 0.3
NEIGHBOUR_MARGIN = 0.7
SELF_MARGIN = 1.5


def changed_hands(
    model: Model, camera: str, vector: Floats, look: Floats, neighbours: Callable[[], list[Floats]]
) -> bool:
    """Whether a new crop is as unlike its track as a stranger, or plainly more like somebody else in view."""

    def best_likeness(looks: list[Floats]) -> float:
        return float(model.usual_likeness(np.array([vector, *looks]), [camera] * (1 + len(looks))).max())

    own = best_likeness([look])
    if own < -STRANGER_MARGIN:
        return True
    others = neighbours() if own < SELF_MARGIN else []
    return bool(others) and best_likeness(others) > max(own + NEIGHBOUR_MARGIN, 0.5)

"""Noticing that a track has passed from one person to another."""

import numpy as np

from reid.arrays import Floats
from reid.model import Model

# In spreads of the crowd (reid.linking.crowd).
STRANGER_MARGIN = 0.3
NEIGHBOUR_MARGIN = 0.7
SELF_MARGIN = 1.5


def changed_hands(model: Model, camera: str, vector: Floats, look: Floats, neighbours: list[Floats]) -> bool:
    """Whether a new crop is as unlike its track as a stranger, or plainly more like somebody else in view."""
    own, *others = model.usual_likeness(np.array([vector, look, *neighbours]), [camera] * (2 + len(neighbours)))
    best_other = max(others, default=-np.inf)
    return bool(own < -STRANGER_MARGIN or (own < SELF_MARGIN and best_other > max(own + NEIGHBOUR_MARGIN, 0.5)))

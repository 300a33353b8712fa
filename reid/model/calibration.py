"""From likeness to evidence."""

import numpy as np
from msgspec import Struct

from reid.arrays import Floats

LIKENESS_STEP = 0.25
LIKENESSES = np.arange(-3, 8 + LIKENESS_STEP, LIKENESS_STEP)


class Calibration(Struct):
    """Likeness is how much closer two looks are than their nearest strangers (reid.linking.crowd)."""

    log_ratios: np.ndarray  # At each of LIKENESSES: how much likelier it is for one person than for two.
    usual_match: float  # The mean likeness of one person's sightings.
    usual_crowd: tuple[float, float]  # The level and spread of a usual look.
    same_camera: float  # The likeness that sharing a camera adds, and that is taken off again.

    def evidence(self, likeness: Floats) -> Floats:
        log_ratios: Floats = np.interp(likeness, LIKENESSES, self.log_ratios)
        return log_ratios

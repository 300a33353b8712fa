"""Learning how alike strangers get, and how alike one person's sightings are, from a mixture of the two."""

import numpy as np
from msgspec import Struct, field
from scipy.special import expit, ndtr

from reid.arrays import Floats
from reid.model.calibration import LIKENESS_STEP, LIKENESSES, Calibration

HALF_LIFE = 1000  # In sightings.
# Strangers' likeness above zero has a Lomax tail. Its scale is learned; true matches hide what lies far out.
TAIL_SHAPE, TAIL_END = 0.1, 2.5
# What is believed before the site has shown anything, and how many pairs that counts for.
FIRST_TAIL_SHARE, FIRST_TAIL_MEAN, TAIL_TRUST = 0.03, 0.5, 20.0
FIRST_MATCH, FIRST_MATCH_SPREAD, MATCH_TRUST = 1.5, 1.2, 10.0
# A mixture with no true matches in it would otherwise pass off the likest strangers as matches.
LEAST_MATCH, LEAST_MATCH_SPREAD = 1.0, 0.8
LEAST_SLOPE = 1.0
ODD_MATCHES = 0.003  # The share that look like strangers.
_EDGES = LIKENESSES[:-1] + LIKENESS_STEP / 2


class Mixture(Struct):
    """Histograms over LIKENESSES that fade."""

    strangers: np.ndarray = field(default_factory=lambda: np.zeros(len(LIKENESSES)))
    matches: np.ndarray = field(default_factory=lambda: np.zeros(len(LIKENESSES)))

    def add(self, sightings: int, likeness: Floats, as_strangers: Floats, as_matches: Floats) -> None:
        kept = 0.5 ** (sightings / HALF_LIFE)
        bins = np.clip((likeness - LIKENESSES[0]) / LIKENESS_STEP + 0.5, 0, len(LIKENESSES) - 1).astype(np.intp)
        self.strangers = kept * self.strangers + np.bincount(bins, as_strangers, len(LIKENESSES))
        self.matches = kept * self.matches + np.bincount(bins, as_matches, len(LIKENESSES))

    def calibration(self, usual_crowd: tuple[float, float]) -> Calibration:
        weight = self.matches.sum() + MATCH_TRUST
        mean = max((self.matches @ LIKENESSES + MATCH_TRUST * FIRST_MATCH) / weight, LEAST_MATCH)
        variance = (self.matches @ (LIKENESSES - mean) ** 2 + MATCH_TRUST * FIRST_MATCH_SPREAD**2) / weight
        spread = max(np.sqrt(variance), LEAST_MATCH_SPREAD)
        matches = (1 - ODD_MATCHES) * _shares(ndtr((_EDGES - mean) / spread))
        log_ratios = np.log(matches / self._stranger_shares() + ODD_MATCHES)
        # More alike is always better: level out what is not, from a likeness of zero outward.
        ramp, zero = LEAST_SLOPE * LIKENESSES, int(LIKENESSES.searchsorted(0))
        log_ratios -= ramp
        log_ratios[[0, -1]] = log_ratios[[1, -2]]
        log_ratios[zero:] = np.maximum.accumulate(log_ratios[zero:])
        log_ratios[zero::-1] = np.minimum.accumulate(log_ratios[zero::-1])
        return Calibration(log_ratios + ramp, float(mean), usual_crowd)

    def _stranger_shares(self) -> Floats:
        first = int(LIKENESSES.searchsorted(LIKENESS_STEP / 2))
        start, tail = _EDGES[first - 1], np.where(LIKENESSES <= TAIL_END, self.strangers, 0)[first:]
        weight = tail.sum() + TAIL_TRUST
        share = weight / (self.strangers.sum() + TAIL_TRUST / FIRST_TAIL_SHARE)
        scale = (1 - TAIL_SHAPE) * (tail @ (LIKENESSES[first:] - start) + TAIL_TRUST * FIRST_TAIL_MEAN) / weight
        beyond = (1 + TAIL_SHAPE * (_EDGES[first:] - start) / scale) ** (-1 / TAIL_SHAPE)
        body = self.strangers[:first] + TAIL_TRUST / FIRST_TAIL_SHARE * _FIRST_BODY[:first]
        return np.concatenate([(1 - share) * body / body.sum(), share * _shares(1 - beyond)])


def _shares(cumulative: Floats) -> Floats:
    shares: Floats = np.maximum(np.diff(cumulative, prepend=0, append=1), 1e-12)
    return shares


# By the definition of likeness, a quarter of strangers are above -1, and one in forty above 0.
_FIRST_BODY = _shares(expit(2.6 * _EDGES + 3.7))

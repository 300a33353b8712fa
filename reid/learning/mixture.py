"""Learning how alike strangers get, and how alike one person's sightings are, from a mixture of the two.

Only pairs above TELLING say anything about matches. Below it strangers outnumber them so far that a slight change in
the light would pass for a crowd of poor matches.
"""

import numpy as np
from msgspec import Struct, field
from scipy.special import expit, ndtr

from reid.arrays import Flags, Floats, Integers
from reid.model.calibration import LIKENESS_STEP, LIKENESSES, Calibration

HALF_LIFE = 1000  # In sightings.
TELLING = LIKENESS_STEP / 2
# Above that, strangers' likeness has a Lomax tail. Its scale is learned, but not from far out, where matches hide.
TAIL_SHAPE, TAIL_END = 0.1, 2.5
# What is believed before the site has shown anything, and how firmly.
FIRST_TAIL_SHARE, FIRST_TAIL_MEAN, TAIL_TRUST = 0.025, 0.33, 20.0
FIRST_MATCH, FIRST_MATCH_DOUBT = 0.9, 0.4
FIRST_SAME_CAMERA, CAMERA_TRUST, LIKEST = 0.6, 50.0, 0.001
LEAST_SAME_CAMERA = 0.4  # Where many return, the likest pairs are matches, and hide what a shared view adds.
LEAST_SLOPE = 1.0
ODD_MATCHES = 0.003  # The share that look like strangers.

_EDGES = LIKENESSES[:-1] + LIKENESS_STEP / 2
_TAIL = int(LIKENESSES.searchsorted(TELLING))


def _bins(likeness: Floats) -> Integers:
    return np.asarray(np.clip((likeness - LIKENESSES[0]) / LIKENESS_STEP + 0.5, 0, len(LIKENESSES) - 1), np.intp)


def _shares(cumulative: Floats) -> Floats:
    shares: Floats = np.maximum(np.diff(cumulative, prepend=0, append=1), 1e-12)
    return shares


# Matches are normal about one of these means. The better a network is, the more its matches vary.
_MEANS = np.arange(0.3, 6, 0.05)[:, None]
_MATCHES = _shares(ndtr((_EDGES - _MEANS) / (0.5 + np.minimum(0.5 * _MEANS, 0.25 + 0.25 * _MEANS))))
_TELLING_SHARES = _MATCHES[:, _TAIL:].sum(axis=1)
# By the definition of likeness, a quarter of strangers are above -1, and one in forty above 0.
_FIRST_BODY = _shares(expit(2.6 * _EDGES + 3.7))[:_TAIL]


class Mixture(Struct):
    """Histograms over LIKENESSES that fade."""

    strangers: np.ndarray = field(default_factory=lambda: np.zeros(len(LIKENESSES)))
    matches: np.ndarray = field(default_factory=lambda: np.zeros(len(LIKENESSES)))
    # Pairs at two cameras and at one, before the allowance for that.
    by_cameras: np.ndarray = field(default_factory=lambda: np.zeros((2, len(LIKENESSES))))
    same_camera: float = FIRST_SAME_CAMERA

    def add(self, sightings: int, likeness: Floats, as_strangers: Floats, as_matches: Floats) -> None:
        kept, bins = 0.5 ** (sightings / HALF_LIFE), _bins(likeness)
        self.strangers = kept * self.strangers + np.bincount(bins, as_strangers, len(LIKENESSES))
        self.matches = kept * self.matches + np.bincount(bins, as_matches, len(LIKENESSES))

    def level_cameras(self, sightings: int, likeness: Floats, one_camera: Flags) -> None:
        """Find the allowance that makes the likest pairs at one camera no more alike than those at two."""
        counts = np.bincount(_bins(likeness) + len(LIKENESSES) * one_camera, minlength=self.by_cameras.size)
        self.by_cameras = 0.5 ** (sightings / HALF_LIFE) * self.by_cameras + counts.reshape(2, -1)
        totals = self.by_cameras.cumsum(axis=1)
        if pairs := totals[:, -1].min():
            likest = 1 - min(max(LIKEST, 5 / pairs), 0.5)
            two, one = (np.interp(likest * total[-1], total, LIKENESSES) for total in totals)
            self.same_camera = float(
                np.average([max(one - two, LEAST_SAME_CAMERA), FIRST_SAME_CAMERA], weights=[pairs, CAMERA_TRUST])
            )

    def telling_share(self) -> float:
        """Of matches."""
        return float(_TELLING_SHARES[self._likeliest_mean()])

    def calibration(self, usual_crowd: tuple[float, float]) -> Calibration:
        mean = self._likeliest_mean()
        log_ratios = np.log((1 - ODD_MATCHES) * _MATCHES[mean] / self._stranger_shares() + ODD_MATCHES)
        # More alike is always better: level out what is not, from a likeness of zero outward.
        ramp, zero = LEAST_SLOPE * LIKENESSES, _TAIL - 1
        log_ratios -= ramp
        log_ratios[[0, -1]] = log_ratios[[1, -2]]
        log_ratios[zero:] = np.maximum.accumulate(log_ratios[zero:])
        log_ratios[zero::-1] = np.minimum.accumulate(log_ratios[zero::-1])
        return Calibration(log_ratios + ramp, float(_MEANS[mean, 0]), usual_crowd, self.same_camera)

    def _likeliest_mean(self) -> int:
        fit = np.log(_MATCHES[:, _TAIL:] / _TELLING_SHARES[:, None]) @ self.matches[_TAIL:]
        return int(np.argmax(fit - ((_MEANS[:, 0] - FIRST_MATCH) / FIRST_MATCH_DOUBT) ** 2 / 2))

    def _stranger_shares(self) -> Floats:
        tail, first_pairs = np.where(LIKENESSES <= TAIL_END, self.strangers, 0)[_TAIL:], TAIL_TRUST / FIRST_TAIL_SHARE
        weight = tail.sum() + TAIL_TRUST
        share = weight / (self.strangers.sum() + first_pairs)
        scale = (1 - TAIL_SHAPE) * (tail @ (LIKENESSES[_TAIL:] - TELLING) + TAIL_TRUST * FIRST_TAIL_MEAN) / weight
        beyond = (1 + TAIL_SHAPE * (_EDGES[_TAIL:] - TELLING) / scale) ** (-1 / TAIL_SHAPE)
        body = self.strangers[:_TAIL] + first_pairs * _FIRST_BODY
        return np.concatenate([(1 - share) * body / body.sum(), share * _shares(1 - beyond)])

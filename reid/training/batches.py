"""Batches of a few people with a few crops each, every crop changed a little."""

import cv2
import numpy as np
from numpy.random import Generator

from reid.arrays import Integers, Picture

PEOPLE, CROPS = 16, 4
_ERASED_SHARE = 0.4


class Sampler:
    def __init__(self, people: Integers, cameras: np.ndarray) -> None:
        order = np.argsort(people, kind="stable")
        self._rows = np.split(order, np.flatnonzero(np.diff(people[order])) + 1)
        self._chances = [_by_camera(cameras[rows]) for rows in self._rows]
        shares = np.sqrt([len(rows) for rows in self._rows])
        self._shares = shares / shares.sum()

    def draw(self, rng: Generator) -> Integers:
        chosen = rng.choice(len(self._rows), min(PEOPLE, len(self._rows)), replace=False, p=self._shares)
        picks = (
            rng.choice(self._rows[at], CROPS, replace=len(self._rows[at]) < CROPS, p=self._chances[at]) for at in chosen
        )
        return np.concatenate(list(picks))


def _by_camera(cameras: np.ndarray) -> np.ndarray:
    """Each of a person's cameras is as likely as the next: pairs across cameras teach the most."""
    _, index, counts = np.unique(cameras, return_inverse=True, return_counts=True)
    return np.asarray(1 / counts[index] / len(counts))


def varied(picture: Picture, size: tuple[int, int], rng: Generator) -> Picture:
    """At this height and width: perhaps mirrored, framed and lit a little differently, and perhaps partly hidden."""
    source, target = np.array(picture.shape[1::-1]), np.array(size[::-1])
    zoom = target / source * np.exp(rng.uniform(-0.1, 0.1) + rng.uniform(-0.05, 0.05, 2)) * (rng.choice((-1, 1)), 1)
    shift = (target - 1) / 2 - zoom * (source - 1) / 2 + rng.uniform(-1, 1, 2) * (0.08, 0.05) * target
    framed = cv2.warpAffine(picture, np.column_stack([np.diag(zoom), shift]), size[::-1], borderMode=cv2.BORDER_REFLECT)
    lit = np.asarray(cv2.convertScaleAbs(framed, alpha=rng.uniform(0.87, 1.13)), np.uint8)
    if rng.random() < _ERASED_SHARE:
        width, height = (rng.uniform((0.25, 0.1), (0.9, 0.45)) * target).astype(int)
        left, top = rng.integers(target - (width, height) + 1)
        lit[top : top + height, left : left + width] = rng.integers(70, 170)
    return lit

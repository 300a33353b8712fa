"""Drawn pedestrians, which stand in for real ones wherever a network is fitted, calibrated or tested."""

import cv2
import numpy as np
from numpy.random import Generator

from reid.arrays import Picture
from reid.embedding.inputs import resized
from reid.simulation.crops import varied_crops


def drawings(count: int, size: tuple[int, int]) -> Picture:
    """Always the same different people (count, height, width, RGB)."""
    rng = np.random.default_rng(0)
    return np.stack([resized(_roughened(crop, rng), size) for crop in varied_crops(count)])


def _roughened(crop: Picture, rng: Generator) -> Picture:
    """With blotches of shade at several scales, and JPEG's artefacts: drawings are smoother than photographs."""
    noises = (rng.normal(0, rng.uniform(0, 0.13), (2 * cells, cells)) for cells in (4, 8, 16, 32))
    shade = sum(cv2.resize(noise, crop.shape[1::-1], interpolation=cv2.INTER_CUBIC) for noise in noises)
    shaded = (crop * np.exp(shade)[..., None]).clip(0, 255).astype(np.uint8)
    _, jpeg = cv2.imencode(".jpg", shaded, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))))
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)

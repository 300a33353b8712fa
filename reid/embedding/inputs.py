"""Pictures as networks take them."""

from typing import NamedTuple

import cv2
import numpy as np

from reid.arrays import Picture
from reid.settings import Channels, Scaling

Triple = tuple[float, float, float]
# What is subtracted from red, green and blue between 0 and 255, and what they are then divided by.
SCALINGS: dict[Scaling, tuple[Triple, Triple]] = {
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "unit": ((0.0, 0.0, 0.0), (255.0, 255.0, 255.0)),
    "signed": ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    "none": ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
}


class Input(NamedTuple):
    size: tuple[int, int]  # Height and width.
    channels: Channels = "rgb"
    scaling: Scaling = "imagenet"

    def __str__(self) -> str:
        return f"{self.size[0]}×{self.size[1]}, {self.channels}, scaling {self.scaling}"


def resized(picture: Picture, size: tuple[int, int]) -> Picture:
    """A picture of any size at this height and width."""
    # Averaging keeps a large crop's fine patterns from aliasing, but is slow and would enlarge a small one into blocks.
    method = cv2.INTER_AREA if picture.shape[0] > 1.5 * size[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size[::-1], interpolation=method), np.uint8)

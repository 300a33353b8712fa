"""Pictures as networks take them."""

import cv2
import numpy as np

from reid.arrays import Picture

# For values from 0 to 255.
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def resized(picture: Picture, size: tuple[int, int]) -> Picture:
    """A picture of any size at this height and width."""
    # Averaging keeps a large crop's fine patterns from aliasing, but is slow and would enlarge a small one into blocks.
    method = cv2.INTER_AREA if picture.shape[0] > 1.5 * size[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size[::-1], interpolation=method), np.uint8)

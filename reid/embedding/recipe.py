"""What defines the embedding space: the input, where the network is read, and the reduction."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from reid.arrays import Picture
from reid.embedding import weights


class Tap(NamedTuple):
    """One place at which ResNet-50's activations are pooled."""

    node: str  # torchvision's name for it
    stripes: int
    kept: int  # numbers for each stripe after the reduction


VERSION = 1  # Raise it when a change to the code, not to the constants below, moves the vectors.
INPUT_HEIGHT, INPUT_WIDTH = 128, 64
TAPS = (Tap("layer1", 8, 64), Tap("layer2", 8, 112), Tap("layer3", 4, 160))
COLUMN_SIGMA = 0.25  # as a share of the width
WIDTH = sum(tap.stripes * tap.kept for tap in TAPS)
REDUCTION = Path(__file__).with_name("reduction.safetensors")


def fingerprint() -> str:
    """The name of the space. Vectors and sums may only meet when theirs are equal."""
    recipe = (VERSION, weights.SHA256, INPUT_HEIGHT, INPUT_WIDTH, TAPS, COLUMN_SIGMA)
    return "resnet50-" + hashlib.sha256(repr(recipe).encode() + REDUCTION.read_bytes()).hexdigest()[:16]


def as_input(picture: Picture) -> Picture:
    """A picture of any size as the network's batch of one."""
    # Averaging keeps a large crop's fine patterns from aliasing, but would enlarge a small one into blocks.
    method = cv2.INTER_AREA if picture.shape[0] > INPUT_HEIGHT else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (INPUT_WIDTH, INPUT_HEIGHT), interpolation=method), np.uint8)[None]

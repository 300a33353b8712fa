"""What defines the built-in embedding spaces: the input, where the network is read, and the reduction."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from reid.embedding import weights

VERSION = 2  # Raise it when a change to the code, not to the recipes below, moves the vectors.
COLOURS = "colours"


class Tap(NamedTuple):
    """One map of features that is pooled into overlapping horizontal stripes."""

    node: str  # torchvision's name for a block of ResNet-50, or COLOURS
    stripes: int
    kept: int  # Numbers for each stripe after the reduction.
    column_sigma: float = 0.25  # Columns are weighted by a Gaussian about the centre; a share of the width.
    power: float = 0.75
    weight: float = 1.0


class Recipe(NamedTuple):
    name: str
    size: tuple[int, int]  # Height and width.
    taps: tuple[Tap, ...]

    @property
    def reduction(self) -> Path:
        return Path(__file__).with_name(f"{self.name}.safetensors")

    def fingerprint(self) -> str:
        """The name of the space. Vectors and sums may only meet when theirs are equal."""
        definition = json.dumps([VERSION, weights.SHA256, self.size, self.taps]).encode()
        return f"{self.name}-{hashlib.sha256(definition + self.reduction.read_bytes()).hexdigest()[:16]}"


def _colours(kept: int) -> Tap:
    return Tap(COLOURS, 6, kept, column_sigma=0.2, power=0.35, weight=0.25)


# Later blocks tell kinds of object apart rather than clothes: they cost time and add nothing.
DEFAULT = Recipe("resnet50", (128, 64), (Tap("layer2.3", 6, 128), Tap("layer3.1", 4, 236), _colours(56)))
FAST = Recipe("fast", (80, 40), (Tap("layer2.3", 6, 96), _colours(32)))
RECIPES = {recipe.name: recipe for recipe in (DEFAULT, FAST)}

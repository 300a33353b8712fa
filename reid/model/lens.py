"""The distance between two looks, whichever cameras they come from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from reid.arrays import Floats
from reid.metric.scorer import Scorer


class CameraMeans(Struct):
    """What each camera adds to everybody: its light, its angle, its background."""

    site: np.ndarray
    cameras: dict[str, np.ndarray]

    def centre(self, looks: Floats, cameras: Sequence[str]) -> Floats:
        centred: Floats = looks - np.array([self.cameras.get(camera, self.site) for camera in cameras], np.float32)
        return centred


class Lens(Struct, dict=True):
    """The costly part of a model. Several models in a row share one."""

    version: int  # Of the first model that had it.
    means: CameraMeans
    scorer_arrays: dict[str, np.ndarray]

    @cached_property
    def scorer(self) -> Scorer:
        arrays: dict[str, Any] = self.scorer_arrays
        return Scorer.from_arrays(arrays)

    def prepare(self, looks: Floats, cameras: Sequence[str]) -> Floats:
        return self.scorer.prepare(self.means.centre(looks, cameras))

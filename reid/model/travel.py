"""The odds, before looking, that two sightings are one person, given their cameras and the time between them."""

import zlib
from typing import Any

import numpy as np
from msgspec import Struct

from reid.arrays import Floats, Integers

# Gap 0 holds sightings that overlap in time. The rest are 3 s wide at first, and widen to an eighth of the gap.
GAP_EDGES = 25 * np.expm1(0.12 * np.arange(56))
GAPS = len(GAP_EDGES) + 1
ELSEWHERE = 0  # The first row of the odds.


def camera_code(camera: str) -> int:
    return zlib.crc32(camera.encode()) >> 1


def route_code(origin: Any, destination: Any) -> Integers:
    code: Integers = origin << 31 | destination
    return code


def route_ends(code: Integers) -> tuple[Integers, Integers]:
    return code >> 31, code & (2**31 - 1)


def gap_index(seconds: Floats) -> Integers:
    gap: Integers = GAP_EDGES.searchsorted(seconds)
    return gap


class Travel(Struct):
    routes: np.ndarray  # Sorted codes of the camera pairs that people are known to take, then a sentinel.
    odds: np.ndarray  # By gap: a row for unknown routes to another camera, one for the same camera, one for each route.
    caution: float = 1.0  # For links, a factor on all the odds. It is small at a site where hardly anybody returns.

    def look_up(self, origin: Integers, destination: Integers, gap: Integers) -> Floats:
        code = route_code(origin, destination)
        place = self.routes.searchsorted(code)
        odds: Floats = self.odds[np.where(self.routes[place] == code, place + 2, origin == destination), gap]
        return odds

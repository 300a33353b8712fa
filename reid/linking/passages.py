"""Where and when sightings were, in relation to each other."""

from typing import NamedTuple

import numpy as np

from reid.arrays import Flags, Floats, Integers

ONE_PASS_S = 10.0
WHEREABOUTS = ("camera", "path", "start", "stop", "reach")
Whereabouts = dict[str, np.ndarray]  # Those columns of the gallery, for some rows.


class Passages(NamedTuple):
    """How one person would have gone between each of some rows and each of some others."""

    later: Flags  # Whether ours began after the other.
    origin: Integers  # The camera of the earlier of each pair.
    destination: Integers
    seconds: Floats  # From the end of the earlier to the start of the later.
    one_camera: Flags
    one_pass: Flags  # If they are one person, they are pieces of a broken track.
    together: Flags  # Before one camera at one time, and so two people.


def between(a: Whereabouts, b: Whereabouts) -> Passages:
    """`a` holds column vectors, and `b` rows."""
    later, one_camera = a["start"] >= b["start"], a["camera"] == b["camera"]
    seconds = np.maximum(a["start"] - b["stop"], b["start"] - a["stop"])
    one_pass = one_camera & (seconds <= ONE_PASS_S)
    # Nobody is before one camera twice at once, so a gap of nothing is free to mean one path, with odds of its own.
    seconds[one_pass & (a["path"] == b["path"])] = 0
    return Passages(
        later,
        np.where(later, b["camera"], a["camera"]),
        np.where(later, a["camera"], b["camera"]),
        seconds,
        one_camera,
        one_pass,
        one_camera & _at_once(a, b),
    )


def together_pairs(rows: Whereabouts) -> tuple[Integers, Integers]:
    column = {name: each[:, None] for name, each in rows.items()}
    a, b = np.nonzero(np.triu((column["camera"] == rows["camera"]) & _at_once(column, rows), 1))
    return a, b


def _at_once(a: Whereabouts, b: Whereabouts) -> Flags:
    at_once: Flags = (a["start"] <= b["reach"]) & (b["start"] <= a["reach"])
    return at_once

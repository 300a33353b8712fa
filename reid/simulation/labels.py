"""The labels that an operator would give on a stream whose truth is known."""

import math
import random
from collections.abc import Sequence

import numpy as np

from reid.arrays import Integers
from reid.errors import ReidError
from reid.evaluation.streams import Known, Message, times_of, tracks
from reid.simulation.stream import START
from reid.times import write_time

DELAY_S = 90


def operator_labels(
    stream: Sequence[Known],
    count: int,
    *,
    wrong: float = 0,
    within_s: float = 300,
    before: float = math.inf,
    seed: int = 0,
) -> list[Message]:
    """Labels on pairs of tracks at different cameras, half of them one person, in order of time.

    The tracks of a pair start `within_s` of each other and end `before` that Unix time. A label comes DELAY_S after
    its pair ends, and the share `wrong` of them say the opposite of the truth. Track numbers must be clean.
    """
    times, rng = times_of(stream), random.Random(seed)
    found = [run for run in tracks(stream, times) if stream[run[0]][1] is not None and times[run[-1]] < before]
    firsts = [stream[run[0]][0] for run in found]
    people = np.array([stream[run[0]][1] for run in found])
    _, cameras = np.unique([first["camera"] for first in firsts], return_inverse=True)
    starts = np.array([round(times[run[0]] - START, 3) for run in found])
    stops = np.searchsorted(starts, starts + within_s, side="right")

    def partners(a: int, same: bool) -> Integers:
        later = slice(a + 1, stops[a])
        near = (cameras[later] != cameras[a]) & (starts[later] - starts[a] < within_s)
        return a + 1 + np.flatnonzero(near & ((people[later] == people[a]) == same))

    pairs = []
    for same, wanted in ((True, count // 2), (False, count - count // 2)):
        # A busy site has too many pairs to list, so they are numbered and drawn by number.
        offsets = np.cumsum([0, *(partners(a, same).size for a in range(len(found)))])
        if offsets[-1] < wanted:
            kind = "matching" if same else "differing"
            raise ReidError(f"{count} labels need {wanted} {kind} pairs, and the stream has {offsets[-1]}")
        for number in rng.sample(range(offsets[-1]), wanted):
            a = int(np.searchsorted(offsets, number, side="right")) - 1
            b = partners(a, same)[number - offsets[a]]
            pairs.append((max(times[found[a][-1]], times[found[b][-1]]), firsts[a], firsts[b], same))

    mistakes = set(rng.sample(range(count), round(wrong * count)))
    return [
        {"time": write_time(end + DELAY_S), "a": _side(a), "b": _side(b), "same": same != (index in mistakes)}
        for index, (end, a, b, same) in enumerate(sorted(pairs, key=lambda pair: pair[0]))
    ]


def _side(detection: Message) -> Message:
    return {field: detection[field] for field in ("camera", "track", "time")}

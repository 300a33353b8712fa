"""Streams whose truth is known: each detection, as a sender would write it, beside who it shows."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from reid.intake.checks import track_name
from reid.messages import DEFAULT_SITE
from reid.times import read_time

Message = dict[str, Any]
Known = tuple[Message, int | None]  # The person is None where there is nobody: a poster, or a false detection.

TRACK_GAP_S = 10


def times_of(stream: Iterable[Known]) -> list[float]:
    return [read_time(detection["time"], None) for detection, _ in stream]


def camera_of(message: Message) -> tuple[str, str]:
    return message.get("site") or DEFAULT_SITE, message["camera"]


def track_of(message: Message) -> str | None:
    return track_name(message.get("track"))


def runs(keys: Iterable[Hashable | None], times: Sequence[float]) -> list[list[int]]:
    """The lines that share a key, split at long gaps, in order of time. Lines with no key are left out."""
    lines = defaultdict(list)
    for line, key in enumerate(keys):
        if key is not None:
            lines[key].append(line)
    found: list[list[int]] = []
    for group in lines.values():
        last = float("-inf")
        for line in sorted(group, key=times.__getitem__):
            if round(times[line] - last, 3) > TRACK_GAP_S:
                found.append([])
            found[-1].append(line)
            last = times[line]
    return sorted(found, key=lambda run: (times[run[0]], run[0]))


def tracks(stream: Sequence[Known], times: Sequence[float]) -> list[list[int]]:
    """The lines of each track. A number that comes back after a long gap is another track."""
    keys = (None if track_of(each) is None else (camera_of(each), track_of(each)) for each, _ in stream)
    return runs(keys, times)

"""Which published sighting each detection belongs to, worked out without the truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment

from reid.arrays import Floats
from reid.errors import UnusableError
from reid.evaluation.streams import Message, camera_of, track_of
from reid.intake.checks import check_detection
from reid.times import read_time

# Each outweighs what follows it, and both outweigh any distance in pixels.
_NAMED, _AT_AN_END = 1e9, 1e6


@dataclass
class _Span:
    sighting: str
    crops: Sequence[str]
    first: float
    last: float
    last_box: Floats | None
    box: Floats | None  # Where the sighting has been followed to, and when.
    time: float

    def misfit(self, detection: Message, name: str | None, time: float) -> float:
        cost = -_NAMED * (name in self.crops) - _AT_AN_END * (time in (self.first, self.last))
        if self.box is None or self.last_box is None or detection.get("box") is None:
            return cost
        progress = (time - self.time) / (self.last - self.time) if self.last > self.time else 1
        return cost + float(np.abs(self.box + progress * (self.last_box - self.box) - detection["box"]).sum())


def attribute(detections: Sequence[Message], times: Sequence[float], latest: Sequence[Message]) -> dict[int, str]:
    """The sighting of each line that has one, given each sighting's latest link.

    A detection belongs to a sighting with its camera and track number whose first_seen and last_seen hold its time.
    If there are several, a tracked detection goes to the one that began last. Untracked detections of one frame are
    dealt out one to a sighting: first to those whose `crops` name them, then to those that begin or end at that
    frame, and by nearness to where each should be on its way from its `first_box` to its `box`. A wrong guess here
    counts against the links, so an untracked stream's score errs on the low side.
    """
    spans, lines = defaultdict(list), defaultdict(list)
    for link in latest:
        first, last = read_time(link["first_seen"], None), read_time(link["last_seen"], None)
        boxes = _box(link, "box"), _box(link, "first_box")
        span = _Span(link["sighting"], link.get("crops", ()), first, last, *boxes, first)
        spans[camera_of(link), track_of(link)].append(span)
    for line in sorted(range(len(detections)), key=times.__getitem__):
        lines[camera_of(detections[line]), track_of(detections[line])].append(line)

    owners: dict[int, str] = {}
    for (camera, track), group in lines.items():
        for time, frame, present in _frames(group, times, spans[camera, track]):
            if track is not None:
                owners |= dict.fromkeys(frame, present[-1].sighting)
                continue
            named = [(detections[line], _name(detections[line])) for line in frame]
            costs = [[span.misfit(detection, name, time) for span in present] for detection, name in named]
            for row, column in zip(*linear_sum_assignment(costs), strict=True):
                span = present[column]
                owners[frame[row]] = span.sighting
                span.box, span.time = _box(detections[frame[row]], "box"), time
    return owners


def _frames(
    lines: list[int], times: Sequence[float], spans: list[_Span]
) -> Iterator[tuple[float, list[int], list[_Span]]]:
    """Each frame that some span holds: its time, its lines, and those spans in the order that they began."""
    coming = sorted(spans, key=lambda span: span.first)[::-1]
    present: list[_Span] = []
    for time, frame in groupby(lines, times.__getitem__):
        while coming and coming[-1].first <= time:
            present.append(coming.pop())
        if present := [span for span in present if span.last >= time]:
            yield time, list(frame), present


def _name(detection: Message) -> str | None:
    """The id by which a link would list this detection among its `crops`."""
    try:
        return check_detection(msgspec.json.encode(detection), None).digest.hex()
    except UnusableError:
        return None


def _box(message: Message, field: str) -> Floats | None:
    return None if message.get(field) is None else np.array(message[field], float)

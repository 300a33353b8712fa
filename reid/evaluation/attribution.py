"""Which published sighting each detection belongs to, worked out without the truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.optimize import linear_sum_assignment

from reid.arrays import Floats
from reid.evaluation.streams import Message, camera_of, track_of
from reid.times import read_time

_AT_AN_END = 1e6  # Outweighs any distance in pixels.


@dataclass
class _Span:
    sighting: str
    first: float
    last: float
    last_box: Floats | None
    box: Floats | None  # Where the sighting has been followed to, and when.
    time: float

    def misfit(self, detection: Message, time: float) -> float:
        cost = -_AT_AN_END * (time in (self.first, self.last))
        if self.box is None or self.last_box is None or detection.get("box") is None:
            return cost
        progress = (time - self.time) / (self.last - self.time) if self.last > self.time else 1
        return cost + float(np.abs(self.box + progress * (self.last_box - self.box) - detection["box"]).sum())


def attribute(detections: Sequence[Message], times: Sequence[float], latest: Sequence[Message]) -> dict[int, str]:
    """The sighting of each line that has one, given each sighting's latest link.

    A detection belongs to a sighting with its camera and track number whose first_seen and last_seen hold its time.
    If there are several, a tracked detection goes to the one that began last. Untracked detections of one frame are
    dealt out one to a sighting: first to those that begin or end at that frame, and by nearness to where each sighting
    should be on its way from its `first_box` to its `box`. With no boxes, people who share a frame are dealt out
    blindly, which lowers the score.
    """
    spans, lines = defaultdict(list), defaultdict(list)
    for link in latest:
        first, last = read_time(link["first_seen"], None), read_time(link["last_seen"], None)
        span = _Span(link["sighting"], first, last, _box(link, "box"), _box(link, "first_box"), first)
        spans[camera_of(link), track_of(link)].append(span)
    for line in sorted(range(len(detections)), key=times.__getitem__):
        lines[camera_of(detections[line]), track_of(detections[line])].append(line)

    owners = {}
    for (camera, track), group in lines.items():
        for time, frame, present in _frames(group, times, spans[camera, track]):
            if track is not None:
                owners |= dict.fromkeys(frame, present[-1].sighting)
                continue
            costs = [[span.misfit(detections[line], time) for span in present] for line in frame]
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


def _box(message: Message, field: str) -> Floats | None:
    return None if message.get(field) is None else np.array(message[field], float)

"""The detections of a simulated site, in order of time."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count

import numpy as np

from reid.evaluation.streams import Known
from reid.simulation.appearance import Crops, Vectors
from reid.simulation.site import Site, Visit, journeys
from reid.times import write_time

START = datetime(2027, 1, 4, 9, tzinfo=UTC).timestamp()


def simulate(site: Site) -> Iterator[Known]:
    """Each detection beside who it shows. Only the people now on the site are held in memory."""
    looks = Vectors(site, site.embedding_width) if site.embedding_width else Crops(site)
    due: list[tuple[float, int, Iterator[float], Iterator[Known]]] = []
    order = count()
    numbers: Counter[int] = Counter()

    def until(limit: float) -> Iterator[Known]:
        while due and due[0][0] < limit:
            _, place, times, track = heapq.heappop(due)
            yield next(track)
            if (time := next(times, None)) is not None:
                heapq.heappush(due, (time, place, times, track))

    for journey in journeys(site):
        yield from until(journey[0].start)
        for visit in journey:
            if times := _frame_times(site, visit):
                heapq.heappush(
                    due, (times[0], next(order), iter(times[1:]), _track(site, looks, visit, times, numbers))
                )
    yield from until(math.inf)


def _frame_times(site: Site, visit: Visit) -> list[float]:
    """The camera's frames during a visit: at least one, unless the camera is off."""
    first = math.ceil(visit.start * site.fps)
    frames = range(first, max(first, math.floor(visit.end * site.fps)) + 1)
    switched_on = site.late_camera_s if visit.camera == site.cameras - 1 else 0
    return [frame / site.fps for frame in frames if switched_on <= frame / site.fps < site.duration_s]


def _track(
    site: Site, looks: Crops | Vectors, visit: Visit, times: list[float], numbers: Counter[int]
) -> Iterator[Known]:
    """A straight walk across a 1920 × 1080 frame. It takes its camera's next number when it is first asked for."""
    numbers[visit.camera] += 1
    name = {"camera": f"c{visit.camera + 1}", "track": str(numbers[visit.camera])}
    rng = site.random("visit", visit.figure, round(visit.start * 1000))
    placing = site.random("spot", visit.figure) if visit.still else rng
    entry, goal = placing.uniform((100, 450), (1820, 1050), (2, 2))
    step = np.zeros(2) if visit.still else goal - entry
    heading = math.atan2(step[0], 3 * step[1])  # Depth is foreshortened.
    step *= min(1, (visit.end - visit.start) / 6)  # Nobody crosses the whole view in a moment.
    for time, fields in zip(times, looks.frames(rng, visit, times, heading), strict=True):
        x, feet = (entry + step * min(1, (time - visit.start) / (visit.end - visit.start))).tolist()
        height = 0.35 * feet
        edges = rng.normal((x - height / 5, feet - height, x + height / 5, feet), 0.5 if visit.still else 2)
        detection = name | {
            "time": write_time(START + time),
            "box": [round(edge) for edge in edges.tolist()],
            "score": round(rng.uniform(0.7, 0.99), 2),
            **fields,
        }
        if time == times[-1]:
            detection["end"] = True
        yield detection, None if visit.still else visit.figure

"""When each of an embedder's records arrived, and up to when a partition has been dealt with."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from reid.events import Observation
from reid_services.kafka.inbox import Queue

# `reid send` adds the microseconds that a Kafka timestamp lacks, so that a file keeps its exact order.
MICROSECONDS_HEADER = "reid-microseconds"
# A timestamp further ahead than this says nothing of when its record came.
WILD_S = 60
# A stream is hurried while most of its cameras have gained this much on a clock that runs at this speed.
# The speed is above life's, so that cameras that have emptied their buffers soon count as live again.
HURRIED_S, HURRIED_SPEED = 10, 1.5
RECENT_S = 60
# Among live cameras, so much disorder does no harm.
LEEWAY_S = 0.5


class Probe(NamedTuple):
    """At this time, the partition ended here."""

    time: float
    end: int


class Waiting(NamedTuple):
    arrival: float
    stamp: float
    lane: "Lane"
    record: Any


class Lane:
    """`mark` never goes back, and nothing that is taken later has an earlier arrival."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.name = queue.name
        self.mark = 0.0
        self._probe = Probe(0, 0)

    def waiting(self, now: float) -> Iterator[Waiting]:
        arrival = self.mark
        for record in self.queue.records:
            stamp = _stamp(record)
            if stamp < now + WILD_S:
                arrival = max(arrival, min(stamp, now))
            yield Waiting(arrival, stamp, self, record)

    def take(self, head: Waiting) -> None:
        self.queue.pop()
        self.mark = head.arrival

    def advance(self, probe: Probe, slack: float, handled: float = 0.0) -> None:
        """`slack` allows for records that are on their way from their producer.

        A lane that was read to its end a moment ago does not hold up the others' events, which arrived by `handled`.
        """
        position = self.queue.position()
        for passed in (self._probe, probe):
            if passed.end <= position:
                self.mark = max(self.mark, passed.time - slack, min(handled, passed.time + LEEWAY_S))
        # A lane that is never empty still passes an older probe, so one is kept until it has.
        if self._probe.end <= position:
            self._probe = probe
        if head := next(self.waiting(probe.time), None):
            self.mark = head.arrival


class Pace:
    """Tells a recording that is being sent quickly from life. One camera's leaping clock does not sway it."""

    def __init__(self) -> None:
        self._cameras: dict[tuple[str, str], tuple[float, float, float | None]] = {}  # arrival, time, gain

    def see(self, observation: Observation) -> None:
        camera, gain = (observation.site, observation.camera), None
        if last := self._cameras.get(camera):
            gained = (observation.time - last[1]) - HURRIED_SPEED * (observation.arrival - last[0])
            gain = min(max((last[2] or 0) + gained, 0), 2 * HURRIED_S)
        self._cameras[camera] = observation.arrival, observation.time, gain

    def is_hurried(self, now: float) -> bool:
        self._cameras = {camera: last for camera, last in self._cameras.items() if now - last[0] < RECENT_S}
        gains = [gain - max(now - arrival, 0) for arrival, _, gain in self._cameras.values() if gain is not None]
        return 2 * sum(gain > HURRIED_S for gain in gains) > len(gains)


def is_from_camera(record: Any) -> bool:
    """And not from `reid send`, whose timestamps say nothing of when a recording was made."""
    return all(key != MICROSECONDS_HEADER for key, _ in record.headers)


def _stamp(record: Any) -> float:
    fraction = next((value for key, value in record.headers if key == MICROSECONDS_HEADER), None) or b""
    return float(record.timestamp + int.from_bytes(fraction[:2]) % 1000 / 1000) / 1000

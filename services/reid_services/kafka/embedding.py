"""The embedder on Kafka: users' records in, oldest first; parcels of events and progress marks out."""

import heapq
import math
import time
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Literal

from reid.events import Observation, Raw, SiteEvent
from reid.messages import Rejected
from reid.settings import Settings
from reid.stages.embedder import Embedder, Embeds
from reid.store import Store, encode
from reid_services.kafka.clients import Record
from reid_services.kafka.inbox import origin
from reid_services.kafka.lanes import Lane, Pace, Probe, Waiting, is_from_camera
from reid_services.kafka.parcels import MAX_EVENT_BYTES, Entry, write_parcels
from reid_services.kafka.service import Service
from reid_services.kafka.topics import full_name, site_partition
from reid_services.kafka.worker import Worker

BATCH = 256
KINDS: dict[str, Literal["detection", "label", "command"]] = {
    "detections": "detection",
    "labels": "label",
    "commands": "command",
}
# Marks trail the wall clock, for records on their way. In a recording, a moment's delay is minutes of its own time.
SLACK_S, HURRIED_SLACK_S = 0.1, 2.0
# Marks slow down as the stream stays quiet, but not much if other embedders' events are waiting on them.
BUSY_MARK_S, SHARED_MARK_S, IDLE_MARK_S = 0.08, 0.2, 2.0
OVERLOAD_S, THRIFT_STEP, MAX_THRIFT = 5.0, 1.25, 16.0


class EmbedderWorker(Worker):
    stage = "embedder"

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._network = cache(self._load_network)
        self._lanes: dict[int, list[Lane]] = {}
        self._lane_count = sum(self.partition_counts[topic] for topic in self.inputs)
        self._kinds = {full_name(self.settings, topic): kind for topic, kind in KINDS.items()}
        self._pace = Pace()
        self._hurried = False
        self._handled = 0.0  # The latest arrival.
        self._heard_at = time.monotonic()
        self._thrift = 1.0
        self._delay = 0.0
        # Senders of embeddings need no network. One that the user asked for should fail now, not at the first picture.
        if self.settings.weights or self.settings.network != Settings().network or self.settings.device == "cuda":
            self._network()

    def build(self, store: Store) -> Embedder:
        return Embedder(self.settings, store, self._network)

    def share(self, partition: int, topic: str) -> range:
        """Other senders seldom key by camera, and a track must not be split between tasks. They need no network."""
        if topic == "detections" and self.settings.format != "reid":
            return range(0 if partition else self.partition_counts[topic])
        return super().share(partition, topic)

    def adopt(self, fresh: set[int]) -> None:
        self._lanes = {
            partition: [Lane(queue) for queue in task.queues] if partition in fresh else self._lanes[partition]
            for partition, task in self.tasks.items()
        }

    def step(self) -> bool:
        batch = list(islice(self._oldest_first(self._all_lanes()), BATCH))
        if not batch:
            return False
        self._heard_at = time.monotonic()
        for waiting in batch:
            waiting.lane.take(waiting)
        handled = {partition: self._handle(partition, batch) for partition in self.tasks}
        self._handled = max(self._handled, batch[-1].arrival)
        self._hurried = self._pace.is_hurried(batch[-1].arrival)
        for partition, pairs in handled.items():
            self.tasks[partition].outbox.append(([self._pack(*pair) for pair in pairs], batch[0].arrival))
        return len(batch) == BATCH

    def commit_interval(self) -> float:
        longest = IDLE_MARK_S if len(self._all_lanes()) == self._lane_count else SHARED_MARK_S
        return min(max((time.monotonic() - self._heard_at) / 10, BUSY_MARK_S), longest)

    def take_records(self) -> list[Record]:
        lanes, now = self._all_lanes(), time.time()
        ends = self.membership.end_offsets([lane.queue.partition for lane in lanes])
        for lane in lanes:
            probe = Probe(now, ends[lane.queue.partition])
            if self._hurried:
                lane.advance(probe, HURRIED_SLACK_S)
            else:
                lane.advance(probe, SLACK_S, math.nextafter(self._handled, math.inf))
        marks = {lane.name: lane.mark for lane in lanes}

        entries: list[list[Entry]] = [[] for _ in range(self.partition_counts["sightings"])]
        for task in self.tasks.values():
            for output in task.outputs():
                if isinstance(output, tuple):
                    entries[output[0]].append(output[1])
        return [
            Record(full_name(self.settings, "sightings"), parcel, partition=partition)
            for partition, bound in enumerate(entries)
            for parcel in write_parcels(bound, now, self._lane_count, marks)
        ]

    def measure(self) -> float:
        """Overload is a wait that is long and growing. A recording is never thinned, however long it waits."""
        oldest = next(self._oldest_first(self._all_lanes()), None)
        delay = time.time() - oldest.arrival if oldest and oldest.arrival else 0.0
        if self._hurried or delay < OVERLOAD_S / 2:
            self._thrift = max(self._thrift / THRIFT_STEP, 1.0)
        elif delay > max(OVERLOAD_S, self._delay):
            self._thrift = min(self._thrift * THRIFT_STEP, MAX_THRIFT)
        self._delay = delay
        self.service.metrics.thrift.set(self._thrift)
        return delay

    def _handle(self, partition: int, batch: list[Waiting]) -> list[tuple[SiteEvent | Rejected, Waiting]]:
        """The outputs of one task's part of the batch, each with its source."""
        sources = {
            origin(waiting.record.topic, waiting.record.partition, waiting.record.offset): waiting
            for waiting in batch
            if waiting.lane in self._lanes[partition]
        }
        task = self.tasks[partition]
        task.stage.thrift = self._thrift
        outputs = task.handle([self._raw(name, waiting) for name, waiting in sources.items()])
        for output in outputs:
            if isinstance(output, Observation):
                self._pace.see(output)
        return [(output, sources[output.origin]) for output in outputs]

    def _raw(self, name: str, waiting: Waiting) -> Raw:
        record = waiting.record
        sent = waiting.stamp if self.settings.format != "reid" and is_from_camera(record) else 0.0
        return Raw(self._kinds[record.topic], record.value or b"", name, waiting.arrival, sent)

    def _pack(self, output: SiteEvent | Rejected, source: Waiting) -> tuple[int, Entry] | Rejected:
        """An event's entry, with its partition of the sightings."""
        if isinstance(output, Rejected):
            return output
        data = encode(output)
        if len(data) > MAX_EVENT_BYTES:
            return Rejected(output.origin, "size", f"what it says takes over {MAX_EVENT_BYTES // 1024} KiB to pass on")
        camera_time = getattr(output, "time", None) or math.inf
        entry = Entry(source.lane.name, source.arrival, source.stamp, camera_time, self._hurried, data)
        return site_partition(output.site, self.partition_counts["sightings"]), entry

    def _all_lanes(self) -> list[Lane]:
        return [lane for lanes in self._lanes.values() for lane in lanes]

    @staticmethod
    def _oldest_first(lanes: list[Lane]) -> Iterator[Waiting]:
        now = time.time()
        return iter(heapq.merge(*(lane.waiting(now) for lane in lanes), key=lambda waiting: waiting[:2]))

    def _load_network(self) -> Embeds:
        from reid.embedding.network import network_for

        self.service.advance("loading the network")
        return network_for(self.settings)

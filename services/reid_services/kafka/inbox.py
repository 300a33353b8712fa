"""Records that have been fetched and not yet handled, in bounded memory."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import CorruptRecordError, KafkaTimeoutError

from reid.messages import Rejected
from reid_services.kafka.clients import TIMEOUT_MS, end_offsets, new_consumer
from reid_services.settings import ServiceSettings

# A partition is paused beyond either of these.
MAX_RECORDS, MAX_BYTES = 5000, 2**22
RESTORE_STALL_S = 120


def origin(topic: str, partition: int, offset: int) -> str:
    return f"{topic}[{partition}]@{offset}"


def short_name(source: TopicPartition, prefix: str) -> str:
    """Without the prefix, so that state can be copied to topics with another."""
    return f"{source.topic.removeprefix(prefix + '.')}-{source.partition}"


class Queue:
    """One partition's waiting records."""

    def __init__(self, consumer: KafkaConsumer, partition: TopicPartition, name: str) -> None:
        self.partition = partition
        self.name = name
        self.records: deque[Any] = deque()
        self.hold: int | None = None  # The oldest record that was taken and is not finished with.
        self.unreadable: list[Rejected] = []
        self._bytes = 0
        self._consumer = consumer

    def extend(self, records: list[Any]) -> None:
        self.records.extend(records)
        self._bytes += sum(record.serialized_value_size for record in records)

    def pop(self) -> Any:
        record = self.records.popleft()
        self._bytes -= record.serialized_value_size
        return record

    def is_full(self) -> bool:
        return len(self.records) > MAX_RECORDS or self._bytes > MAX_BYTES

    def position(self) -> int:
        """Everything before this offset has been taken. Transaction markers have offsets too."""
        return int(self.records[0].offset) if self.records else _position(self._consumer, self.partition)

    def resume_at(self) -> int:
        return self.position() if self.hold is None else self.hold

    def lag(self) -> int:
        return max(int(self._consumer.highwater(self.partition) or 0) - self.resume_at(), 0)


class Inbox:
    """Reads the partitions that it is told to. It is in no group."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._consumer = new_consumer(settings, fetch_max_wait_ms=250)
        self._prefix = settings.prefix
        self._queues: dict[TopicPartition, Queue] = {}

    def keep(self, queues: Iterable[Queue]) -> None:
        self._queues = {queue.partition: queue for queue in queues}
        self._consumer.assign(list(self._queues))

    def open(self, partition: TopicPartition, offset: int) -> Queue:
        queue = Queue(self._consumer, partition, short_name(partition, self._prefix))
        self.keep([*self._queues.values(), queue])
        self._consumer.seek(partition, offset)
        return queue

    def fill(self, seconds: float) -> None:
        """Fetch, waiting this long at most if nothing has come."""
        if not self._queues:
            time.sleep(seconds)
            return
        for partition, queue in self._queues.items():
            (self._consumer.pause if queue.is_full() else self._consumer.resume)(partition)
        try:
            for partition, records in self._consumer.poll(seconds * 1000).items():
                self._queues[partition].extend(records)
        except CorruptRecordError:
            self._skip_unreadable()

    def _skip_unreadable(self) -> None:
        # The error does not name the partition, and the client would spin on the broken fetch unless it is drained.
        fetch = self._consumer._fetcher._next_partition_records
        fetch.drain()
        partition = fetch.topic_partition
        offset = _position(self._consumer, partition)
        self._consumer.seek(partition, offset + 1)
        detail = "Kafka's client cannot read this record, or one before it in its batch"
        self._queues[partition].unreadable.append(
            Rejected(origin(partition.topic, partition.partition, offset), "record", detail)
        )


def read_to_end(
    settings: ServiceSettings,
    partitions: list[TopicPartition],
    on_progress: Callable[[], None] = lambda: None,
    starts: dict[TopicPartition, int] | None = None,
) -> Iterator[Any]:
    """Every committed record. A transaction that is open now is waited for, since it may yet commit."""
    with new_consumer(settings, isolation_level="read_uncommitted") as consumer:
        ends = end_offsets(consumer, partitions)
    with new_consumer(settings, max_partition_fetch_bytes=2**23, fetch_max_wait_ms=50) as consumer:
        consumer.assign(partitions)
        for partition, offset in (starts or {}).items():
            consumer.seek(partition, offset)
        moved_at = time.monotonic()
        while ends := {each: end for each, end in ends.items() if _position(consumer, each) < end}:
            for records in consumer.poll(50).values():
                yield from records
                moved_at = time.monotonic()
                on_progress()
            if time.monotonic() - moved_at > RESTORE_STALL_S:
                raise KafkaTimeoutError(f"the end of {next(iter(ends))} did not come")


def _position(consumer: KafkaConsumer, partition: TopicPartition) -> int:
    position = consumer.position(partition, TIMEOUT_MS)
    if position is None:
        raise KafkaTimeoutError(f"no position in {partition}")
    return int(position)

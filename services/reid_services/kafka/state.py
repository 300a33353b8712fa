"""One partition's state: a private SQLite store, mirrored in two compacted topics."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from kafka import TopicPartition

from reid.store import Change, Store, decode, encode
from reid_services.kafka import parts
from reid_services.kafka.clients import Record
from reid_services.kafka.inbox import read_to_end
from reid_services.kafka.topics import COMPACTED_WITHIN_S, full_name, retention, state_topics
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)

DRIVER_TABLE = "kafka"


class State:
    def __init__(self, settings: ServiceSettings, stage: str, partition: int) -> None:
        self.store = Store()
        self.refused: set[str] = set()  # Rows whose latest record is damaged.
        self._partition = partition
        self._expiring_topic, self._lasting_topic = (full_name(settings, topic) for topic in state_topics(stage))
        self._retention = retention(settings, state_topics(stage)[0])
        self._topics: dict[str, str] = {}  # By table, for good: records of one row in both topics would have no order.
        self._part_counts: dict[str, int] = {}  # Of the rows that have more than one.
        self._unpublished: dict[str, Change] = {}
        self._saved: dict[str, Change] = {}
        self._joiner = parts.Joiner()

    def load(self, key: str, kind: Any) -> Any:
        """One of the driver's own rows, or None."""
        return self.store.table(f"{DRIVER_TABLE}-{key}", kind).get("")

    def save(self, key: str, value: object, expires: float | None = None) -> None:
        change = Change(f"{DRIVER_TABLE}-{key}", "", expires, encode(value))
        if change != self._saved.get(key):
            self._saved[key] = change
            self.store.apply([change])
            self._note([change])

    def flush(self) -> None:
        self._note(self.store.flush())

    def roll_back(self) -> None:
        """Drop what was changed since the last flush."""
        self.store = Store(self.store.connection)

    def expire(self) -> None:
        self._note(self.store.expire())
        # Only an append makes the broker close a segment, and only closed segments are compacted.
        self.save("swept", True, self.store.wall() + COMPACTED_WITHIN_S)

    def take_records(self) -> list[Record]:
        changes, self._unpublished = self._unpublished, {}
        records = []
        for row, change in changes.items():
            value = None if change.value is None else encode((change.expires, change.value))
            if topic := self._topics.get(change.name):
                records += parts.split(topic, self._partition, row, value, self._part_counts.get(row, 1))
                self._count_parts(row, value)
        return records

    def restore(self, record: Any) -> None:
        try:
            whole = self._joiner.add(record)
        except parts.DamagedError as damage:
            self.refused.add(damage.name)
            return
        if whole:
            row, value = whole
            table, _, key = row.partition(" ")
            expires, data = (None, None) if value is None else decode(value, tuple[float | None, bytes])
            self.store.apply([Change(table, key, expires, data)])
            self._topics[table] = record.topic
            self._count_parts(row, value)
            self.refused.discard(row)

    def finish_restoring(self) -> None:
        """Write each refused row's last good value again, before compaction leaves only the damaged one."""
        query = "SELECT expires, value FROM state WHERE name = ? AND key = ?"
        for row in self.refused:
            table, _, key = row.partition(" ")
            log.error("refused a damaged state record in partition %d; the last good one stays", self._partition)
            good = self.store.connection.execute(query, (table, key)).fetchone()
            self._note([Change(table, key, *(good or (None, None)))])
        self.expire()

    def _note(self, changes: list[Change]) -> None:
        for change in changes:
            self._unpublished[f"{change.name} {change.key}"] = change
            if change.value is not None and change.name not in self._topics:
                brief = change.expires is not None and change.expires <= self.store.wall() + self._retention
                self._topics[change.name] = self._expiring_topic if brief else self._lasting_topic

    def _count_parts(self, row: str, value: bytes | None) -> None:
        if (count := parts.part_count(value)) > 1:
            self._part_counts[row] = count
        else:
            self._part_counts.pop(row, None)


def restore_states(
    settings: ServiceSettings, stage: str, partitions: Iterable[int], on_progress: Callable[[], None] = lambda: None
) -> dict[int, State]:
    states = {partition: State(settings, stage, partition) for partition in partitions}
    sources = [TopicPartition(full_name(settings, topic), each) for topic in state_topics(stage) for each in states]
    for record in read_to_end(settings, sources, on_progress) if sources else ():
        states[record.partition].restore(record)
    for state in states.values():
        state.finish_restoring()
    return states

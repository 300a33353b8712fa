"""Records as a consumer gives them, for the parts of the driver that need no broker."""

from collections import deque
from types import SimpleNamespace

from kafka import TopicPartition


def consumed(record, offset=0):
    return SimpleNamespace(**record._asdict() | {"offset": offset, "headers": record.headers or []})


class Fetched:
    """A partition's queue, filled by the test."""

    def __init__(self, records=(), start=0):
        self.partition, self.name = TopicPartition("reid.topic", 0), "topic-0"
        self.records, self.hold, self._end = deque(), None, start
        self.extend(records)

    def extend(self, records):
        self.records.extend(records)
        self._end = self.records[-1].offset + 1 if self.records else self._end

    def pop(self):
        return self.records.popleft()

    def position(self):
        return self.records[0].offset if self.records else self._end

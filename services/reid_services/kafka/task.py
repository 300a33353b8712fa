"""One partition's share of a stage: its stage object, its state and its input."""

import logging
import sqlite3
import time
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition

from reid.errors import ReidError, UnusableError
from reid.messages import Rejected
from reid.store import Store
from reid_services.kafka.inbox import Queue
from reid_services.kafka.state import State
from reid_services.monitoring.metrics import Metrics

log = logging.getLogger(__name__)

NOT_THE_MESSAGES_FAULT = (ReidError, OSError, MemoryError, sqlite3.Error)


class Task:
    def __init__(self, state: State, build: Callable[[Store], Any], queues: list[Queue]) -> None:
        self.state = state
        self.queues = queues
        self.stage = build(state.store)
        self.counts: Counter[str] = Counter(refused_state=len(state.refused))  # Since the last commit.
        self.outbox: list[tuple[list[Any], float]] = []  # Likewise: outputs, and when their cause arrived.
        self._build = build

    def handle(self, messages: Sequence[Any]) -> list[Any]:
        """A message that makes the stage fail is found by halving and rejected, so it cannot block its partition."""
        try:
            outputs: list[Any] = self.stage.handle(messages)
            self.state.flush()
        except Exception as error:
            if isinstance(error, NOT_THE_MESSAGES_FAULT) and not isinstance(error, UnusableError):
                raise
            self.state.roll_back()
            self.stage = self._build(self.state.store)
            if half := len(messages) // 2:
                return self.handle(messages[:half]) + self.handle(messages[half:])
            # The error's own text might quote the message.
            cause, where = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            source = getattr(messages[0], "origin", type(messages[0]).__name__)
            log.error("%s made the stage fail with %s, and is rejected\n%s", source, cause, where)
            return [Rejected(source, "internal", f"this message made the stage fail with {cause}")]
        self.counts.update(self.stage.counts)
        self.stage.counts.clear()
        return outputs

    def outputs(self) -> list[Any]:
        unreadable = [rejected for queue in self.queues for rejected in queue.unreadable]
        return [output for outputs, _ in self.outbox for output in outputs] + unreadable

    def save_positions(self) -> dict[TopicPartition, OffsetAndMetadata]:
        positions = {queue.partition: queue.resume_at() for queue in self.queues}
        self.state.save("positions", {queue.name: positions[queue.partition] for queue in self.queues})
        return {source: OffsetAndMetadata(offset, "", -1) for source, offset in positions.items()}

    def report(self, metrics: Metrics) -> None:
        """Count what has just been committed, and let go of it."""
        for outputs, arrival in self.outbox:
            metrics.published(outputs, time.time() - arrival)
        for queue in self.queues:
            metrics.published(queue.unreadable)
            queue.unreadable.clear()
        metrics.count(self.counts)
        self.counts.clear()
        self.outbox.clear()

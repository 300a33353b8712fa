"""The trainer and the matcher on Kafka. Each takes the merged events of its partitions' sites."""

import logging
import math
import os
import time
from typing import Any

from threadpoolctl import threadpool_limits

from reid.messages import Rejected
from reid.model import Model
from reid.stages.matcher import Matcher
from reid.stages.trainer import Trainer
from reid.store import Store
from reid_services.kafka.clients import Record
from reid_services.kafka.merge import Checkpoint, Gate, Merge
from reid_services.kafka.models import ModelReader, model_records
from reid_services.kafka.service import Service
from reid_services.kafka.task import Task
from reid_services.kafka.topics import full_name
from reid_services.kafka.worker import Worker

log = logging.getLogger(__name__)

BATCH = 500
LAZY_COMMIT_S, IDLE_COMMIT_S = 1.0, 5.0  # With no output, and with no input either.
TRAINER_NICENESS = 8  # No live link waits for a fit, so a fit gives way on cores that it shares.
STALE_S = 30.0  # Events older than this are a backlog.


def is_replay(arrival: float, hurried: bool) -> bool:
    return hurried or time.time() - arrival > STALE_S


class SiteWorker(Worker):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self.merges: dict[int, Merge] = {}
        self._fed = False  # Since the last commit.
        # BLAS's threads spin while they wait for each other, which is ruinous on cores that other stages are using.
        threadpool_limits(min(max((os.cpu_count() or 1) // 2, 1), 4) if self.stage == "trainer" else 1)

    def adopt(self, fresh: set[int]) -> None:
        self.merges = {partition: merge for partition, merge in self.merges.items() if partition in self.tasks}
        for partition in fresh:
            task = self.tasks[partition]
            checkpoint = task.state.load("merge", Checkpoint) or Checkpoint()
            self.merges[partition] = Merge(task.queues[0], checkpoint, self.settings.embedder_wait)

    def commit_interval(self) -> float:
        if any(task.outbox for task in self.tasks.values()):
            return 0.0
        return LAZY_COMMIT_S if self._fed else IDLE_COMMIT_S

    def take_records(self) -> list[Record]:
        self._fed = False
        for partition, merge in self.merges.items():
            self.tasks[partition].state.save("merge", merge.checkpoint)
        return []

    def measure(self) -> float:
        behind = [
            self.merges[partition].checkpoint.reached
            for partition, task in self.tasks.items()
            if task.queues[0].records or task.queues[0].hold is not None
        ]
        return max(time.time() - min(filter(None, behind), default=math.inf), 0.0)

    def handle(self, partition: int, gate: Gate, first: list[Any]) -> bool:
        """Hand a task these messages and then its next events. True if it has more."""
        events = self.merges[partition].take(BATCH, gate)
        self._fed |= bool(events)
        # Both stages read the same records, and one report of a damaged one is enough.
        outputs = [each for each in first + events if isinstance(each, Rejected) and self.stage == "matcher"]
        if sound := [message for message in first + events if not isinstance(message, Rejected)]:
            outputs += self.tasks[partition].handle(sound)
        if outputs:
            arrivals = (event.arrival for event in events if not isinstance(event, Rejected))
            self.tasks[partition].outbox.append((outputs, next(arrivals, time.time())))
        return len(events) >= BATCH


class TrainerWorker(SiteWorker):
    stage = "trainer"
    _awaited_until = 0.0  # A matcher may be waiting to hear of the progress made before this.

    def __init__(self, service: Service) -> None:
        os.nice(TRAINER_NICENESS)
        super().__init__(service)

    def build(self, store: Store) -> Trainer:
        return Trainer(self.settings, store)

    def step(self) -> bool:
        return sum(self.handle(partition, self._note_replay, []) for partition in self.tasks) > 0

    def commit_interval(self) -> float:
        return min(super().commit_interval(), 0.05 if time.monotonic() < self._awaited_until else math.inf)

    def take_records(self) -> list[Record]:
        records, topic = super().take_records(), full_name(self.settings, "models")
        for partition, task in self.tasks.items():
            models = [output for output in task.outputs() if isinstance(output, Model)]
            records += model_records(topic, partition, models, self.merges[partition].checkpoint.reached)
        return records

    def _note_replay(self, arrival: float, hurried: bool) -> bool:
        if is_replay(arrival, hurried):
            self._awaited_until = time.monotonic() + 0.5
        return True


class TrainerWatch:
    """Holds a replay's events back until the trainer has seen them, so that its models take effect on time."""

    def __init__(self, task: Task, checkpoint: Checkpoint, longest_wait: float) -> None:
        self.reached: float = task.state.load("trainer", float) or 0.0
        self._task = task
        self._queue = task.queues[1]
        self._checkpoint = checkpoint
        self._longest_wait = longest_wait
        self._reader = ModelReader()
        self._waiting_since: float | None = None
        self._given_up = False
        self._asked = 0.0
        self._model_after = 0.0  # The trainer had reached this before it made the last model taken.

    def has_news(self) -> bool:
        """Models from further on stay on the broker: a trainer that is hours ahead has made thousands."""
        return bool(self._queue.records) and self._model_after <= max(self._asked, self._checkpoint.reached)

    def take_models(self) -> list[Model | Rejected]:
        models: list[Model | Rejected] = []
        while self.has_news():
            record = self._queue.pop()
            whole = self._reader.add(record)
            if whole is not None:
                self._queue.hold = None
            elif self._queue.hold is None:
                self._queue.hold = record.offset
            if isinstance(whole, Model | Rejected):
                models.append(whole)
                self._model_after = self.reached
                self._task.counts["refused_models"] += isinstance(whole, Rejected)
            elif whole is not None and whole != self.reached:
                self.reached, self._waiting_since, self._given_up = whole, None, False
        return models

    def lets_pass(self, arrival: float, hurried: bool) -> bool:
        self._asked = arrival
        left_behind = self.reached < self._checkpoint.last_event - STALE_S
        if arrival < self.reached or left_behind or self._given_up or not is_replay(arrival, hurried):
            return True
        self._waiting_since = self._waiting_since or time.monotonic()
        self._given_up = time.monotonic() - self._waiting_since > self._longest_wait
        if self._given_up:
            log.warning("no progress from the trainer for %.0f s; going on without its models", self._longest_wait)
        return self._given_up


class MatcherWorker(SiteWorker):
    stage = "matcher"

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._trainers: dict[int, TrainerWatch] = {}

    def build(self, store: Store) -> Matcher:
        return Matcher(self.settings, store)

    def adopt(self, fresh: set[int]) -> None:
        super().adopt(fresh)
        self._trainers = {
            partition: TrainerWatch(task, self.merges[partition].checkpoint, self.settings.trainer_wait)
            if partition in fresh
            else self._trainers[partition]
            for partition, task in self.tasks.items()
        }

    def step(self) -> bool:
        more = False
        for partition, watch in self._trainers.items():
            more |= self.handle(partition, watch.lets_pass, watch.take_models()) or watch.has_news()
        return more

    def take_records(self) -> list[Record]:
        for partition, watch in self._trainers.items():
            self.tasks[partition].state.save("trainer", watch.reached)
        return super().take_records()

    def measure(self) -> float:
        self.service.metrics.sites([status for task in self.tasks.values() for status in task.stage.status()])
        return super().measure()

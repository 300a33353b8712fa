"""The loop that every stage runs on Kafka: follow the group, handle input, commit.

Nothing here recovers from a failure. The process ends, and the next one starts from the last commit.
"""

import logging
import time
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from msgspec import json

from reid.errors import ReidError
from reid.messages import Command, Link, Question, Rejected
from reid.store import Store
from reid_services.kafka.clients import Record, confirm
from reid_services.kafka.inbox import Inbox, Queue, short_name
from reid_services.kafka.membership import Membership, Term
from reid_services.kafka.service import Service, deadline
from reid_services.kafka.state import State, restore_states
from reid_services.kafka.task import Task
from reid_services.kafka.topics import ACCESS, ensure_topics, full_name, state_topics

log = logging.getLogger(__name__)

POLL_S = 0.25
BACKLOG_COMMIT_S = 0.5
COMMIT_DEADLINE_S = 60
EXPIRE_S = 60
Public = Link | Question | Command | Rejected


class Worker(ABC):
    stage: ClassVar[str]

    def __init__(self, service: Service) -> None:
        self.service = service
        self.settings = settings = service.settings
        access = ACCESS[self.stage]
        self.partition_counts = ensure_topics(settings, access.reads + access.writes)
        self.inputs = [topic for topic in access.reads if topic not in state_topics(self.stage)]
        self.membership = Membership(settings, full_name(settings, self.stage), full_name(settings, self.inputs[0]))
        self.tasks: dict[int, Task] = {}
        self._inbox = Inbox(settings)
        self._term: Term | None = None
        self._producer: KafkaProducer = None
        self._committed_at = self._expired_at = self._measured_at = time.monotonic()

    @abstractmethod
    def build(self, store: Store) -> Any:
        """The stage object."""

    @abstractmethod
    def adopt(self, fresh: set[int]) -> None:
        """`tasks` has changed, and these partitions have just been restored."""

    @abstractmethod
    def step(self) -> bool:
        """Handle a bounded batch of the tasks' input. True if more is waiting."""

    @abstractmethod
    def commit_interval(self) -> float:
        """How long after the last commit the next is due, when no input is waiting."""

    @abstractmethod
    def take_records(self) -> list[Record]:
        """What goes to the product's own topics in this commit, apart from state."""

    @abstractmethod
    def measure(self) -> float:
        """Called about once a second. Gives how long the oldest input has waited."""

    def share(self, partition: int, topic: str) -> range:
        """A task takes its turn of the partitions of each input, so the inputs' sizes need not agree."""
        return range(partition, self.partition_counts[topic], self.partition_counts[self.inputs[0]])

    def run(self) -> None:
        backlog = False
        try:
            while not self.service.stopping.is_set():
                if not self._follow_group():
                    continue
                self.service.advance()
                wait = 0 if backlog else min(max(self._until_commit(backlog), 0), POLL_S)
                self._inbox.fill(wait if self.tasks else POLL_S)
                backlog = self.step()
                self._keep_house()
                if self.tasks and self._until_commit(backlog) <= 0:
                    self._commit()
            if self.tasks and self.membership.term() is self._term:
                self._commit()
        finally:
            with deadline(3, "leaving the group"):
                self.membership.leave()

    def _commit(self) -> None:
        """Output, state and offsets become visible together or not at all."""
        records = self.take_records()
        offsets: dict[TopicPartition, OffsetAndMetadata] = {}
        for task in self.tasks.values():
            offsets |= task.save_positions()
            records += [self._public_record(output) for output in task.outputs() if isinstance(output, Public)]
            records += task.state.take_records()
        with deadline(COMMIT_DEADLINE_S, "a commit"):
            self._producer.begin_transaction()
            confirm(self._producer, [self._producer.send(*record) for record in records])
            self._producer.send_offsets_to_transaction(offsets, self._term and self._term.metadata)
            self._producer.commit_transaction()
        self._committed_at = time.monotonic()
        for task in self.tasks.values():
            task.report(self.service.metrics)

    def _follow_group(self) -> bool:
        term = self.membership.term()
        if term is None:
            self.service.advance("joining its group")
        elif term is not self._term:
            self._begin(term)
            return False  # The group may have changed again meanwhile.
        return term is not None

    def _stay_in_group(self) -> None:
        """A restore can take longer than the group waits for a member, and must not hold up the others' rebalance."""
        self.service.advance("restoring its state")
        while self.membership.term() is None and not self.service.stopping.is_set():
            self.service.advance("joining its group")

    def _begin(self, term: Term) -> None:
        kept = self.membership.take_unbroken(term)
        self._term = term
        self.tasks = {partition: self.tasks[partition] for partition in kept}
        self._inbox.keep(queue for task in self.tasks.values() for queue in task.queues)
        if self._producer:
            self._producer.close()
        self._producer = self.membership.take_over(term.partitions) if term.partitions else None

        started = time.monotonic()
        fresh = set(term.partitions - kept)
        states = restore_states(self.settings, self.stage, fresh, self._stay_in_group)
        for partition, state in states.items():
            self.tasks[partition] = Task(state, self.build, self._open_inputs(partition, state))
        self.adopt(fresh)
        seconds = time.monotonic() - started
        log.info("working on partitions %s; restored %s in %.1f s", sorted(self.tasks), sorted(fresh), seconds)

    def _open_inputs(self, partition: int, state: State) -> list[Queue]:
        # The state's positions outlive the group's, which expire. The group's let an operator skip a backlog.
        saved, prefix = state.load("positions", dict[str, int]) or {}, self.settings.prefix
        inputs = {full_name(self.settings, topic).removeprefix(f"{prefix}.") for topic in self.inputs}
        if others := {name.rpartition("-")[0] for name in saved} - inputs:
            raise ReidError(f"the prefix {prefix!r} has read {min(others)}; another topic needs a new prefix")
        sources = [
            TopicPartition(full_name(self.settings, topic), number)
            for topic in self.inputs
            for number in self.share(partition, topic)
        ]
        return [
            self._inbox.open(at, max(saved.get(short_name(at, prefix), 0), self.membership.committed(at)))
            for at in sources
        ]

    def _public_record(self, output: Public) -> Record:
        match output:
            case Link():
                topic, key = "links", output.sighting
            case Question():
                topic, key = "questions", output.site
            case Command():
                topic, key = "commands", output.site
            case Rejected():
                topic, key = "rejected", output.reason
        return Record(full_name(self.settings, topic), json.encode(output), key.encode())

    def _until_commit(self, backlog: bool) -> float:
        return self._committed_at + (BACKLOG_COMMIT_S if backlog else self.commit_interval()) - time.monotonic()

    def _keep_house(self) -> None:
        now, metrics = time.monotonic(), self.service.metrics
        if now - self._expired_at > EXPIRE_S:
            self._expired_at = now
            for task in self.tasks.values():
                task.state.expire()
        if now - self._measured_at > 1:
            self._measured_at = now
            metrics.delay.labels(self.stage).set(self.measure())
            metrics.lag.labels(self.stage).set(
                sum(queue.lag() for task in self.tasks.values() for queue in task.queues)
            )
            metrics.partitions.labels(self.stage).set(len(self.tasks))

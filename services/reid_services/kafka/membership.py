"""A worker's place in its stage's consumer group, which decides whose partitions are whose."""

from typing import Any, NamedTuple

from kafka import ConsumerRebalanceListener, KafkaProducer, TopicPartition
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from reid_services.kafka.clients import TIMEOUT_MS, end_offsets, new_consumer, new_producer
from reid_services.settings import ServiceSettings

JOIN_MS = 1000


class Term(NamedTuple):
    """One generation of the group."""

    partitions: frozenset[int]
    # Noted at the assignment. Asked for later, it may be a dropped member's blank, which the broker does not fence.
    metadata: Any


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Its consumer fetches nothing, so its questions never queue behind a long poll."""

    def __init__(self, settings: ServiceSettings, group: str, topic: str) -> None:
        self._settings = settings
        self._group = group
        self._term: Term | None = None
        self._next_generation: tuple[str, int] | None = None
        self._unbroken: frozenset[int] = frozenset()
        self._consumer = new_consumer(
            settings,
            group_id=group,
            session_timeout_ms=round(settings.session_timeout * 1000),
            heartbeat_interval_ms=round(settings.session_timeout * 100),
            partition_assignment_strategy=[StickyPartitionAssignor],
        )
        self._consumer.subscribe([topic], listener=self)
        self.end_offsets([TopicPartition(topic, 0)])  # A leader that has not heard of the topic assigns nothing.

    def term(self) -> Term | None:
        """None during a rebalance. Then ask again at once: the client discards a join that ends between polls."""
        # The consumer's own poll would wait out its whole time-out. This waits only while a join is under way.
        return self._term if self._consumer._coordinator.poll(JOIN_MS) else None

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._term = None
        # The client would never finish a join that a change of metadata began, if it outlasted one poll.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        metadata = self._consumer.group_metadata()
        self._term = Term(frozenset(each.partition for each in assigned), metadata)
        # Only from one generation to the very next is it sure that nobody else has held a partition.
        follows = (metadata.member_id, metadata.generation_id) == self._next_generation
        self._unbroken &= self._term.partitions if follows else frozenset()
        self._next_generation = metadata.member_id, metadata.generation_id + 1

    def take_unbroken(self, term: Term) -> frozenset[int]:
        """The partitions that have been this worker's ever since it last asked."""
        unbroken, self._unbroken = self._unbroken, term.partitions
        return unbroken

    def take_over(self, partitions: frozenset[int]) -> KafkaProducer:
        """A producer named after the lowest partition.

        Claiming the other partitions' names too ends a dead owner's open transaction, which would hold up every reader.
        """
        lowest, *others = sorted(partitions)
        for partition in others:
            claim(self._settings, self._group, partition).close()
        return claim(self._settings, self._group, lowest)

    def committed(self, partition: TopicPartition) -> int:
        return self._consumer.committed(partition, timeout_ms=4 * TIMEOUT_MS) or 0

    def end_offsets(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        return end_offsets(self._consumer, partitions)

    def leave(self) -> None:
        self._consumer.close(timeout_ms=1000)


def claim(settings: ServiceSettings, group: str, partition: int) -> KafkaProducer:
    """A producer named after the partition. Whoever had that name can commit nothing more."""
    producer = new_producer(settings, transactional_id=f"{group}-{partition}")
    producer.init_transactions()
    return producer

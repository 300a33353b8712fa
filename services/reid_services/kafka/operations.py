"""What the command line asks of a running system."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import json

from reid.errors import ReidError, UnusableError
from reid.events import Raw
from reid.messages import Command, Rejected, parse
from reid.store import Store
from reid_services.kafka.clients import (
    confirm,
    describe_group,
    end_offsets,
    explained,
    new_admin,
    new_consumer,
    new_producer,
)
from reid_services.kafka.inbox import origin, read_to_end
from reid_services.kafka.membership import claim
from reid_services.kafka.sending import record_for
from reid_services.kafka.state import restore_states
from reid_services.kafka.topics import ensure_topics, full_name, partitions_of, site_partition, state_topics
from reid_services.settings import ServiceSettings


def carry_out(settings: ServiceSettings, command: Command, seconds: float) -> None:
    """Send a command, and return once every stage has committed it."""
    with explained():
        ensure_topics(settings, ["commands"])
        with new_consumer(settings) as consumer:
            earlier = end_offsets(consumer, partitions_of(settings, "rejected"))
        with new_producer(settings, linger_ms=0) as producer:
            sent = producer.send(*record_for(settings, Raw("command", json.encode(command), ""))).get()
        # The matcher answers `forget` with `erase`, which goes round again.
        for _ in range(2 if command.action == "forget" else 1):
            behind = lagging(settings, ["embedder"], ["commands"], seconds)
            if behind := behind or lagging(settings, ["trainer", "matcher"], ["sightings"], seconds):
                raise ReidError(
                    f"the {behind} has not answered in {seconds:.0f} s. The command waits in its topic, and will be "
                    "carried out when the stages run and have caught up"
                )
        for record in read_to_end(settings, list(earlier), starts=earlier):
            with suppress(UnusableError):
                rejected = parse(record.value or b"", Rejected)
                if rejected.origin == origin(sent.topic, sent.partition, sent.offset):
                    raise ReidError(rejected.detail)


def lagging(settings: ServiceSettings, stages: list[str], topics: list[str], seconds: float) -> str | None:
    """Wait for the stages to commit all that these topics hold now. Gives one that has not, if time runs out."""
    deadline = time.monotonic() + seconds
    with new_consumer(settings) as consumer:
        ends = end_offsets(consumer, partitions_of(settings, *topics))
    for stage in stages:
        # It subscribes to nothing, so it does not join the group.
        with new_consumer(settings, group_id=full_name(settings, stage)) as consumer:
            for partition, end in ends.items():
                while end and (consumer.committed(partition, timeout_ms=1000 * seconds) or 0) < end:
                    if time.monotonic() > deadline:
                        return stage
                    time.sleep(0.2)
    return None


def read_state(settings: ServiceSettings, stage: str, site: str) -> Store:
    """A private copy of the trainer's or the matcher's committed state, with the other sites of that partition."""
    with explained():
        partition = _partition(settings, stage, site)
        return restore_states(settings, stage, [partition])[partition].store


@contextmanager
def change_state(settings: ServiceSettings, stage: str, site: str) -> Iterator[Store]:
    """What is put into the store is published in one transaction. A worker that starts meanwhile makes that fail."""
    with explained():
        partition = _partition(settings, stage, site)
        _refuse_if_running(settings, stage)
        with claim(settings, full_name(settings, stage), partition) as producer:
            _refuse_if_running(settings, stage)
            state = restore_states(settings, stage, [partition])[partition]
            yield state.store
            state.flush()
            producer.begin_transaction()
            confirm(producer, [producer.send(*record) for record in state.take_records()])
            producer.commit_transaction()


def _partition(settings: ServiceSettings, stage: str, site: str) -> int:
    return site_partition(site, ensure_topics(settings, ["sightings", *state_topics(stage)])["sightings"])


def _refuse_if_running(settings: ServiceSettings, stage: str) -> None:
    with new_admin(settings) as admin:
        if describe_group(admin, full_name(settings, stage))["members"]:
            raise ReidError(f"a {stage} is running: stop every one first. One that was killed lingers for some seconds")

"""What the command line asks of a running system."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

from kafka import TopicPartition
from msgspec import json

from reid.errors import UnusableError
from reid.events import Raw
from reid.messages import Command, Link, parse
from reid.store import Store
from reid_services.kafka.clients import end_offsets, explained, new_consumer
from reid_services.kafka.sending import send_messages
from reid_services.kafka.state import restore_states
from reid_services.kafka.topics import ensure_topics, full_name, site_partition, state_topics
from reid_services.settings import ServiceSettings

SETTLE_S = 1.0


def send_command(settings: ServiceSettings, command: Command) -> None:
    send_messages(settings, ["commands"], [Raw("command", json.encode(command), "")])


def command_links(
    settings: ServiceSettings, command: Command, wanted: Callable[[Link], bool], seconds: float
) -> list[Link]:
    """Send a command, and give the wanted links that follow. There are none if nothing answers in time."""
    links: list[Link] = []
    with explained():
        count = ensure_topics(settings, ["links"])["links"]
        partitions = [TopicPartition(full_name(settings, "links"), number) for number in range(count)]
        with new_consumer(settings) as consumer:
            consumer.assign(partitions)
            for partition, end in end_offsets(consumer, partitions).items():
                consumer.seek(partition, end)
            send_command(settings, command)
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                for record in chain.from_iterable(consumer.poll(200).values()):
                    with suppress(UnusableError):
                        if wanted(link := parse(record.value or b"", Link)):
                            links.append(link)
                            deadline = time.monotonic() + SETTLE_S
    return links


def read_state(settings: ServiceSettings, stage: str, site: str) -> Store:
    """A private copy of the trainer's or the matcher's committed state, with the other sites of that partition."""
    with explained():
        counts = ensure_topics(settings, ["sightings", *state_topics(stage)])
        partition = site_partition(site, counts["sightings"])
        return restore_states(settings, stage, [partition])[partition].store

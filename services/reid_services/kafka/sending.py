"""Publish users' messages, keyed as the contract asks."""

import time
from collections.abc import Iterable

from msgspec import Struct

from reid.errors import UnusableError
from reid.events import Raw
from reid.messages import DEFAULT_SITE, parse
from reid_services.kafka.clients import Record, confirm, explained, new_producer
from reid_services.kafka.lanes import MICROSECONDS_HEADER
from reid_services.kafka.topics import ensure_topics, full_name
from reid_services.settings import ServiceSettings

MAX_UNSENT = 500
MAX_UNSENT_BYTES = 2**22
MAX_KEY = 200


class Keys(Struct):
    camera: str = ""
    site: str | None = None


def record_for(settings: ServiceSettings, raw: Raw) -> Record:
    """A message that cannot be read is sent all the same: the embedder says why in the topic of rejections."""
    try:
        keys = parse(raw.data, Keys)
    except UnusableError:
        keys = Keys()
    key = keys.camera if raw.kind == "detection" else keys.site or DEFAULT_SITE
    milliseconds, microseconds = divmod(time.time_ns() // 1000, 1000)
    headers = [(MICROSECONDS_HEADER, microseconds.to_bytes(2))]
    return Record(full_name(settings, f"{raw.kind}s"), raw.data, key[:MAX_KEY].encode(), headers, None, milliseconds)


def send_messages(settings: ServiceSettings, topics: list[str], messages: Iterable[Raw]) -> None:
    """Each goes out at once. The client's buffer has no bound, so this waits for the broker now and then."""
    with explained():
        ensure_topics(settings, topics)
        producer = new_producer(settings, linger_ms=5)
        for topic in topics:
            producer.partitions_for(full_name(settings, topic))
        unsent, size = [], 0
        for raw in messages:
            unsent.append(producer.send(*record_for(settings, raw)))
            size += len(raw.data)
            if len(unsent) >= MAX_UNSENT or size >= MAX_UNSENT_BYTES:
                confirm(producer, unsent)
                unsent, size = [], 0
        confirm(producer, unsent)
        producer.close()

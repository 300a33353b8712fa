"""Publish users' messages, keyed as the contract asks."""

import logging
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from kafka.errors import MessageSizeTooLargeError
from msgspec import Struct

from reid.errors import UnusableError
from reid.events import Raw
from reid.messages import DEFAULT_SITE, MAX_MESSAGE_BYTES, parse
from reid_services.kafka.clients import Record, confirm, explained, new_producer
from reid_services.kafka.lanes import MICROSECONDS_HEADER
from reid_services.kafka.topics import ensure_topics, full_name
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)

MAX_UNSENT = 500
MAX_UNSENT_BYTES = 2**22
LARGE_BYTES = 900_000  # A topic that somebody else made may take only 1 MB.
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


def send_messages(settings: ServiceSettings, topics: list[str], messages: Iterable[Raw]) -> Counter[str]:
    """Each goes out at once, or is reported if it is too large. Gives how many of each kind went."""
    sent: Counter[str] = Counter()
    with explained():
        ensure_topics(settings, topics)
        producer = new_producer(settings, linger_ms=5)
        for topic in topics:
            producer.partitions_for(full_name(settings, topic))
        unsent: list[Any] = []
        size = 0
        for raw in messages:
            large = len(raw.data) > LARGE_BYTES
            if large or len(unsent) >= MAX_UNSENT or size >= MAX_UNSENT_BYTES:  # The client's buffer has no bound.
                confirm(producer, unsent)
                unsent, size = [], 0
            if not large:
                unsent.append(producer.send(*record_for(settings, raw)))
                size += len(raw.data)
            elif limit := _send_alone(settings, raw):
                log.warning("%s: not sent, since it is over %s", raw.origin, limit)
                continue
            sent[raw.kind] += 1
        confirm(producer, unsent)
        producer.close()
    return sent


def _send_alone(settings: ServiceSettings, raw: Raw) -> str | None:
    """Gives the limit that it is over, if any. A producer whose record is refused fails all its later ones."""
    if len(raw.data) > MAX_MESSAGE_BYTES:
        return f"the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"
    with new_producer(settings, linger_ms=0) as producer:
        try:
            producer.send(*record_for(settings, raw)).get()
        except MessageSizeTooLargeError:
            return "the topic's max.message.bytes"
    return None

"""The records of the sightings topic: an embedder's events for one partition, and how far it has got."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, msgpack

from reid.events import SiteEvent
from reid.store import FORMAT
from reid_services.kafka.parts import PART_BYTES, check_format

MAX_EVENT_BYTES = PART_BYTES
PARCEL_BYTES = 2**18
ENTRY_OVERHEAD = 64


class Entry(Struct, array_like=True, gc=False):
    """An event, and what the merge needs to know of it. A lane is one partition of the embedders' input."""

    lane: str
    arrival: float
    stamp: float  # The record's own timestamp, which breaks ties of arrival.
    time: float  # The camera's, which breaks ties of both.
    hurried: bool  # It was sent faster than life.
    event: bytes


class Parcel(Struct, gc=False):
    format: int
    sent: float
    entries: list[Entry]
    lanes: int  # Of all the embedders together.
    marks: dict[str, float]  # For each of the sender's lanes: whatever arrived before this has been sent.


_parcels = msgpack.Decoder(Parcel)
_events = msgpack.Decoder(SiteEvent)


def write_parcels(entries: list[Entry], sent: float, lanes: int, marks: dict[str, float]) -> Iterator[bytes]:
    """The marks go in the last."""
    start = size = 0
    for index, entry in enumerate(entries):
        if size > PARCEL_BYTES:
            yield msgpack.encode(Parcel(FORMAT, sent, entries[start:index], lanes, {}))
            start, size = index, 0
        size += len(entry.event) + ENTRY_OVERHEAD
    yield msgpack.encode(Parcel(FORMAT, sent, entries[start:], lanes, marks))


def read_parcel(record: Any) -> Parcel:
    """Raises msgspec.DecodeError for a record that is not ours."""
    parcel = _parcels.decode(record.value or b"")
    check_format(parcel.format, record.topic)
    return parcel


def read_event(data: bytes) -> SiteEvent:
    event: SiteEvent = _events.decode(data)
    return event

"""Cutting the input into batches, and noticing when a live one is quiet."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from reid.events import Raw

BATCH_MESSAGES, BATCH_BYTES = 256, 2**24
POLL_S = 0.2
READ_AHEAD = 64


class Batch(NamedTuple):
    messages: list[Raw]
    arrival: float = 0.0  # Zero for a file, which has no ticks.
    upcoming: list[Raw] | None = None


def file_batches(messages: Iterator[Raw]) -> Iterator[Batch]:
    """The first few are small, so that the first links come at once."""
    batch, size, limit = [], 0, 16
    for raw in messages:
        batch.append(raw)
        size += len(raw.data)
        if len(batch) >= limit or size >= BATCH_BYTES:
            yield Batch(batch)
            batch, size, limit = [], 0, min(2 * limit, BATCH_MESSAGES)
    yield Batch(batch)


def live_batches(messages: Iterator[Raw]) -> Iterator[Batch]:
    """Whatever has come, or an empty batch a few times a second.

    Arrival counts only the time spent waiting, so a file that is piped in gives the links that it gives by name.
    """
    waiting: queue.Queue[Raw | Exception | None] = queue.Queue(READ_AHEAD)
    threading.Thread(target=_read_into, args=(messages, waiting), daemon=True).start()
    arrival, started = time.time(), False
    while True:
        batch, size, since = [], 0, time.monotonic()
        try:
            item = waiting.get(timeout=POLL_S)
        except queue.Empty:
            arrival += time.monotonic() - since
            yield Batch([], arrival if started else 0.0)
            continue
        arrival += time.monotonic() - since
        while isinstance(item, Raw):
            item.arrival, started = arrival, started or item.kind == "detection"
            batch.append(item)
            size += len(item.data)
            if len(batch) >= BATCH_MESSAGES or size >= BATCH_BYTES:
                break
            try:
                item = waiting.get(timeout=0.001)
            except queue.Empty:
                break
        yield Batch(batch, arrival if started else 0.0)
        if isinstance(item, Exception):
            raise item
        if item is None:
            return


def looking_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """A full batch has more behind it, which is worth waiting for."""
    batch = next(batches, None)
    while batch:
        full = len(batch.messages) >= BATCH_MESSAGES
        following = next(batches, None) if full else None
        yield batch._replace(upcoming=following.messages if following else None)
        batch = following or next(batches, None)


def _read_into(messages: Iterator[Raw], waiting: queue.Queue[Raw | Exception | None]) -> None:
    try:
        for raw in messages:
            waiting.put(raw)
    except Exception as error:  # It is raised again where it can stop the run.
        waiting.put(error)
    else:
        waiting.put(None)

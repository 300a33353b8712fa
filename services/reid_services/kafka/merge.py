"""One order for the events of all embedders: by arrival, as far as their marks vouch for it.

The order, and the ticks in it, depend on the partition's records alone. So the trainer and the matcher, and whoever
takes over from either, see the same stream.
"""

import heapq
import sqlite3
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from reid.events import SiteEvent, Tick
from reid.messages import Rejected
from reid_services.kafka.inbox import Queue, origin
from reid_services.kafka.parcels import read_event, read_parcel

ENTRY_BITS = 16  # An entry's number is its record's offset, followed by its place in the parcel.
Gate = Callable[[float, bool], bool]  # May an event with this arrival, hurried or not, be handed over yet?


class Checkpoint(Struct):
    read: int = 0  # The offset after the last parcel taken in.
    sent: float = 0.0  # When that was sent.
    lanes: int = 0
    marks: dict[str, float] = {}
    done: dict[str, int] = {}  # The number of each lane's last event to be handed over.
    reached: float = 0.0  # The arrival of the last event or tick.
    last_event: float = 0.0


class Held(NamedTuple):
    arrival: float
    stamp: float
    time: float
    number: int
    lane: str
    hurried: bool
    sent: float
    event: bytes


class Merge:
    """Events wait on disk, since one embedder may be hours behind another."""

    def __init__(self, queue: Queue, checkpoint: Checkpoint, longest_wait: float) -> None:
        self.checkpoint = checkpoint
        self._queue = queue
        self._longest_wait = longest_wait
        self._rereading = True
        self._lanes: set[str] = set()  # Those that may have events waiting.
        self._spool = sqlite3.connect("")
        self._spool.execute(
            "CREATE TABLE held (arrival, stamp, time, number INTEGER PRIMARY KEY, lane, hurried, sent, event)"
        )
        self._spool.execute("CREATE INDEX by_lane ON held (lane, number)")

    def take(self, limit: int, gate: Gate) -> list[SiteEvent | Tick | Rejected]:
        taken: list[SiteEvent | Tick | Rejected] = []
        while len(taken) < limit:
            self._rereading = self._rereading and self._queue.position() < self.checkpoint.read
            if not self._rereading and not self._release(taken, limit, gate):
                break
            if not self._queue.records:
                break
            taken += self._hold(self._queue.pop())
        oldest = self._spool.execute("SELECT min(number) FROM held").fetchone()[0]
        self._queue.hold = None if oldest is None else oldest >> ENTRY_BITS
        return taken

    def _hold(self, record: Any) -> list[Rejected]:
        checkpoint = self.checkpoint
        new = record.offset >= checkpoint.read
        checkpoint.read = max(checkpoint.read, record.offset + 1)
        try:
            parcel = read_parcel(record)
        except msgspec.DecodeError:
            return [self._damaged(record.offset)] if new else []
        for number, entry in enumerate(parcel.entries, record.offset << ENTRY_BITS):
            if number > checkpoint.done.get(entry.lane, -1):
                row = Held(
                    entry.arrival, entry.stamp, entry.time, number, entry.lane, entry.hurried, parcel.sent, entry.event
                )
                self._spool.execute("INSERT INTO held VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
                self._lanes.add(entry.lane)
        if new:
            checkpoint.marks |= parcel.marks
            checkpoint.sent, checkpoint.lanes = parcel.sent, max(parcel.lanes, checkpoint.lanes)
        return []

    def _release(self, taken: list[SiteEvent | Tick | Rejected], limit: int, gate: Gate) -> bool:
        """Add what is due, and then a tick. False if the limit or the gate came first."""
        checkpoint = self.checkpoint
        frontier = min(checkpoint.marks.values(), default=0.0) if len(checkpoint.marks) >= checkpoint.lanes else 0.0
        due = (
            takewhile(lambda held: self._is_due(held, frontier), self._waiting(lane)) for lane in sorted(self._lanes)
        )
        finished, moved = True, set()
        for held in heapq.merge(*due):
            arrival = max(held.arrival, checkpoint.reached)
            if len(taken) >= limit or not gate(arrival, held.hurried):
                finished = False
                break
            taken.append(self._event(held, arrival))
            checkpoint.reached = checkpoint.last_event = arrival
            checkpoint.done[held.lane] = held.number
            moved.add(held.lane)
        for lane in moved:
            self._spool.execute("DELETE FROM held WHERE lane = ? AND number <= ?", (lane, checkpoint.done[lane]))
        if finished and frontier > checkpoint.reached:
            checkpoint.reached = frontier
            taken.append(Tick(frontier))
        return finished

    def _is_due(self, held: Held, frontier: float) -> bool:
        """An event that was embedded as it came waits only so long for a lagging embedder. A backlog waits on."""
        live = held.sent - held.arrival < self._longest_wait
        return held.arrival < frontier or (live and self.checkpoint.sent - held.sent > self._longest_wait)

    def _waiting(self, lane: str) -> Iterator[Held]:
        rows = self._spool.execute("SELECT * FROM held WHERE lane = ? ORDER BY number", (lane,))
        if first := rows.fetchone():
            yield Held(*first)
            yield from map(Held._make, rows)
        else:
            self._lanes.discard(lane)

    def _event(self, held: Held, arrival: float) -> SiteEvent | Rejected:
        try:
            event = read_event(held.event)
        except msgspec.DecodeError:
            return self._damaged(held.number >> ENTRY_BITS)
        event.arrival = arrival
        return event

    def _damaged(self, offset: int) -> Rejected:
        source = self._queue.partition
        return Rejected(origin(source.topic, source.partition, offset), "record", "not a sound record of an embedder's")

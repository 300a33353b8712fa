"""Every stage in one process. A batch's links and all that it changed are committed together."""

import os
import sqlite3
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec import json
from threadpoolctl import threadpool_limits

from reid.embedding.network import network_for
from reid.events import End, Event, Raw, SiteEvent, Tick
from reid.messages import Command, Link, Question, Rejected
from reid.model import Model
from reid.settings import Settings
from reid.stages.embedder import Embedder
from reid.stages.matcher import Matcher
from reid.stages.trainer import Trainer
from reid.store import Store
from reid_services.console.view import View
from reid_services.embedded.folder import InUseError, has_mail, own, post, take_mail
from reid_services.embedded.outbox import Outbox

EXPIRE_S = 60
NETWORK_NICENESS = 6
Output = Link | Question | Command | Rejected | Model


class Worker:
    def __init__(self, settings: Settings, connection: sqlite3.Connection, outbox: Outbox) -> None:
        self._connection, self._outbox, self._keep_links = connection, outbox, settings.keep_links
        self._store = store = Store(connection)
        in_folder = connection.execute("PRAGMA database_list").fetchone()[2]
        self._view = View(connection, settings) if in_folder else None
        self._expire()
        # The embedder may be a batch ahead of the other stages, so its changes are kept apart until their turn.
        self._embedder_store = Store(connection)
        # The network's threads are started from this one, and give way as it does: linking cannot use a second core.
        self._embedding = ThreadPoolExecutor(1, initializer=os.nice, initargs=(NETWORK_NICENESS,))
        self._ahead: tuple[list[Raw], list[SiteEvent | Rejected], Future[None]] | None = None
        threadpool_limits(1)  # The network has the other cores, and the same input must give the same sums anywhere.
        self.embedder = Embedder(
            settings, self._embedder_store, lambda: self._embedding.submit(network_for, settings).result()
        )
        self.trainer = Trainer(settings, store)
        self.matcher = Matcher(settings, store)

    def step(
        self, messages: list[Raw], arrival: float = 0.0, upcoming: list[Raw] | None = None, *, end: bool = False
    ) -> list[Output]:
        """Take in a batch, and whatever was left in the inbox. With an `arrival` the stream is live.

        `upcoming` is the next step's batch, if it is known: its crops are embedded while this one is linked.
        """
        connection, encoder = self._connection, json.Encoder()
        taken = self._embed(messages)
        connection.execute("BEGIN IMMEDIATE")
        taken += self.embedder.handle(take_mail(connection, arrival))
        if self._ahead is None:
            self._embedder_store.flush()
        if upcoming:
            begun, finish = self.embedder.begin(upcoming)
            self._ahead = upcoming, begun, self._embedding.submit(finish)
        outputs: list[Output] = [each for each in taken if isinstance(each, Rejected)]
        events: list[Event] = [each for each in taken if not isinstance(each, Rejected)]
        events += [End()] if end else [Tick(arrival)] if arrival else []
        learned = self.trainer.handle(events)
        outputs += learned
        outputs += self.matcher.handle([*(each for each in learned if isinstance(each, Model)), *events])
        commands = [output for output in outputs if isinstance(output, Command)]
        for command in commands:
            post(connection, "command", encoder.encode(command))
        self._store.flush()
        if self._view:
            self._view.take([*events, *outputs], self._store.wall())
        self._outbox.stage(encoder.encode_lines([output for output in outputs if isinstance(output, Link)]))
        connection.execute("COMMIT")
        self._outbox.write()
        if commands:
            outputs += self.step([], arrival, end=end)
        if commands or time.monotonic() - self._expired_at > EXPIRE_S:
            self._expire()
        return outputs

    def finish(self) -> None:
        """Note that the last links were written."""
        self._outbox.stage(b"")

    def take_counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for stage in (self.embedder, self.trainer, self.matcher):
            counts += stage.counts
            stage.counts.clear()
        return counts

    def _embed(self, messages: list[Raw]) -> list[SiteEvent | Rejected]:
        if self._ahead is None or self._ahead[0] is not messages:
            return self.embedder.handle(messages)
        (_, taken, embedded), self._ahead = self._ahead, None
        embedded.result()
        return taken

    def _expire(self) -> None:
        self._expired_at = time.monotonic()
        self._store.expire()
        self._outbox.expire(self._store.wall() - self._keep_links)
        if self._view:
            self._view.expire(self._store.wall())
        self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log would keep what was deleted.


def drain_inbox(settings: Settings, state: Path) -> list[Output] | None:
    """Run the stages on the inbox. None if a worker has the folder: it will do so itself."""
    with suppress(InUseError), own(state) as connection:
        if not has_mail(connection):
            return []
        return Worker(settings, connection, Outbox(connection, None)).step([], end=True)
    return None

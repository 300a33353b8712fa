"""The console as a stage of `reid serve`. It is in no group: it reads every partition into a view of its own."""

import logging
import sqlite3
import time
from contextlib import ExitStack
from typing import Any, Literal

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from reid.events import Raw
from reid_services.console.core import Console, UnavailableError
from reid_services.console.desk import kafka_folder
from reid_services.console.server import serving, way_in
from reid_services.console.topics import Feeder
from reid_services.console.view import View
from reid_services.embedded.folder import InUseError, own
from reid_services.kafka.clients import end_offsets, is_listening, new_admin, new_consumer, new_producer
from reid_services.kafka.inbox import Inbox, Queue
from reid_services.kafka.sending import record_for
from reid_services.kafka.service import Service
from reid_services.kafka.topics import ACCESS, describe, ensure_topics, full_name

log = logging.getLogger(__name__)

POLL_S = 0.25
PROBE_S = 3.0
SEND_S = 10.0
BEHIND = 2000  # Records.
# Caught up with before the rest: no forgotten person shows even for a moment, and crops get their camera's offset.
FIRST = ("commands", "links")
BROKER_DOWN = "The broker cannot be reached. What you see may be out of date, and nothing can be sent."
CATCHING_UP = "The console is catching up with the topics, so the latest links may be missing."


class Sender:
    def __init__(self, service: Service) -> None:
        self.problem: str | None = None
        self.producer: KafkaProducer = None
        self._settings = service.settings

    def send(self, kind: Literal["label", "command"], messages: list[bytes]) -> None:
        if self.producer is None or self.problem == BROKER_DOWN:
            raise UnavailableError("The broker cannot be reached, so this was not sent.")
        try:
            for send in [self.producer.send(*record_for(self._settings, Raw(kind, data, ""))) for data in messages]:
                send.get(SEND_S)
        except KafkaError as error:
            raise UnavailableError(f"The broker did not confirm this ({type(error).__name__}). Try again.") from None


class ConsoleStage:
    def __init__(self, service: Service) -> None:
        self._service, self._settings = service, service.settings
        self._sender = Sender(service)

    def run(self) -> None:
        """The pages are up before the broker is, so that they can say what is wrong."""
        service, folder = self._service, kafka_folder(self._settings)
        with ExitStack() as stack:
            db = self._take_folder(stack)
            if db is None:
                return
            db.execute("PRAGMA synchronous = NORMAL")  # What a power cut loses is read again.
            self._sender.problem = None if is_listening(self._settings) else BROKER_DOWN
            console = Console(self._settings, folder, self._sender)
            url = stack.enter_context(serving(console))
            has_users = any(kind != "link" for kind, *_ in console.desk.grants())
            log.info("%s", f"The console is at {url}." if has_users else way_in(console, url))
            if service.wait_for_broker():
                self._follow(db)

    def _take_folder(self, stack: ExitStack) -> sqlite3.Connection | None:
        """Replicas on one machine share a folder by default. One serves, and the others stand by."""
        folder, told = kafka_folder(self._settings), False
        while not self._service.stopping.is_set():
            try:
                return stack.enter_context(own(folder, create=True, patience_s=1))
            except InUseError:
                self._service.advance()
                if not told:
                    log.info("another console is using %s; standing by", folder)
                told = True
        return None

    def _follow(self, db: sqlite3.Connection) -> None:
        service, view = self._service, View(db, self._settings)
        feeder, inbox = Feeder(view), Inbox(self._settings)
        sources = self._sources(db, view)
        self._sender.producer = new_producer(self._settings, linger_ms=0, max_block_ms=1000 * SEND_S)
        queues: dict[str, list[Queue]] = {}
        early, heard_at, down = True, time.monotonic(), False

        def begin(topics: list[str]) -> None:
            for topic in topics:
                id, count = sources[topic]
                saved = dict(db.execute("SELECT partition, offset FROM view_positions WHERE topic = ?", (id,)))
                name = full_name(self._settings, topic)
                queues[id] = [inbox.open(TopicPartition(name, n), saved.get(n, 0)) for n in range(count)]

        begin(list(FIRST))
        with new_consumer(self._settings) as consumer:
            ends = end_offsets(consumer, [queue.partition for each in queues.values() for queue in each])
        while not service.stopping.is_set():
            inbox.fill(POLL_S)
            if _take_in(db, feeder, queues):
                heard_at, down = time.monotonic(), False
            elif time.monotonic() - heard_at > PROBE_S:
                heard_at, down = time.monotonic(), not is_listening(self._settings)
            every = [queue for each in queues.values() for queue in each]
            if early and all(queue.position() >= ends[queue.partition] for queue in every):
                early = False
                begin([topic for topic in sources if topic not in FIRST])
            lag = sum(queue.lag() for queue in every)
            service.metrics.lag.labels("console").set(lag)
            self._sender.problem = BROKER_DOWN if down else CATCHING_UP if early or lag > BEHIND else None
            service.advance("waiting for the broker" if down else None)

    def _sources(self, db: sqlite3.Connection, view: View) -> dict[str, tuple[str, int]]:
        """Each topic's id and partitions. Offsets mean nothing in a topic that was made anew, so the view goes too."""
        access = ACCESS["console"]
        counts = ensure_topics(self._settings, {*access.reads, *access.writes})
        with new_admin(self._settings) as admin:
            found = describe(admin, self._settings, access.reads)
        sources = {topic: (f"{topic} {each.get('topic_id')}", counts[topic]) for topic, each in found.items()}
        known = {id for (id,) in db.execute("SELECT topic FROM view_positions")}
        if known - {id for id, _ in sources.values()}:
            log.warning("the topics are not those that the view was built from; building it again")
            with db:
                db.execute("BEGIN IMMEDIATE")
                view.clear()
        return sources


def _take_in(db: sqlite3.Connection, feeder: Feeder, queues: dict[str, list[Queue]]) -> bool:
    """The view and its positions change together. False if nothing was waiting."""
    waiting = [(id, queue) for id, each in queues.items() for queue in each if queue.records]
    if not waiting:
        return False
    with db:
        db.execute("BEGIN IMMEDIATE")
        for id, queue in waiting:
            records: list[Any] = [queue.pop() for _ in range(len(queue.records))]
            feeder.feed(records)
            queue.unreadable.clear()
            position = feeder.unfinished.get(queue.partition, records[-1].offset + 1)
            db.execute(
                "INSERT OR REPLACE INTO view_positions VALUES (?, ?, ?)", (id, queue.partition.partition, position)
            )
    if feeder.erased:
        feeder.erased = False
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log would keep what was deleted.
    return True

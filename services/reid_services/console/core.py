"""What the API's routes share."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

from msgspec import json

from reid.embedding.network import network_for
from reid.messages import Command, Label, Side
from reid.stages.embedder import Embeds
from reid.times import write_time
from reid_services.console import review
from reid_services.console.corrections import Judgement
from reid_services.console.desk import Desk, User
from reid_services.console.likeness import Likeness
from reid_services.console.shapes import Sent, SentLabel
from reid_services.console.view import View
from reid_services.console.view.labels import ruling
from reid_services.embedded.folder import connect
from reid_services.settings import ServiceSettings

EXPIRE_S, PRUNE_S = 60.0, 5.0
REMEMBERED_PAIRS = 1000


class UnavailableError(Exception):
    """The stages cannot be reached just now."""


class Outlet(Protocol):
    """The way to the stages."""

    problem: str | None

    def send(self, kind: Literal["label", "command"], messages: list[bytes]) -> None: ...


class Console:
    def __init__(self, settings: ServiceSettings, folder: Path, outlet: Outlet) -> None:
        self.settings, self.folder, self.outlet = settings, folder, outlet
        with self.reading() as db:
            View(db, settings).expire(time.time())
        self.desk = Desk(folder)
        self.likeness = Likeness()
        self._expired_at = time.monotonic()
        self._sending = threading.Lock()
        self._sent_at: dict[tuple[str, str], float] = {}

    @cached_property
    def network(self) -> Embeds:
        """For photos. They are embedded here, so that they are never written to a topic or a disk."""
        return network_for(self.settings)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with closing(connect(self.folder)) as db:
            yield db

    def label(self, db: sqlite3.Connection, user: User, site: str, judgements: list[Judgement]) -> Sent:
        with self._sending:
            sent = [SentLabel(a=a, b=b, same=same, time=self._next_time(db, site, a, b)) for a, b, same in judgements]
            for each in sent:
                self.desk.audit(
                    user.name, "withdraw" if each.same is None else "label", a=each.a, b=each.b, same=each.same
                )
            labels = (Label(Side(each.a), Side(each.b), each.same, each.time, site, user.name) for each in sent)
            self.outlet.send("label", [json.encode(label) for label in labels])
            for judgement in judgements:
                review.note_answer(self.desk, user, site, *judgement)
        return Sent(labels=sent)

    def command(self, user: User, action: str, command: Command) -> None:
        self.desk.audit(user.name, action, site=command.site, identity=command.identity, model=command.model)
        self.outlet.send("command", [json.encode(command)])

    def keep_house(self) -> None:
        """Retention holds while no worker runs, too."""
        with self.reading() as db:
            if time.monotonic() - self._expired_at > EXPIRE_S:
                self._expired_at = time.monotonic()
                self.desk.expire(self.settings.keep_audit)
                View(db, self.settings).expire(time.time())
                if db.total_changes:
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self.likeness.tend(db)

    def _next_time(self, db: sqlite3.Connection, site: str, a: str, b: str) -> str:
        """Later than any label on the pair, whichever clock that one went by, or this one would not replace it."""
        pair = min(a, b), max(a, b)
        latest = max(self._sent_at.pop(pair, 0.0), ruling(db, site, *pair).time or 0.0)
        self._sent_at = dict(list(self._sent_at.items())[-REMEMBERED_PAIRS:]) | {pair: max(time.time(), latest + 0.002)}
        return write_time(self._sent_at[pair])

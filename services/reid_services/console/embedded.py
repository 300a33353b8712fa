"""The console over a state folder. It leaves labels in the inbox, and takes them in itself when no worker runs."""

import logging
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal

from reid.errors import ReidError
from reid_services.console.core import Console
from reid_services.console.server import serving, way_in
from reid_services.embedded.folder import InUseError, connect, has_mail, own, post
from reid_services.embedded.outbox import Outbox, open_outbox
from reid_services.embedded.report import Report
from reid_services.embedded.running import run_files
from reid_services.embedded.worker import Worker
from reid_services.settings import ServiceSettings
from reid_services.signals import stop_signals

log = logging.getLogger(__name__)

POLL_S = 0.1
RETRY_S = 5.0
FIT_AFTER_S = 4.0  # A fit would hold up the next label, so it waits for a pause.
UNLOAD_AFTER_S = 900.0


class Attendant:
    """It holds the folder only for the moment of each step, so that a worker can start at any time.

    The stages stay loaded between steps, until somebody else writes to the database. SQLite tells of writes by any
    other connection, so all of ours go through one, on one thread.
    """

    def __init__(self, settings: ServiceSettings, state: Path) -> None:
        self.problem: str | None = None
        self.out: Path | None = None  # For the links. With none, they wait in the folder for the next run.
        self._settings, self._state = settings, state
        self._thread = ThreadPoolExecutor(1)
        self._db = self._thread.submit(connect, state).result()
        self._files = ExitStack()
        self._worker: Worker | None = None
        self._version = 0
        self._mail_at = 0.0
        self._unfitted = False

    def send(self, kind: Literal["label", "command"], messages: list[bytes]) -> None:
        def leave() -> None:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                for message in messages:
                    post(self._db, kind, message)

        self._thread.submit(leave).result()

    def attend(self) -> None:
        """Call this often."""
        self._thread.submit(self._attend).result()

    def attend_until_stopped(self, greeting: str) -> None:
        with stop_signals() as stopping:
            sys.stderr.write(greeting)
            while not stopping.wait(RETRY_S if self.problem else POLL_S):
                self.attend()

    def close(self) -> None:
        self._thread.submit(self._unload)
        self._thread.submit(self._db.close)
        self._thread.shutdown()

    def _attend(self) -> None:
        idle = time.monotonic() - self._mail_at
        try:
            self._unload_if_stale(idle > UNLOAD_AFTER_S)
            if (mail := has_mail(self._db)) or (self._unfitted and idle > FIT_AFTER_S):
                with own(self._state):
                    self._step(fit=not mail)
            self.problem = None
        except InUseError:
            self._unfitted = False
        except (ReidError, OSError, sqlite3.Error) as error:
            self._db.rollback()
            self._unload()
            self.problem = f"Labels are waiting, and cannot be taken in: {error}"
            log.error("%s", self.problem)

    def _step(self, *, fit: bool) -> None:
        self._unload_if_stale()
        if self._worker is None:
            opened = self.out and self._files.enter_context(open_outbox(self._db, self.out, resume=True))
            self._worker = Worker(self._settings, self._db, opened or Outbox(self._db, None))
        self._worker.step([], end=fit)
        self._worker.finish()
        self._mail_at, self._unfitted = time.monotonic(), not fit

    def _unload_if_stale(self, unused: bool = False) -> None:
        version = self._db.execute("PRAGMA data_version").fetchone()[0]
        if unused or version != self._version:
            self._version = version
            self._unload()

    def _unload(self) -> None:
        self._worker = None
        self._files.close()


@contextmanager
def open_console(settings: ServiceSettings, state: Path) -> Iterator[tuple[Console, Attendant, str]]:
    """With its address."""
    with closing(Attendant(settings, state)) as attendant:
        console = Console(settings, state, attendant)
        with serving(console) as url:
            sys.stderr.write(f"{way_in(console, url)}\n")
            yield console, attendant, url


def run_with_console(
    settings: ServiceSettings, detections: Path, labels: Path | None, out: Path | None, state: Path | None
) -> Report:
    with state_folder(state) as folder, open_console(settings, folder) as (_, attendant, _):
        report = run_files(settings, detections, labels, out, folder)
        if not (report.stopped or report.nothing_was_usable()):
            attendant.out = out or Path("-")
            attendant.attend_until_stopped("The input has ended. The console stays open until Ctrl+C.\n")
    return report


@contextmanager
def state_folder(state: Path | None) -> Iterator[Path]:
    """The one given, made if need be, or else one that is removed at the end."""
    with ExitStack() as stack:
        state = state or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reid-")))
        state.mkdir(0o700, parents=True, exist_ok=True)
        connect(state, create=True).close()
        yield state

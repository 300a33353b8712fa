"""A state folder: one SQLite database, one worker, and an inbox for everybody else."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from reid.errors import ReidError
from reid.events import Raw
from reid.store import FORMAT

DATABASE, LOCK = "state.db", "worker.lock"
BUSY_S = 60
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS inbox (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, data BLOB)",
    # Links that are committed and may not have been written out, and where in which file they belong.
    "CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY, path TEXT, start INTEGER, links BLOB, made)",
)


class InUseError(ReidError):
    pass


def connect(state: Path | None, *, create: bool = False) -> sqlite3.Connection:
    """With no folder, a private database that leaves nothing behind. Transactions are the caller's to begin."""
    if state and not create and not (state / DATABASE).exists():
        raise ReidError(f"{state} is not a state folder: `reid run --state` makes one")
    if state:
        (state / DATABASE).touch(0o600)  # SQLite gives its journal the same permissions.
    connection = sqlite3.connect(state / DATABASE if state else "", BUSY_S, isolation_level=None)
    try:
        version = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.DatabaseError as error:
        raise ReidError(f"cannot read the state in {state}: {error}") from None
    if version > FORMAT:
        raise ReidError(f"{state} has format {version}, and this release reads up to {FORMAT}: upgrade reid-worker")
    if not version:
        connection.execute("PRAGMA page_size = 16384")  # A look is 4 kB.
        connection.execute(f"PRAGMA journal_mode = {'WAL' if state else 'OFF'}")
        for statement in (*SCHEMA, f"PRAGMA user_version = {FORMAT}"):
            connection.execute(statement)
    # What expires or is forgotten must not linger in free pages.
    connection.execute(f"PRAGMA secure_delete = {'ON' if state else 'OFF'}")
    connection.execute("PRAGMA cache_size = -32000")
    return connection


@contextmanager
def own(state: Path | None, *, create: bool = False, patience_s: float = 0) -> Iterator[sqlite3.Connection]:
    """The database, for the one process that may run the stages on it."""
    lock = None
    if state:
        if create:
            state.mkdir(0o700, parents=True, exist_ok=True)
        else:
            connect(state).close()
        lock = FileLock(state / LOCK)
        try:
            lock.acquire(patience_s)
        except Timeout:
            raise InUseError(f"another worker is using {state}: stop it, or give each its own folder") from None
    try:
        with closing(connect(state, create=create)) as connection:
            yield connection
    except sqlite3.Error as error:
        where = f"the state in {state}" if state else "the temporary state"
        raise ReidError(f"cannot use {where}: {error}. What was committed is safe; mend that, and run again") from None
    finally:
        if lock:
            lock.release()


def leave_message(state: Path, kind: Literal["label", "command"], data: bytes) -> int:
    """For whichever worker has the folder, now or next. Gives the message's number."""
    with closing(connect(state)) as connection:
        return post(connection, kind, data)


def post(connection: sqlite3.Connection, kind: Literal["label", "command"], data: bytes) -> int:
    return connection.execute("INSERT INTO inbox (kind, data) VALUES (?, ?)", (kind, data)).lastrowid or 0


def has_mail(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM inbox").fetchone() is not None


def take_mail(connection: sqlite3.Connection, arrival: float) -> list[Raw]:
    rows = sorted(connection.execute("DELETE FROM inbox RETURNING number, kind, data"))
    return [Raw(kind, data, f"the inbox, message {number}", arrival) for number, kind, data in rows]

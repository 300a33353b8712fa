"""Writing links out so that a file holds each revision once, wherever the worker is stopped.

Links are committed with the state, together with the place in the file where they belong, and written afterwards.
"""

import os
import sqlite3
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


class Outbox:
    """With no file, links stay in the database for the next run that has one."""

    def __init__(self, connection: sqlite3.Connection, file: BinaryIO | None, path: str | None = None) -> None:
        """`path` is given if the file is one that can be mended."""
        self._connection, self._file, self._path = connection, file, path
        self._unwritten = b""
        if file is None:
            return
        rows = connection.execute("SELECT path, start, links FROM outbox ORDER BY number").fetchall()
        if rows and path and rows[0][0] == path and rows[0][1] <= file.tell() <= rows[0][1] + len(rows[0][2]):
            file.truncate(rows[0][1])
            file.seek(rows[0][1])
        self._unwritten = b"".join(links for _, _, links in rows)

    def stage(self, links: bytes) -> None:
        """Within the transaction that made them. What was written since the last one is now done with."""
        if self._file:
            self._connection.execute("DELETE FROM outbox")
            links = self._unwritten = self._unwritten + links
        if links:
            start = self._file.tell() if self._file and self._path else 0
            self._connection.execute(
                "INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?)", (self._path, start, links, time.time())
            )

    def expire(self, made_before: float) -> None:
        self._connection.execute("DELETE FROM outbox WHERE made < ?", (made_before,))

    def write(self) -> None:
        """After the commit."""
        if self._file and self._unwritten:
            self._file.write(self._unwritten)
            self._file.flush()
            if self._path:
                os.fsync(self._file.fileno())
            self._unwritten = b""


@contextmanager
def open_outbox(connection: sqlite3.Connection, out: Path | None, *, resume: bool) -> Iterator[Outbox]:
    """A run that resumes a state adds to the file. Any other replaces it."""
    if out is None or out == Path("-"):
        yield Outbox(connection, sys.stdout.buffer)
        return
    with out.open("ab" if resume else "wb") as file:
        regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        yield Outbox(connection, file, str(out.resolve()) if regular else None)

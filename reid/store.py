"""A stage's state: typed tables over SQLite, whose changes a driver commits together with the output."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import msgpack

Value = TypeVar("Value")

# Of what the stages store, in a state folder or in topics. Raising it takes a migration, and a test of that.
FORMAT = 1

SCHEMA = (
    "CREATE TABLE IF NOT EXISTS state (name TEXT, key TEXT, expires REAL, value BLOB, PRIMARY KEY (name, key))",
    "CREATE INDEX IF NOT EXISTS state_expiry ON state (expires) WHERE expires IS NOT NULL",
)
LAST_CHARACTER = "\U0010ffff"


class Change(NamedTuple):
    name: str
    key: str
    expires: float | None
    value: bytes | None  # None deletes.


def encode(value: object) -> bytes:
    """MessagePack, with NumPy arrays."""
    return msgpack.encode(value, enc_hook=lambda array: (array.dtype.str, array.shape, array.tobytes()))


def decode(data: bytes, kind: Any) -> Any:
    return _decoder(kind).decode(data)


@cache
def _decoder(kind: Any) -> "msgpack.Decoder[Any]":
    return msgpack.Decoder(kind, dec_hook=lambda _, item: np.frombuffer(item[2], item[0]).reshape(item[1]).copy())


class Store:
    """The driver owns the connection and its transactions, and lends the wall clock by which rows expire."""

    def __init__(self, connection: sqlite3.Connection | None = None, wall: Callable[[], float] = time.time) -> None:
        # An empty name is a private file that SQLite removes on closing.
        self.connection = connection or sqlite3.connect("")
        self.wall = wall
        self._tables: dict[str, Table[Any]] = {}
        for statement in SCHEMA:
            self.connection.execute(statement)

    def table(self, name: str, kind: type[Value], keep: float | None = None, *, renew: bool = False) -> "Table[Value]":
        """Rows live `keep` seconds from their first write or, with `renew`, from their last."""
        return self._tables.setdefault(name, Table(self, name, kind, keep, renew))

    def flush(self) -> list[Change]:
        """Write what the stages have changed since the last call, and say what that was."""
        changes = [change for table in self._tables.values() for change in table.take_changes()]
        self.apply(changes)
        return changes

    def expire(self) -> list[Change]:
        """Delete the rows whose time is up."""
        rows = self.connection.execute("DELETE FROM state WHERE expires <= ? RETURNING name, key", (self.wall(),))
        return [Change(name, key, None, None) for name, key in rows]

    def apply(self, changes: list[Change]) -> None:
        for change in changes:
            if change.value is None:
                self.connection.execute("DELETE FROM state WHERE name = ? AND key = ?", change[:2])
            else:
                self.connection.execute("INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?)", change)


class Table(Generic[Value]):
    """Values are encoded at the flush, so one that changes many times in a batch is written once."""

    def __init__(self, store: Store, name: str, kind: type[Value], keep: float | None, renew: bool) -> None:
        self._store = store
        self._name = name
        self._kind = kind
        self._keep = keep
        self._renew = renew
        self._changed: dict[str, Value | None] = {}

    def get(self, key: str) -> Value | None:
        if key in self._changed:
            return self._changed[key]
        row = self._select("value", key)
        return None if row is None else self._decode(row[0])

    def put(self, key: str, value: Value) -> None:
        self._changed[key] = value

    def delete(self, key: str) -> None:
        self._changed[key] = None

    def items(self, prefix: str = "") -> Iterator[tuple[str, Value]]:
        """The rows whose key starts with the prefix, in key order."""
        for key in self.keys(prefix):
            if (value := self.get(key)) is not None:
                yield key, value

    def keys(self, prefix: str = "") -> list[str]:
        query = "SELECT key FROM state WHERE name = ? AND key BETWEEN ? AND ?"
        stored = self._store.connection.execute(query, (self._name, prefix, prefix + LAST_CHARACTER))
        keys = {key for (key,) in stored} | {key for key in self._changed if key.startswith(prefix)}
        return sorted(key for key in keys if self._changed.get(key, True) is not None)

    def clear(self, prefix: str = "") -> None:
        self._changed |= dict.fromkeys(self.keys(prefix))

    def take_changes(self) -> list[Change]:
        changed, self._changed = self._changed, {}
        return [
            Change(self._name, key, None, None)
            if value is None
            else Change(self._name, key, self._expiry(key), encode(value))
            for key, value in changed.items()
        ]

    def _expiry(self, key: str) -> float | None:
        if self._keep is None:
            return None
        row = None if self._renew else self._select("expires", key)
        return float(row[0]) if row else self._store.wall() + self._keep

    def _select(self, column: str, key: str) -> Any:
        query = f"SELECT {column} FROM state WHERE name = ? AND key = ?"
        return self._store.connection.execute(query, (self._name, key)).fetchone()

    def _decode(self, data: bytes) -> Value:
        value: Value = decode(data, self._kind)
        return value

"""What is the console's own and cannot be rebuilt: who may come in, what they did, and who has which pair."""

import hashlib
import logging
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import json
from platformdirs import user_state_path

from reid.errors import ReidError
from reid.settings import DAY, HOUR
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)

Role = Literal["viewer", "operator", "admin"]
Kind = Literal["link", "session", "token"]
ROLES: tuple[Role, ...] = ("viewer", "operator", "admin")
LIFE_S = {"link": HOUR, "session": 7 * DAY, "token": 365 * DAY}

MAX_NAME = 200
USUAL_PORT = 8470
DATABASE, FORMAT = "console.db", 1
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS grants (digest TEXT PRIMARY KEY, kind TEXT, name TEXT, role TEXT, expires REAL);
CREATE TABLE IF NOT EXISTS audit (number INTEGER PRIMARY KEY, time REAL, name TEXT, action TEXT, detail BLOB);
CREATE INDEX IF NOT EXISTS audit_by_time ON audit (time);
CREATE TABLE IF NOT EXISTS leases (
    a TEXT, b TEXT, site TEXT, holder TEXT, rank REAL, expires REAL, PRIMARY KEY (a, b)
);
CREATE TABLE IF NOT EXISTS skips (name TEXT, a TEXT, b TEXT, expires REAL, PRIMARY KEY (name, a, b));
CREATE TABLE IF NOT EXISTS address (url TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class User(NamedTuple):
    name: str
    role: Role
    key: str  # Tells apart two people who signed in under one name.

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def kafka_folder(settings: ServiceSettings) -> Path:
    return settings.console_state or user_state_path("reid-worker") / f"console-{settings.prefix}"


def address(settings: ServiceSettings, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.console_host, settings.console_host)
    return (settings.console_url or f"http://{f'[{host}]' if ':' in host else host}:{port}").rstrip("/")


def sign_in_link(desk: "Desk", url: str, name: str, role: Role) -> str:
    return f"{url}/sign-in?code={desk.grant('link', name, role)}"


class Desk:
    """Only a secret's digest is stored. Any thread or process may use the desk."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / DATABASE
        self._path.touch(0o600)
        try:
            # While one connection is open, the others need not fold the log into the file each time they close.
            self._anchor = db = self._connect()
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if not version:
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(SCHEMA)
        except sqlite3.DatabaseError as error:
            raise ReidError(f"cannot use {self._path}: {error}") from None
        if version > FORMAT:
            raise ReidError(f"{self._path} has format {version}, and this release reads up to {FORMAT}: upgrade")

    def close(self) -> None:
        self._anchor.close()

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with closing(self._connect()) as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def note_address(self, url: str) -> None:
        with self.open() as db:
            db.execute("INSERT OR REPLACE INTO address (rowid, url) VALUES (1, ?)", (url,))

    def last_address(self) -> str | None:
        with self.open() as db:
            return next((url for (url,) in db.execute("SELECT url FROM address")), None)

    def grant(self, kind: Kind, name: str, role: Role, life_s: float | None = None) -> str:
        secret = f"reid_{secrets.token_urlsafe(32)}"
        with self.open() as db:
            row = _digest(secret), kind, name, role, time.time() + (life_s or LIFE_S[kind])
            db.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?)", row)
        return secret

    def recognise(self, kind: Kind, secret: str) -> User | None:
        """A link is used up."""
        where = "FROM grants WHERE digest = ? AND kind = ? AND expires > ?"
        query = (
            f"DELETE {where} RETURNING name, role, digest" if kind == "link" else f"SELECT name, role, digest {where}"
        )
        with closing(self._connect()) as db:
            rows = db.execute(query, (_digest(secret), kind, time.time())).fetchall()
        return User(*rows[0]) if rows else None

    def grants(self) -> list[tuple[Kind, str, Role, float]]:
        with self.open() as db:
            query = "SELECT kind, name, role, expires FROM grants WHERE expires > ? ORDER BY name, expires"
            return db.execute(query, (time.time(),)).fetchall()

    def revoke(self, name: str) -> int:
        with self.open() as db:
            return db.execute("DELETE FROM grants WHERE name = ?", (name,)).rowcount

    def sign_out(self, user: User) -> None:
        with self.open() as db:
            db.execute("DELETE FROM grants WHERE digest = ? AND kind = 'session'", (user.key,))

    def audit(self, name: str, action: str, **detail: object) -> None:
        """Call this first: what cannot be recorded is not done."""
        data = json.encode({key: value for key, value in detail.items() if value is not None})
        with self.open() as db:
            db.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?)", (time.time(), name, action, data))
        log.info("audit: %r did %s %s", name, action, data.decode())

    def expire(self, keep_audit: float) -> None:
        with self.open() as db:
            for table in ("grants", "leases", "skips"):
                db.execute(f"DELETE FROM {table} WHERE expires <= ?", (time.time(),))
            db.execute("DELETE FROM audit WHERE time <= ?", (time.time() - keep_audit,))

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, 30, isolation_level=None)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()

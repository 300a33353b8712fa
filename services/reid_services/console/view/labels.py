"""Questions, the labels that answer them, and the stages' refusals."""

import sqlite3
from typing import NamedTuple

from msgspec import msgpack

from reid.events import Target, Verdict
from reid.messages import Link, Question, Rejected
from reid.site.sightings import LABEL_SLACK_S
from reid_services.console.view.erasure import is_erased

REFUSALS = ("contradiction", "expired", "label", "command")


class Ruling(NamedTuple):
    same: bool | None = None  # What stands.
    time: float | None = None  # The latest of any label on the pair.
    refusal: str | None = None  # Why the last one to come was not taken.


class Labels:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def ask(self, question: Question, expires: float) -> None:
        a, b = sorted((question.a.sighting, question.b.sighting))
        if not is_erased(self._db, question.site, a, b):
            row = question.site, a, b, question.probability, question.worth, expires
            self._db.execute("INSERT OR IGNORE INTO view_questions VALUES (?, ?, ?, ?, ?, 1, NULL, ?)", row)
            self._answer(question.site, a, b)

    def add(self, verdict: Verdict, expires: float) -> None:
        sides = [Target(side.sighting, side.camera, side.track, side.time) for side in (verdict.a, verdict.b)]
        query = "DELETE FROM view_refusals WHERE origin = ? RETURNING detail"
        refusal = next((detail for (detail,) in self._db.execute(query, (verdict.origin,)).fetchall()), None)
        added = self._db.execute(
            """INSERT INTO view_labels (site, same, time, operator, origin, refusal, expires)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            (verdict.site, verdict.same, verdict.time, verdict.operator, verdict.origin, refusal, expires),
        )
        self._resolve(added.lastrowid or 0, verdict.site, sides)

    def wake(self, link: Link) -> None:
        """Labels that name this link's track may have been waiting for it."""
        query = "SELECT number, sides FROM view_labels WHERE awaited = ?"
        for number, sides in self._db.execute(query, (_track_key(link.site, link.camera, link.track),)).fetchall():
            self._resolve(number, link.site, msgpack.decode(sides, type=list[Target]))

    def refuse(self, rejected: Rejected, at: float, expires: float) -> None:
        if rejected.reason not in REFUSALS:
            return
        labels = self._db.execute(
            """UPDATE view_labels SET refusal = ? WHERE number = (SELECT max(number) FROM view_labels WHERE origin = ?)
            RETURNING site, a, b""",
            (rejected.detail, rejected.origin),
        ).fetchall()
        if labels:
            self._answer(*labels[0])
        else:  # It is about a command, or has overtaken its label.
            row = rejected.origin, rejected.reason, rejected.detail, at, expires
            self._db.execute("INSERT INTO view_refusals VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def _resolve(self, number: int, site: str, sides: list[Target]) -> None:
        db, ids = self._db, []
        for side in sides:
            if not (id := find_sighting(db, site, side)):
                waiting = msgpack.encode(sides), _track_key(site, side.camera, side.track), number
                db.execute("UPDATE view_labels SET sides = ?, awaited = ? WHERE number = ?", waiting)
                return
            ids.append(id)
        a, b = sorted(ids)
        if is_erased(db, site, a, b):
            db.execute("DELETE FROM view_labels WHERE number = ?", (number,))
        else:
            query = "UPDATE view_labels SET a = ?, b = ?, sides = NULL, awaited = NULL WHERE number = ?"
            db.execute(query, (a, b, number))
            self._answer(site, a, b)

    def _answer(self, site: str, a: str, b: str) -> None:
        """A refused answer closes its question too: other labels have settled it, or it has expired."""
        same, _, refusal = ruling(self._db, site, a, b)
        query = "UPDATE view_questions SET open = ?, answer = ? WHERE a = ? AND b = ? AND site = ?"
        self._db.execute(query, (same is None and refusal is None, same, a, b, site))


def find_sighting(db: sqlite3.Connection, site: str, side: Target) -> str | None:
    if side.time is None:
        return side.sighting
    row = db.execute(
        """SELECT id FROM view_sightings WHERE site = ? AND camera = ? AND track = ?
        AND ? + offset BETWEEN start - ?5 AND stop + ?5""",
        (site, side.camera, side.track, side.time, LABEL_SLACK_S),
    ).fetchone()
    return row[0] if row else None


def ruling(db: sqlite3.Connection, site: str, a: str, b: str) -> Ruling:
    """As in the stages, a label replaces the one before it unless its time is earlier."""
    same = since = latest = refusal = None
    query = "SELECT same, time, refusal FROM view_labels WHERE a = ? AND b = ? AND site = ? ORDER BY number"
    for verdict, time, refusal in db.execute(query, (a, b, site)):
        latest = max(latest or 0, time or 0) or None
        if refusal is None and not (since and time and time < since):
            same, since = None if verdict is None else bool(verdict), time
    return Ruling(same, latest, refusal)


def _track_key(site: str, camera: str | None, track: str | None) -> str:
    return repr((site, camera, track))

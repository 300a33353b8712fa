"""Reading sightings and identities from the view."""

import csv
import io
import sqlite3
from typing import NamedTuple

from msgspec import json

from reid.settings import DAY
from reid.times import MILLISECONDS_FROM, write_time
from reid_services.console.shapes import Identity, Links, Sighting

# A search by time does not look for sightings that began further back than this.
LONGEST_SIGHTING_S = DAY
CSV_COLUMNS = ("identity", "site", "sighting", "camera", "track", "first_seen", "last_seen", "probability", "reason")
FORMULA_STARTS = tuple("=+-@＝＋－＠")


class MissingError(Exception):
    """It has expired, has been forgotten, or never was."""


class Scope(NamedTuple):
    site: str
    camera: str | None = None
    since: float = 0.0
    until: float = MILLISECONDS_FROM

    def described(self) -> dict[str, str | None]:
        since = write_time(self.since) if self.since else None
        until = write_time(self.until) if self.until < MILLISECONDS_FROM else None
        return {"site": self.site, "camera": self.camera, "since": since, "until": until}


def select(db: sqlite3.Connection, condition: str, *values: object) -> list[Sighting]:
    rows = db.execute(f"SELECT link, start, stop FROM view_sightings WHERE {condition}", values).fetchall()
    return [_sighting(db, *row) for row in rows]


def get_sighting(db: sqlite3.Connection, id: str) -> Sighting:
    if found := select(db, "id = ?", id):
        return found[0]
    raise MissingError("There is no such sighting. It may have expired or been erased.")


def get_identity(db: sqlite3.Connection, id: str, limit: int = -1, skip: int = 0) -> Identity:
    site, count = db.execute("SELECT site, count(*) FROM view_sightings WHERE identity = ?", (id,)).fetchone()
    if not count:
        raise MissingError("There is no such identity. It may have been joined to another, expired or been erased.")
    latest = select(db, "identity = ? ORDER BY start DESC LIMIT ? OFFSET ?", id, limit, skip)
    return Identity(identity=id, site=site, count=count, sightings=latest[::-1])


def get_picture(db: sqlite3.Connection, id: str) -> bytes:
    query = "SELECT jpeg FROM view_crops JOIN view_crop_data USING (number) WHERE id = ? AND pictured"
    if row := db.execute(query, (id,)).fetchone():
        return bytes(row[0])
    raise MissingError("There is no such crop. It may have expired or been erased.")


def changed_links(db: sqlite3.Connection, site: str, after: int | None, limit: int) -> Links:
    """With no `after`, the latest."""
    order = "DESC" if after is None else "ASC"
    query = (
        f"SELECT number, link, start, stop FROM view_sightings WHERE site = ? AND number > ? ORDER BY number {order}"
    )
    rows = sorted(db.execute(f"{query} LIMIT ?", (site, after or 0, limit)))
    return Links(links=[_sighting(db, *row[1:]) for row in rows], cursor=rows[-1][0] if rows else after or 0)


def within(db: sqlite3.Connection, scope: Scope, limit: int, skip: int) -> list[Sighting]:
    """Those in view at some moment of the span, the latest first."""
    place = "site = ? AND camera = ?" if scope.camera else "site = ?"
    return select(
        db,
        f"{place} AND start BETWEEN ? AND ? AND stop >= ? ORDER BY start DESC LIMIT ? OFFSET ?",
        *filter(None, (scope.site, scope.camera)),
        *(scope.since - LONGEST_SIGHTING_S, scope.until, scope.since, limit, skip),
    )


def as_csv(sightings: list[Sighting]) -> bytes:
    """With a byte order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(CSV_COLUMNS)
    writer.writerows([_inert(getattr(each, column)) for column in CSV_COLUMNS] for each in sightings)
    return text.getvalue().encode("utf-8-sig")


def _inert(value: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value


def _sighting(db: sqlite3.Connection, link: bytes, start: float, stop: float) -> Sighting:
    fields = json.decode(link)
    crops = fields["crops"]
    query = f"SELECT id FROM view_crops WHERE pictured AND id IN ({', '.join('?' * len(crops))})"
    kept = {id for (id,) in db.execute(query, crops)}
    return Sighting(**fields, start=_time(start), stop=_time(stop), pictures=[id for id in crops if id in kept])


def _time(seconds: float) -> str:
    return write_time(min(max(seconds, 0), MILLISECONDS_FROM))

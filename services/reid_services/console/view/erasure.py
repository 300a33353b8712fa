"""Taking a forgotten sighting out of the view, and keeping it out."""

import sqlite3

from msgspec import json

from reid.messages import Link

# Marks a whole track. Its name alone would also be that of its first sighting, who may be somebody else.
TRACK = "track "


def erase(db: sqlite3.Connection, site: str, id: str, expires: float, root: str | None = None) -> None:
    """Every crop of its track goes: a link lists only some of them, and the track may still be open."""
    query = "DELETE FROM view_sightings WHERE id = ? AND site = ? RETURNING link"
    listed = [crop for (link,) in db.execute(query, (id, site)) for crop in json.decode(link, type=Link).crops]
    roots = {root or id}
    for crop in (id, *listed):
        roots.update(name for (name,) in db.execute("SELECT root FROM view_crops WHERE id = ?", (crop,)))
    db.executemany("DELETE FROM view_crops WHERE root = ? AND +site = ?", [(name, site) for name in roots])
    marks = [(site, mark, expires) for mark in (id, *(TRACK + name for name in roots))]
    db.executemany("INSERT OR REPLACE INTO view_erased VALUES (?, ?, ?)", marks)
    for table in ("labels", "questions"):
        db.execute(f"DELETE FROM view_{table} WHERE (a = ?1 OR b = ?1) AND +site = ?2", (id, site))


def is_erased(db: sqlite3.Connection, site: str, *marks: str) -> bool:
    query = f"SELECT 1 FROM view_erased WHERE site = ? AND id IN ({', '.join('?' * len(marks))})"
    return db.execute(query, (site, *marks)).fetchone() is not None

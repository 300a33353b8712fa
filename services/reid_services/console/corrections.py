"""What an operator means by taking a sighting out or joining two identities, as labels."""

import sqlite3
from typing import NamedTuple

from reid.errors import ReidError
from reid.times import read_time
from reid_services.console.shapes import Identity, Sighting
from reid_services.console.sightings import get_identity
from reid_services.console.view.labels import ruling

MOST_JOINED = 50  # Of each identity's sightings, the latest. The others go where these go.


class Judgement(NamedTuple):
    a: str
    b: str
    same: bool | None


def take_out(db: sqlite3.Connection, sighting: Sighting) -> list[Judgement]:
    """It differs from the sighting that it was linked to. Labels that tie it to the others are withdrawn first."""
    id = sighting.sighting
    others = [each for each in get_identity(db, sighting.identity).sightings if each.sighting != id]
    if not others:
        raise ReidError("This sighting is alone in its identity already.")
    labelled = db.execute("SELECT DISTINCT a, b FROM view_labels WHERE a = ?1 OR b = ?1", (id,)).fetchall()
    tied = [b if a == id else a for a, b in labelled if ruling(db, sighting.site, a, b).same]
    previous = sighting.previous.sighting if sighting.previous else None
    partner = min(
        _labellable(db, others),
        key=lambda each: (each.sighting not in tied, each.sighting != previous, _gap(sighting, each)),
    ).sighting
    return [*(Judgement(id, other, None) for other in tied if other != partner), Judgement(id, partner, False)]


def join(db: sqlite3.Connection, ours: Identity, theirs: Identity) -> list[Judgement]:
    """Each identity is tied together first. Otherwise the matcher might move one sighting across, and not all."""
    if ours.identity == theirs.identity:
        raise ReidError("These are one identity already.")
    if ours.site != theirs.site:
        raise ReidError("Nothing is linked across sites.")
    sides = [_labellable(db, each.sightings) for each in (ours, theirs)]
    anchors = min(((a, b) for a in sides[0] for b in sides[1]), key=lambda pair: _gap(*pair))
    pairs = [(anchor, each) for anchor, side in zip(anchors, sides, strict=True) for each in side if each is not anchor]
    ids = [(a.sighting, b.sighting) for a, b in (*pairs, anchors)]
    return [Judgement(a, b, True) for a, b in ids if not ruling(db, ours.site, min(a, b), max(a, b)).same]


def _labellable(db: sqlite3.Connection, sightings: list[Sighting]) -> list[Sighting]:
    query = "SELECT 1 FROM view_crops WHERE id = ?"
    if kept := [each for each in sightings if db.execute(query, (each.sighting,)).fetchone()]:
        return kept
    raise ReidError("These sightings have expired, so they can no longer be labelled.")


def _gap(a: Sighting, b: Sighting) -> float:
    return abs(read_time(a.start, None) - read_time(b.start, None))

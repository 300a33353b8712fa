"""Questions for operators, and their labels."""

import sqlite3
from typing import Annotated

from fastapi import APIRouter, Query

from reid.errors import ReidError, UnusableError
from reid.events import Target
from reid.intake.checks import track_name
from reid.messages import DEFAULT_SITE
from reid.times import read_time, write_time
from reid_services.console import review
from reid_services.console.api.needs import Core, Operator, Site, Viewer
from reid_services.console.corrections import Judgement
from reid_services.console.shapes import NewLabel, Pair, Questions, Sent, Side, Sighting, Skip
from reid_services.console.sightings import get_sighting
from reid_services.console.view.labels import find_sighting, ruling

router = APIRouter(tags=["feedback"])


@router.post("/review/next")
def next_questions(
    user: Operator, console: Core, site: Site, count: Annotated[int, Query(ge=1, le=20)] = 1
) -> Questions:
    """The pairs most worth a label. They are yours alone for two minutes, and asking again renews that."""
    with console.reading() as db:
        return review.deal(db, console.desk, user, site, count)


@router.post("/review/skip", status_code=204)
def skip(user: Operator, console: Core, body: Skip) -> None:
    """Leave a pair to the other operators."""
    if body.skipped:
        review.skip(console.desk, user, body.a, body.b, console.settings.keep_sightings)
    else:
        with console.reading() as db:
            review.unskip(console.desk, user, get_sighting(db, body.a).site, body.a, body.b)


@router.post("/labels", status_code=202)
def label(user: Operator, console: Core, body: NewLabel) -> Sent:
    """Say whether two sightings are one person. /api/pairs tells what came of it."""
    with console.reading() as db:
        a, b = (_find(db, console, body.site or DEFAULT_SITE, side) for side in (body.a, body.b))
        if a.site != b.site:
            raise ReidError("Nothing is linked across sites.")
        if a.sighting == b.sighting:
            raise ReidError("Both sides of the label are the same sighting.")
        return console.label(db, user, a.site, [Judgement(a.sighting, b.sighting, body.same)])


@router.get("/pairs/{a}/{b}")
def pair(_: Viewer, console: Core, a: str, b: str) -> Pair:
    """The label on two sightings, and whether they are linked."""
    with console.reading() as db:
        db.execute("BEGIN")
        one, other = get_sighting(db, a), get_sighting(db, b)
        same, time, refusal = ruling(db, one.site, min(a, b), max(a, b))
    linked = one.identity == other.identity
    return Pair(same=same, time=write_time(time) if time else None, refusal=refusal, linked=linked)


def _find(db: sqlite3.Connection, console: Core, site: str, side: Side) -> Sighting:
    if side.sighting:
        return get_sighting(db, side.sighting)
    if side.camera is None or side.track is None or side.time is None:
        raise UnusableError("field", "Each side of a label is {sighting} or {camera, track, time}.")
    target = Target(None, side.camera, track_name(side.track), read_time(side.time, console.settings.timezone))
    return get_sighting(db, find_sighting(db, site, target) or "")

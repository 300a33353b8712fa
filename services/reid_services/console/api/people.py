"""Sightings and identities, and correcting them."""

from fastapi import APIRouter, Response

from reid.messages import Command
from reid_services.console import corrections
from reid_services.console.api.needs import Admin, Core, Limit, Operator, Place, Viewer
from reid_services.console.shapes import Identity, Join, Sent, Sighting
from reid_services.console.sightings import as_csv, get_identity, get_picture, get_sighting

router = APIRouter(tags=["people"])


class Jpeg(Response):
    media_type = "image/jpeg"


class Csv(Response):
    media_type = "text/csv"


@router.get("/sightings/{id}")
def sighting(_: Viewer, console: Core, id: str) -> Sighting:
    """One sighting's latest link."""
    with console.reading() as db:
        return get_sighting(db, id)


@router.get("/crops/{id}", response_class=Jpeg)
def crop(_: Viewer, console: Core, id: str) -> Response:
    """One of a sighting's `pictures`."""
    with console.reading() as db:
        return Jpeg(get_picture(db, id))


@router.post("/sightings/{id}/take-out", status_code=202)
def take_out(user: Operator, console: Core, id: str) -> Sent:
    """Part a sighting from its identity. Others that are more like it than like the rest go with it."""
    with console.reading() as db:
        found = get_sighting(db, id)
        return console.label(db, user, found.site, corrections.take_out(db, found))


@router.get("/identities/{id}")
def identity(_: Viewer, console: Core, id: str, limit: Limit = 100, skip: Place = 0) -> Identity:
    """One person's path."""
    with console.reading() as db:
        return get_identity(db, id, limit, skip)


@router.get("/identities/{id}/export", response_class=Csv)
def export(user: Operator, console: Core, id: str) -> Response:
    """The whole path as CSV. Text that a spreadsheet would run as a formula has an apostrophe put before it."""
    with console.reading() as db:
        found = get_identity(db, id)
    console.desk.audit(user.name, "export", site=found.site, identity=id)
    name = "".join(letter for letter in id if letter.isascii() and letter.isalnum())
    return Csv(as_csv(found.sightings), headers={"Content-Disposition": f'attachment; filename="identity-{name}.csv"'})


@router.post("/identities/{id}/join", status_code=202)
def join(user: Operator, console: Core, id: str, body: Join) -> Sent:
    """Say that all the sightings of two identities are one person. Withdrawing the labels takes that back."""
    with console.reading() as db:
        ours, theirs = (get_identity(db, each, corrections.MOST_JOINED) for each in (id, body.other))
        return console.label(db, user, ours.site, corrections.join(db, ours, theirs))


@router.delete("/identities/{id}", status_code=202)
def erase(user: Admin, console: Core, id: str) -> None:
    """Forget a person in every stage, as `reid forget` does. Admins only."""
    with console.reading() as db:
        site = get_identity(db, id, 0).site
    console.command(user, "erase", Command("forget", site, id))

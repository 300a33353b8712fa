"""A site as a whole: its links, cameras and model, and the audit log."""

import time
from typing import Annotated

from fastapi import APIRouter, Query
from msgspec import json

from reid.errors import ReidError
from reid.messages import Command
from reid.times import write_time
from reid_services.console import overview
from reid_services.console.api.needs import Admin, Core, Limit, Place, Site, Viewer
from reid_services.console.shapes import AuditEntry, Camera, Learning, Links, Pin, Refusal, Status
from reid_services.console.sightings import changed_links

router = APIRouter(tags=["site"])


@router.get("/status")
def status(user: Viewer, console: Core) -> Status:
    """Who you are, the sites, and anything that is wrong."""
    with console.reading() as db:
        query = "SELECT site, version FROM (SELECT DISTINCT site FROM view_cameras) LEFT JOIN view_in_use USING (site)"
        sites = dict(db.execute(query))
        query = "SELECT number, detail FROM view_refusals WHERE reason = 'command' ORDER BY number DESC"
        row = db.execute(query).fetchone()
    refusal = Refusal(number=row[0], detail=row[1]) if row else None
    return Status(name=user.name, role=user.role, sites=sites, problem=console.outlet.problem, refusal=refusal)


@router.get("/links")
def links(_: Viewer, console: Core, site: Site, after: Place | None = None, limit: Limit = 50) -> Links:
    """The latest link of each sighting. Without `after`, those that changed last."""
    with console.reading() as db:
        return changed_links(db, site, after, limit)


@router.get("/cameras")
def cameras(_: Viewer, console: Core, site: Site) -> list[Camera]:
    """Each camera's rate, last message and clock offset."""
    with console.reading() as db:
        return overview.cameras(db, site, time.time())


@router.get("/model")
def model(_: Viewer, console: Core, site: Site) -> Learning:
    """Versions, what labels have done, calibration, and the routes between cameras."""
    with console.reading() as db:
        return overview.learning(db, site)


@router.put("/model/pin", status_code=202)
def pin(user: Admin, console: Core, body: Pin) -> None:
    """Hold the site to a model. An earlier version rolls it back. Learning goes on meanwhile. Admins only."""
    with console.reading() as db:
        learning = overview.learning(db, body.site)
    kept = {each.version for each in learning.versions if each.kept} | {learning.version, None}
    if learning.version is None or body.version not in kept:
        raise ReidError("The site keeps no such model.")
    console.command(user, "pin", Command("pin", body.site, model=body.version))


@router.delete("/model/pin", status_code=202)
def unpin(user: Admin, console: Core, site: Site) -> None:
    """Go back to using the latest model. Admins only."""
    with console.reading() as db:
        if not db.execute("SELECT 1 FROM view_in_use WHERE site = ?", (site,)).fetchone():
            raise ReidError("The site has no model yet.")
    console.command(user, "unpin", Command("unpin", site))


@router.get("/audit")
def audit(
    _: Admin,
    console: Core,
    before: Place = 2**53 - 1,
    action: Annotated[str | None, Query(max_length=20)] = None,
    limit: Limit = 100,
) -> list[AuditEntry]:
    """Who did what, the latest first. `before` is an entry's number. Admins only."""
    query = "SELECT * FROM audit WHERE number < ?1 AND (?2 IS NULL OR action = ?2) ORDER BY number DESC LIMIT ?3"
    with console.desk.open() as book:
        return [
            AuditEntry(number=number, time=write_time(when), name=name, action=done, detail=json.decode(detail))
            for number, when, name, done, detail in book.execute(query, (before, action, limit))
        ]

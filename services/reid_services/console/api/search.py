"""Finding sightings by place and time, or by look."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from reid.embedding import pictures
from reid.errors import ReidError, UnusableError
from reid.events import pack_vector, unpack_vector
from reid.times import read_time
from reid_services.console.api.needs import Core, Limit, Operator, Place, Site, Viewer
from reid_services.console.likeness import look_of
from reid_services.console.shapes import Found
from reid_services.console.sightings import Scope, get_sighting, within

router = APIRouter(tags=["search"])

Text = Annotated[str | None, Query(max_length=200)]
Results = Annotated[int, Query(ge=1, le=100)]
PHOTO = {"requestBody": {"required": True, "content": {"image/jpeg": {}, "image/png": {}}}}


def _scope(console: Core, site: Site, camera: Text = None, since: Text = None, until: Text = None) -> Scope:
    span = {"since": since, "until": until}
    scope = Scope(
        site, camera, **{end: read_time(time, console.settings.timezone) for end, time in span.items() if time}
    )
    if scope.since > scope.until:
        raise UnusableError("time", "The search ends before it begins.")
    return scope


async def _body(request: Request) -> bytes:
    return await request.body()


Within = Annotated[Scope, Depends(_scope)]


@router.get("/search")
def search(user: Viewer, console: Core, scope: Within, limit: Limit = 60, skip: Place = 0) -> Found:
    """Who was in view between `since` and `until`, by the site's clock."""
    console.desk.audit(user.name, "search", **scope.described())
    with console.reading() as db:
        found = within(db, scope, limit + 1, skip)
    return Found(sightings=found[:limit], more=len(found) > limit)


@router.get("/search/like/{sighting}")
def like(user: Viewer, console: Core, scope: Within, sighting: str, limit: Results = 36) -> Found:
    """The sightings of its site that look most like this one."""
    with console.reading() as db:
        found = get_sighting(db, sighting)
        scope = scope._replace(site=found.site)
        console.desk.audit(user.name, "search", like=sighting, **scope.described())
        look = look_of(db, sighting, console.likeness.lens(db, scope.site)[0])
        if look is None:
            raise ReidError("This sighting's crops have expired, so there is nothing to compare.")
        results = console.likeness.search(db, scope, look, found.camera, limit + 1)
    results.sightings = [each for each in results.sightings if each.sighting != sighting][:limit]
    return results


@router.post("/search/photo", openapi_extra=PHOTO)
def photo(
    user: Operator, console: Core, scope: Within, data: Annotated[bytes, Depends(_body)], limit: Results = 36
) -> Found:
    """The sightings that look most like a photo of one person, head to toe. The photo is not kept."""
    picture = pictures.decode(data)
    console.desk.audit(user.name, "search", photo=True, **scope.described())
    with console.reading() as db:
        space = console.likeness.lens(db, scope.site)[0]
        if space.startswith("external-"):
            raise ReidError("This site's cameras send their own embeddings, so a photo cannot be compared with them.")
        if space != console.network.space:
            raise ReidError("The console is set to another network than the site's. Give it the worker's settings.")
        look = unpack_vector(pack_vector(console.network.embed([picture])[0]))
        return console.likeness.search(db, scope, look, "", limit)

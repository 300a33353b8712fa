"""Where each sighting stands, and the links that say so. It outlasts the gallery."""

import hashlib

from msgspec import Struct, structs

from reid.linking.gallery import Gallery
from reid.messages import Link, Mention, Reason
from reid.settings import Settings
from reid.site.sightings import Sighting, Sightings
from reid.store import Store
from reid.times import write_time


class Support(Struct, array_like=True, gc=False):
    previous: str
    probability: float
    distance: float | None  # Unknown once either look has left the gallery.


class Standing(Struct, array_like=True, gc=False):
    link: Link  # As last published.
    start: float
    identity: str = ""
    support: Support | None = None


class Register:
    """Changes gather here until `publish`, so that one event gives a sighting one new link at most."""

    def __init__(self, site: str, settings: Settings, store: Store, name: str, sightings: Sightings, gallery: Gallery):
        self._site, self._sightings, self._gallery = site, sightings, gallery
        self._standings = store.table(f"{name}/links", Standing, settings.keep_links, renew=True)
        self._members = store.table(f"{name}/members", str, settings.keep_links, renew=True)
        self._changed: dict[str, tuple[Standing, Reason | None]] = {}

    def get(self, id: str) -> Standing | None:
        return self._standings.get(id)

    def __getitem__(self, id: str) -> Standing:
        standing = self.get(id)
        if standing is None:
            raise KeyError(id)
        return standing

    def identity(self, id: str) -> str | None:
        return self._gallery.identity.get(id) or ((standing := self.get(id)) and standing.identity) or None

    def members(self, identity: str) -> list[str]:
        """In the order of their starts, whether they are in the gallery or not."""
        return [id for key in self._members.keys(f"{identity} ") if self.get(id := key.rpartition(" ")[2])]

    def mention(self, id: str) -> Mention:
        link = self[id].link
        return Mention(id, link.camera, link.track)

    def new_identity(self, id: str) -> str:
        """A name that depends on the input alone, and that nobody has had."""
        standing = self[id]
        return hashlib.sha256(f"{id} {standing.link.revision} {standing.identity}".encode()).hexdigest()[:16]

    def enrol(self, sighting: Sighting) -> None:
        """A sighting comes into the gallery, alone unless it has been here before."""
        if standing := self.get(sighting.id):
            self._gallery.assign(sighting.id, standing.identity)
            return
        names = self._site, sighting.id, sighting.camera, sighting.track
        unpublished = Link(*names, "", "", None, None, None, None, "new", 0, 0, "", None, None, [])
        self._standings.put(sighting.id, Standing(unpublished, sighting.start))
        self.move(sighting.id, self.new_identity(sighting.id), "new")

    def move(self, id: str, identity: str, reason: Reason) -> None:
        standing = self[id]
        self._members.delete(_member_key(id, standing))
        standing.identity = identity
        self._standings.put(id, standing)
        self.touch(id, reason)
        if id in self._gallery:
            self._gallery.assign(id, identity)

    def touch(self, id: str, reason: Reason | None = None) -> Standing:
        """The sighting will get a new link."""
        standing, earlier_reason = self._changed.get(id) or (self[id], None)
        self._changed[id] = standing, "operator" if earlier_reason == "operator" else reason or earlier_reason
        self._standings.put(id, standing)
        self._members.put(_member_key(id, standing), "")  # So that the two rows expire together.
        return standing

    def publish(self, model: int, now: float) -> list[Link]:
        changed, self._changed = self._changed, {}
        ordered = sorted(changed.values(), key=lambda change: change[0].start)
        return [self._next_link(standing, reason, model, now) for standing, reason in ordered]

    def erase(self, id: str, model: int, now: float) -> Link:
        """Gives its last link, which keeps nothing of where in the frame the person was."""
        standing = self[id]
        self._members.delete(_member_key(id, standing))
        self._standings.delete(id)
        self._changed.pop(id, None)
        standing.support = None
        link = self._next_link(standing, "forgotten", model, now)
        return structs.replace(link, identity=None, reason="forgotten", first_box=None, box=None, crops=[])

    def _next_link(self, standing: Standing, reason: Reason | None, model: int, now: float) -> Link:
        last, support = standing.link, standing.support
        link = standing.link = structs.replace(last, revision=last.revision + 1, model=model)
        link.identity, link.decided_at = standing.identity, write_time(now)
        if sighting := self._sightings.get(link.sighting):
            link.first_seen, link.last_seen = write_time(sighting.first_seen), write_time(sighting.last_seen)
            link.first_box, link.box, link.crops = sighting.first_box, sighting.box, sighting.crops
        if support is None:
            link.previous = link.probability = link.distance = None
        else:
            link.previous = self.mention(support.previous) if self.get(support.previous) else last.previous
            link.probability, link.distance = support.probability, support.distance
        moved = last.revision and last.identity != link.identity
        link.reason = reason if reason and (moved or reason == "operator") else "match" if support else "new"
        if link.reason == "match" and support is None:  # It joined later sightings, and is now the first of them.
            link.reason = "merge"
        return link


def count_members(store: Store, name: str, identity: str) -> int:
    """For whoever reads the matcher's store from outside."""
    return len(store.table(f"{name}/members", str).keys(f"{identity} "))


def _member_key(id: str, standing: Standing) -> str:
    return f"{standing.identity} {standing.start:016.3f} {id}"

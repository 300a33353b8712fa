"""A site's sightings, put together from observations."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from reid.arrays import Floats
from reid.events import Observation, Target, unpack_vector
from reid.intake.tracks import overlap
from reid.messages import Box
from reid.settings import Settings
from reid.store import Store

MAX_LISTED_CROPS = 16
MAX_NEIGHBOURS = 8
STILL_S, STILL_OVERLAP = 15.0, 0.6
LABEL_SLACK_S = 1.0
# A track that changes hands is noticed up to this late. Those last moments belong to neither piece.
HANDOVER_S = 1.5


class Sighting(Struct, gc=False):
    id: str
    root: str  # The embedder's name for the track. It is the id too, unless the track has changed hands.
    camera: str
    track: str | None
    first_seen: float  # By the camera's clock.
    last_seen: float
    start: float  # In stream time.
    stop: float
    first_box: Box | None
    box: Box | None
    heard: float = 0.0  # The site's time when its last message came.
    cropped_at: float = 0.0
    crops: list[str] = []
    count: int = 0
    moved: bool = False
    open: bool = True
    predecessor: str | None = None
    successor: str | None = None
    path: str | None = None  # If its boxes take up where another's left off: the first sighting on that path.

    @property
    def glimpsed(self) -> bool:
        """It was seen in one frame only, as most false detections are."""
        return self.first_seen == self.last_seen

    @property
    def still(self) -> bool:
        """It has not left its first box: a poster or a mannequin, for all that we can tell."""
        return self.box is not None and not self.moved and self.last_seen - self.first_seen >= STILL_S


class Sightings:
    """A sighting's look is the mean of its crops' vectors."""

    def __init__(self, settings: Settings, store: Store, name: str) -> None:
        keep = settings.keep_sightings
        self._records = store.table(f"{name}/sightings", Sighting, keep, renew=True)
        self._looks = store.table(f"{name}/looks", bytes, keep, renew=True)
        self._by_track = store.table(f"{name}/tracks", str, keep)
        self._open_ids = store.table(f"{name}/open", str, keep)
        self._erased = store.table(f"{name}/erased", bool, settings.keep_links)
        self.open: dict[str, dict[str, Sighting]] = {}  # By camera and root.
        for _, id in self._open_ids.items():
            if sighting := self.get(id):
                self.open.setdefault(sighting.camera, {})[sighting.root] = sighting

    def get(self, id: str) -> Sighting | None:
        return self._records.get(id)

    def look(self, id: str) -> Floats | None:
        data = self._looks.get(id)
        return None if data is None else unpack_vector(data)

    def looks(self, ids: Sequence[str], missing: Floats) -> Floats:
        rows = b"".join(self._looks.get(id) or missing.astype("<f2").tobytes() for id in ids)
        return unpack_vector(rows).reshape(len(ids), len(missing))

    def find(self, target: Target) -> Sighting | None:
        if target.time is None:
            return self.get(target.sighting or "")
        for _, id in self._by_track.items(_track_key(target.camera, target.track)):
            found = self.get(id)
            if found and found.first_seen - LABEL_SLACK_S <= target.time <= found.last_seen + LABEL_SLACK_S:
                return found
        return None

    def current(self, camera: str, root: str) -> Sighting | None:
        """A track's latest piece, even if it has been closed."""
        if sighting := self.open.get(camera, {}).get(root):
            return sighting
        sighting = self.get(root)
        while sighting and sighting.successor:
            sighting = self.get(sighting.successor)
        return sighting

    def begin(self, observation: Observation, time: float, after: Sighting | None = None) -> Sighting:
        """With `after`, the track has changed hands and this is its next piece."""
        seen, box, root = observation.time, observation.box, observation.sighting
        id = observation.id if after else root
        sighting = Sighting(id, root, observation.camera, observation.track, seen, seen, time, time, box, box)
        if after:
            sighting.predecessor, after.successor = after.id, id
            doubtful = min(after.stop - after.cropped_at, HANDOVER_S)
            after.stop, after.last_seen = after.stop - doubtful, round(after.last_seen - doubtful, 3)
        if observation.follows and (followed := self.current(observation.camera, observation.follows)):
            sighting.path = followed.path or followed.id
        if sighting.track is not None:
            self._by_track.put(_track_key(sighting.camera, sighting.track) + id, id)
        self.reopen(sighting)
        return sighting

    def reopen(self, sighting: Sighting) -> None:
        sighting.open = True
        self.open.setdefault(sighting.camera, {})[sighting.root] = sighting
        self._open_ids.put(sighting.id, sighting.id)

    def extend(self, sighting: Sighting, observation: Observation, time: float, now: float) -> None:
        box = observation.box
        if observation.time >= sighting.last_seen:
            sighting.last_seen, sighting.stop, sighting.box = observation.time, max(time, sighting.stop), box
        elif observation.time < sighting.first_seen and sighting.id == sighting.root:
            sighting.first_seen, sighting.start = observation.time, min(time, sighting.start)
            sighting.first_box = box
        if not sighting.moved and box and sighting.first_box:
            sighting.moved = overlap(box, sighting.first_box) < STILL_OVERLAP
        sighting.heard = now
        self._records.put(sighting.id, sighting)

    def add_crop(self, sighting: Sighting, id: str, vector: Floats, earlier: Floats | None) -> Floats:
        """The new look, as it will be read back."""
        sighting.count += 1
        sighting.cropped_at = sighting.stop
        sighting.crops = [*sighting.crops[: MAX_LISTED_CROPS - 1], id]
        mean = vector if earlier is None else earlier + (vector - earlier) / sighting.count
        look = mean.astype("<f2")
        self._looks.put(sighting.id, look.tobytes())
        return look.astype(np.float32)

    def close(self, sighting: Sighting) -> None:
        sighting.open = False
        current = self.open.get(sighting.camera, {}).get(sighting.root)
        if current and current.id == sighting.id:
            del self.open[sighting.camera][sighting.root]
        self._open_ids.delete(sighting.id)
        self._records.put(sighting.id, sighting)

    def all_open(self) -> Iterator[Sighting]:
        return iter(sorted((one for camera in self.open.values() for one in camera.values()), key=lambda one: one.id))

    def neighbours(self, sighting: Sighting) -> list[Floats]:
        """The looks of those who were lately before the same camera, with whom a tracker could confuse this one."""
        others = [other for other in self.open.get(sighting.camera, {}).values() if other.id != sighting.id]
        others = sorted(others, key=lambda other: (other.stop, other.id))[-MAX_NEIGHBOURS:]
        # A neighbour that has just changed hands was somebody else before.
        ids = [id for other in others for id in (other.id, other.predecessor) if id and id != sighting.id]
        return [look for id in ids if (look := self.look(id)) is not None]

    def drop_looks(self) -> None:
        self._looks.clear()

    def drop_look(self, id: str) -> None:
        self._looks.delete(id)

    def erase(self, id: str) -> None:
        """Only the id stays, so that the rest of the track, or a replay of it, is not taken in."""
        self._erased.put(id, True)
        if sighting := self.get(id):
            if sighting.open:
                self.close(sighting)
            self._by_track.delete(_track_key(sighting.camera, sighting.track) + id)
            self._erased.put(sighting.root, True)
        self._records.delete(id)
        self._looks.delete(id)

    def is_erased(self, id: str) -> bool:
        return self._erased.get(id) is not None


def _track_key(camera: str | None, track: str | None) -> str:
    return f"{camera!r} {track!r} "

"""The sightings that a new one is compared with, held as arrays."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from msgspec import Struct, structs

from reid.arrays import Floats, Integers
from reid.linking.crowd import COHORT_SIZE, SMALLEST_COHORT, measure_crowds, most_of_one
from reid.linking.passages import WHEREABOUTS, Passages, between, together_pairs
from reid.metric.index import Index
from reid.metric.scorer import Scorer
from reid.model.lens import Lens
from reid.model.travel import camera_code
from reid.site.sightings import Sighting, Sightings

COLUMNS = {
    "camera": np.int64,
    "path": np.int64,
    "start": np.float64,
    "stop": np.float64,
    "reach": np.float64,  # Until when it is taken to be in view: a little past `stop` while its track is open.
    "still": np.bool_,
    "glimpsed": np.bool_,
    "level": np.float32,  # NaN until somebody needs it.
    "spread": np.float32,
}
OPEN_REACH_S = 1.0
CHUNK = 1024
# The pieces of one pass are more alike than two passes ever are, so a likeness between them proves less.
ONE_PASS_LIKENESS = 0.5


class Cohort(Struct):
    """The strangers by whom a look's crowd is measured."""

    ids: list[str] = []
    level: float = 0.0  # Of the usual look.
    spread: float = 1.0
    same_camera: float = 0.0  # How much more alike one camera's view and background make any two people.


class Gallery:
    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self.ids: list[str] = []
        self.rows: dict[str, int] = {}
        self.identity: dict[str, str] = {}
        self.members: dict[str, list[str]] = {}  # Of each identity, in the order of their starts.
        self.columns: dict[str, Any] = {name: np.zeros(0, kind) for name, kind in COLUMNS.items()}
        self.lens: Lens | None = None
        self.cohort = Cohort()
        self._scorer: Scorer
        self._cameras: dict[str, str] = {}
        self._index: Index
        self._cohort_rows: Floats
        self._cohort_cameras = self.columns["camera"]
        self._cohort_together: Callable[[], tuple[Integers, Integers]]
        self._cohort_places: dict[str, int] = {}
        self._staged: dict[str, Floats] = {}
        self._staged_lens = 0

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, id: str) -> bool:
        return id in self.rows

    def put(self, sighting: Sighting, look: Floats | None = None) -> None:
        """Add or update a sighting. It has no identity until it is given one."""
        row = self.rows.setdefault(sighting.id, len(self.ids))
        if row == len(self.ids):
            self.ids.append(sighting.id)
            self._cameras[sighting.id] = sighting.camera
            self._make_room()
            self.columns["camera"][row] = camera_code(sighting.camera)
            self.columns["path"][row] = zlib.crc32((sighting.path or sighting.id).encode())
            self.columns["level"][row] = np.nan
        columns = self.columns
        columns["start"][row], columns["stop"][row] = sighting.start, sighting.stop
        columns["reach"][row] = sighting.stop + OPEN_REACH_S * sighting.open
        columns["still"][row], columns["glimpsed"][row] = sighting.still, sighting.glimpsed
        if look is not None and self.lens:
            self._index.put(slice(row, row + 1), self.lens.prepare(look[None], [sighting.camera]))
            columns["level"][row] = np.nan
            self._staged.pop(sighting.id, None)

    def put_all(self, sightings: Sequence[Sighting], looks: Floats) -> None:
        for sighting in sightings:
            self.put(sighting)
        if self.lens:
            rows = self.rows_of([sighting.id for sighting in sightings])
            self._index.put(rows, self.lens.prepare(looks, [sighting.camera for sighting in sightings]))

    def assign(self, id: str, identity: str | None) -> None:
        if old := self.identity.pop(id, None):
            self.members[old].remove(id)
            if not self.members[old]:
                del self.members[old]
        if identity:
            self.identity[id] = identity
            members = self.members.setdefault(identity, [])
            members.append(id)
            if len(members) > 1 and self.order(members[-2]) > self.order(id):
                members.sort(key=self.order)

    def order(self, id: str) -> tuple[float, str]:
        return self.columns["start"][self.rows[id]], id

    def remove(self, id: str) -> None:
        self.assign(id, None)
        row, last = self.rows.pop(id), self.ids.pop()
        del self._cameras[id]
        self._staged.pop(id, None)
        if last != id:
            self.ids[row], self.rows[last] = last, row
            for column in self.columns.values():
                column[row] = column[len(self.ids)]
            if self.lens:
                self._index.put(slice(row, row + 1), self._index.prepared[None, len(self.ids)])

    def column(self, name: str) -> Any:
        return self.columns[name][: len(self.ids)]

    def surplus(self, now: float, window: float, most: int, keep: float) -> list[str]:
        """Those to let go. A quiet site keeps some beyond the window, for `keep` seconds, so as to have a cohort."""
        ages = now - self.column("stop")
        kept = min(max(int(np.count_nonzero(ages <= window)), COHORT_SIZE // 2), most)
        limit = max(keep, window)
        if kept < len(ages):
            limit = min(limit, np.nextafter(np.partition(ages, kept)[kept], -np.inf))
        return sorted(self.ids[row] for row in np.flatnonzero(ages > limit))

    def focus(self, lens: Lens, most: int | None = None) -> bool:
        """Work toward another lens, on at most `most` sightings. The old one serves until this says True."""
        if self._staged_lens != lens.version:
            self._staged, self._staged_lens = {}, lens.version
        waiting = [id for id in self.ids if id not in self._staged]
        for ids in _chunks(waiting[:most]):
            looks = self._sightings.looks(ids, missing=lens.means.site)
            self._staged.update(zip(ids, lens.prepare(looks, [self._cameras[id] for id in ids]), strict=True))
        if len(self._staged) < len(self.ids):
            return False
        self._index = Index(lens.scorer, len(self.columns["start"]))
        for ids in _chunks(self.ids):
            self._index.put(self.rows_of(ids), np.array([self._staged[id] for id in ids]))
        self.lens, self._scorer, self._staged = lens, lens.scorer, {}
        return True

    def renew_cohort(self, same_camera: float, usual: tuple[float, float] | None = None) -> Cohort:
        """The latest sightings, with a limit on those of any one identity.

        The usual level and spread are found from the cohort itself, unless they are given.
        """
        chosen, most = [], most_of_one(len(self.members))
        for row in np.argsort(-self.column("start"), kind="stable"):
            id = self.ids[row]
            if id not in self.identity or id in self.members[self.identity[id]][-most:]:
                chosen.append(id)
                if len(chosen) == COHORT_SIZE:
                    break
        self.use_cohort(Cohort(chosen, *(usual or (self.cohort.level, 0.0)), same_camera))
        if usual is None and len(chosen) > SMALLEST_COHORT:
            for _ in range(2):  # The allowance for one camera is in spreads, so it needs a first estimate.
                level, spread = map(np.median, self._measure(self.rows_of(chosen[:128])))
                self.cohort.level, self.cohort.spread = float(level), float(spread)
        self.cohort.spread = max(self.cohort.spread, 1e-6)
        return self.cohort

    def use_cohort(self, cohort: Cohort) -> None:
        self.cohort = structs.replace(cohort, ids=[id for id in cohort.ids if id in self.rows])
        self._cohort_places = {id: place for place, id in enumerate(self.cohort.ids)}
        rows = self.rows_of(self.cohort.ids)
        self._cohort_rows, self._cohort_cameras = self._index.prepared[rows], self.columns["camera"][rows]
        self.columns["level"][:] = np.nan
        whereabouts = {name: self.columns[name][rows] for name in WHEREABOUTS}
        self._cohort_together = cache(lambda: together_pairs(whereabouts))

    def rows_of(self, ids: Sequence[str]) -> Integers:
        return np.array([self.rows[id] for id in ids], np.intp)

    def nearest(self, row: int, count: int) -> tuple[Integers, Floats]:
        return self._index.nearest(self._index.prepared[row], len(self), count)

    def distances(self, rows: Integers, others: Integers) -> Floats:
        return self._scorer.distances(self._index.prepared[rows], self._index.prepared[others])

    def likeness(self, rows: Integers, others: Integers, distances: Floats, passages: Passages) -> Floats:
        level, spread = self.columns["level"], self.columns["spread"]
        self._know_crowds(rows if rows is others else np.concatenate([rows, others]))
        likeness: Floats = (level[rows, None] + level[others]) / 2 - distances
        likeness /= np.sqrt(spread[rows, None] * spread[others])
        likeness -= np.float32(self.cohort.same_camera) * passages.one_camera
        likeness -= np.float32(ONE_PASS_LIKENESS) * passages.one_pass
        return likeness

    def passages(self, rows: Integers, others: Integers) -> Passages:
        a = {name: self.columns[name][rows, None] for name in WHEREABOUTS}
        b = {name: self.columns[name][others] for name in WHEREABOUTS}
        return between(a, b)

    def pieces(self, id: str) -> list[str]:
        """Those of its identity that are of one pass with it, itself included."""
        members = self.members[self.identity[id]]
        return list(compress(members, self.passages(self.rows_of([id]), self.rows_of(members)).one_pass[0]))

    def any_together(self, ids: Sequence[str], others: Sequence[str]) -> bool:
        return bool(self.passages(self.rows_of(ids), self.rows_of(others)).together.any())

    def _know_crowds(self, rows: Integers) -> None:
        unknown = rows[np.isnan(self.columns["level"][rows])]
        if len(unknown) > 8 and len(self) <= 2 * CHUNK:  # All at once is far cheaper than a few at a time.
            unknown = np.flatnonzero(np.isnan(self.column("level")))
        cohort = self.cohort
        for chunk in _chunks(unknown):
            level, spread = self._measure(chunk) if len(cohort.ids) > SMALLEST_COHORT else (cohort.level, cohort.spread)
            # One look's spread is noisy, so it counts for half.
            self.columns["level"][chunk], self.columns["spread"][chunk] = level, (spread + cohort.spread) / 2

    def _measure(self, rows: Integers) -> tuple[Floats, Floats]:
        distances = self._scorer.distances(self._index.prepared[rows], self._cohort_rows)
        allowance = np.float32(self.cohort.same_camera * self.cohort.spread)
        distances += allowance * (self.columns["camera"][rows, None] == self._cohort_cameras)
        for index, row in enumerate(rows.tolist()):
            if (place := self._cohort_places.get(self.ids[row])) is not None:
                distances[index, place] = np.inf
        return measure_crowds(distances, self._cohort_together)

    def _make_room(self) -> None:
        if len(self.ids) > len(self.columns["start"]):
            size = max(64, len(self.ids) * 3 // 2)
            self.columns = {name: np.resize(column, size) for name, column in self.columns.items()}
            if self.lens:
                self._index.resize(size)


def _chunks(items: Any) -> Iterator[Any]:
    return (items[start : start + CHUNK] for start in range(0, len(items), CHUNK))

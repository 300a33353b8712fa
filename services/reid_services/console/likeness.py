"""Searching by look. Single crops, projected once and held in memory, give a shortlist; whole sightings are ranked."""

import sqlite3
import threading
import time
from dataclasses import dataclass, field

import numpy as np
from msgspec import json

from reid.arrays import Floats
from reid.errors import ReidError
from reid.events import unpack_vector
from reid.model.lens import Lens
from reid.model.travel import camera_code
from reid.settings import HOUR
from reid.site.sightings import MAX_LISTED_CROPS
from reid.store import decode
from reid.times import write_time
from reid_services.console.shapes import Found
from reid_services.console.sightings import Scope, select

BLOCK = 2048  # Crops, by their numbers.
MOST_BLOCKS = 192  # That one search goes through, the latest first.
MOST_BYTES = 2**28
SHORTLIST = 3  # Tracks for each result.
IDLE_S = 900.0
# Projecting more blocks than this anew is slow, so an older lens may go on making their shortlists for a while.
FEW_BLOCKS, STALE_S = 2, HOUR
FACTS = np.dtype([("number", np.int64), ("time", np.float64), ("camera", np.int64)])


@dataclass
class Block:
    facts: np.ndarray
    prepared: Floats
    reached: int  # The highest number that has been looked for.


@dataclass
class Index:
    site: str
    space: str
    lens: Lens
    blocks: dict[int, Block] = field(default_factory=dict)
    made_at: float = field(default_factory=time.monotonic)
    used_at: float = 0.0

    def block(self, db: sqlite3.Connection, place: int, highest: int) -> Block:
        none = np.zeros(0, FACTS), np.zeros((0, self.lens.scorer.prepared_width), np.float32)
        block = self.blocks.get(place) or Block(*none, place * BLOCK - 1)
        last = min(highest, (place + 1) * BLOCK - 1)
        if block.reached < last:
            rows = db.execute(
                """SELECT number, time, camera, vector FROM view_crops JOIN view_crop_data USING (number)
                WHERE number BETWEEN ? AND ? AND +site = ? AND space = ?""",
                (block.reached + 1, last, self.site, self.space),
            ).fetchall()
            block.reached = last
            if rows:
                facts = np.array([(number, time, camera_code(camera)) for number, time, camera, _ in rows], FACTS)
                vectors = unpack_vector(b"".join(row[3] for row in rows)).reshape(len(rows), -1)
                prepared = self.lens.prepare(vectors, [row[2] for row in rows])
                block.facts, block.prepared = np.append(block.facts, facts), np.vstack([block.prepared, prepared])
        return block

    def prune(self, db: sqlite3.Connection) -> None:
        query = "SELECT {} FROM view_crops WHERE number BETWEEN ? AND ? AND +site = ? AND space = ?"
        for place, block in self.blocks.items():
            span = place * BLOCK, block.reached, self.site, self.space
            if db.execute(query.format("count(*)"), span).fetchone()[0] != len(block.facts):
                kept = np.isin(block.facts["number"], db.execute(query.format("number"), span).fetchall())
                block.facts, block.prepared = block.facts[kept], block.prepared[kept]


class Likeness:
    def __init__(self) -> None:
        self._indexes: dict[str, Index] = {}
        self._lenses: dict[str, tuple[str, Lens]] = {}
        self._pruned: object = None
        self._lock = threading.Lock()

    def lens(self, db: sqlite3.Connection, site: str) -> tuple[str, Lens]:
        """The one in use, with its embedding space."""
        known = self._lenses.get(site)
        query = "SELECT space, CASE WHEN version = ? THEN NULL ELSE lens END FROM view_lenses WHERE site = ?"
        row = db.execute(query, (known and known[1].version, site)).fetchone()
        if row is None:
            raise ReidError("The site has no model yet. It makes its first after a few people have passed.")
        if known is None or row[1] is not None:
            known = self._lenses[site] = row[0], decode(row[1], Lens)
        return known

    def search(self, db: sqlite3.Connection, scope: Scope, look: Floats, camera: str, limit: int) -> Found:
        """`camera` is the one that saw the look, if any did."""
        space, lens = self.lens(db, scope.site)
        with self._lock:
            numbers, distances, reached = self._compare(db, self._index(scope.site, space, lens), scope, look, camera)
        # One person who stands still may fill the head of the list with a single track's crops.
        most = min(MAX_LISTED_CROPS * SHORTLIST * limit, len(numbers))
        nearest = np.argpartition(distances, most - 1)[:most]
        roots: dict[str, None] = {}
        for number in numbers[nearest[distances[nearest].argsort()]].tolist():
            if len(roots) >= SHORTLIST * limit:
                break
            roots.update(db.execute("SELECT root, NULL FROM view_crops WHERE number = ?", (number,)))

        query = """SELECT id, camera FROM view_sightings
            WHERE id IN (SELECT ?1 UNION SELECT id FROM view_crops WHERE root = ?1) AND +stop >= ?2 AND +start <= ?3"""
        found = [row for root in roots for row in db.execute(query, (root, scope.since, scope.until))]
        known = [(id, where, seen) for id, where in found if (seen := look_of(db, id, space)) is not None]
        ids, cameras, looks = zip(("", camera, look), *known, strict=True)
        prepared = lens.prepare(np.array(looks), cameras)
        order = 1 + lens.scorer.distances(prepared[:1], prepared[1:])[0].argsort(kind="stable")
        return Found(
            sightings=[each for at in order[:limit] for each in select(db, "id = ?", ids[at])], reached=reached
        )

    def tend(self, db: sqlite3.Connection) -> None:
        """What has expired or been erased leaves memory too."""
        with self._lock:
            now = time.monotonic()
            self._indexes = {site: index for site, index in self._indexes.items() if now - index.used_at < IDLE_S}
            query = "SELECT (SELECT min(expires) FROM view_crops), count(*), max(expires) FROM view_erased"
            if self._indexes and (deletions := db.execute(query).fetchone()) != self._pruned:
                for index in self._indexes.values():
                    index.prune(db)
                self._pruned = deletions

    def _index(self, site: str, space: str, lens: Lens) -> Index:
        index, now = self._indexes.get(site), time.monotonic()
        worth_keeping = (
            index and index.space == space and len(index.blocks) > FEW_BLOCKS and now - index.made_at < STALE_S
        )
        if index is None or (index.lens.version != lens.version and not worth_keeping):
            index = self._indexes[site] = Index(site, space, lens)
        index.used_at = now
        return index

    def _compare(
        self, db: sqlite3.Connection, index: Index, scope: Scope, look: Floats, camera: str
    ) -> tuple[np.ndarray, Floats, str | None]:
        """Crops' numbers and distances, and how far back the search went if it stopped short."""
        lowest, highest = _numbers_in(db, scope)
        places = range(highest // BLOCK, lowest // BLOCK - 1, -1) if highest else range(0)
        query = index.lens.prepare(look[None], [camera])
        size = sum(block.prepared.nbytes for each in self._indexes.values() for block in each.blocks.values())
        numbers, earliest = [np.zeros(0, np.int64)], scope.until
        distances: list[Floats] = [np.zeros(0, np.float32)]
        for place in places[:MOST_BLOCKS]:
            block = index.block(db, place, highest)
            if place not in index.blocks and size < MOST_BYTES:
                index.blocks[place] = block
                size += block.prepared.nbytes
            times = block.facts["time"]
            wanted = (times >= scope.since) & (times <= scope.until)
            earliest = times.min(initial=earliest)
            if scope.camera:
                wanted &= block.facts["camera"] == camera_code(scope.camera)
            if wanted.any():
                numbers.append(block.facts["number"][wanted])
                distances.append(index.lens.scorer.distances(query, block.prepared)[0, wanted])
        reached = write_time(earliest) if len(places) > MOST_BLOCKS else None
        return np.concatenate(numbers), np.concatenate(distances), reached


def _numbers_in(db: sqlite3.Connection, scope: Scope) -> tuple[int, int]:
    """The lowest and highest of the crops that may be in scope. A single site with no span of time needs no scan."""
    query = "SELECT 1 FROM view_cameras WHERE site < ?1 OR site > ?1"
    if scope == Scope(scope.site, scope.camera) and not db.execute(query, (scope.site,)).fetchone():
        row = db.execute("SELECT (SELECT min(number) FROM view_crops), (SELECT max(number) FROM view_crops)")
    else:
        query = "SELECT min(number), max(number) FROM view_crops WHERE site = ? AND time BETWEEN ? AND ?"
        row = db.execute(query, (scope.site, scope.since, scope.until))
    lowest, highest = row.fetchone()
    return lowest or 0, highest or 0


def look_of(db: sqlite3.Connection, sighting: str, space: str) -> Floats | None:
    """The mean of its crops' vectors, while any is kept."""
    links = db.execute("SELECT link FROM view_sightings WHERE id = ?", (sighting,)).fetchall()
    query = "SELECT vector FROM view_crops JOIN view_crop_data USING (number) WHERE id = ? AND space = ?"
    crops = [id for (link,) in links for id in json.decode(link)["crops"]]
    vectors = [unpack_vector(vector) for id in crops for (vector,) in db.execute(query, (id, space))]
    return np.mean(vectors, axis=0) if vectors else None

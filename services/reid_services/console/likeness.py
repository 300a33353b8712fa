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
from reid.store import decode
from reid.times import write_time
from reid_services.console.shapes import Found
from reid_services.console.sightings import Scope, select

BLOCK = 2048  # Crops, by their numbers.
MOST_BLOCKS = 128  # That one search goes through, the latest first.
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
        self._lock = threading.Lock()

    def search(self, db: sqlite3.Connection, scope: Scope, look: Floats, camera: str, limit: int) -> Found:
        """`camera` is the one that saw the look, if any did."""
        space, lens = lens_in_use(db, scope.site)
        with self._lock:
            numbers, reached = self._shortlist(db, self._index(scope.site, space, lens), scope, look, camera)
        roots: dict[str, None] = {}
        for number in numbers[: 16 * SHORTLIST * limit].tolist():
            if len(roots) < SHORTLIST * limit:
                roots |= {
                    root: None for (root,) in db.execute("SELECT root FROM view_crops WHERE number = ?", (number,))
                }
        condition = """id IN (SELECT ?1 UNION SELECT id FROM view_crops WHERE root = ?1)
            AND +stop >= ?2 AND +start <= ?3"""
        found = [each for root in roots for each in select(db, condition, root, scope.since, scope.until)]
        known = [(each, seen) for each in found if (seen := look_of(db, each.sighting, space)) is not None]
        if not known:
            return Found(sightings=[], reached=reached)
        looks = np.array([look, *(seen for _, seen in known)])
        prepared = lens.prepare(looks, [camera, *(each.camera for each, _ in known)])
        order = lens.scorer.distances(prepared[:1], prepared[1:])[0].argsort(kind="stable")
        return Found(sightings=[known[index][0] for index in order[:limit]], reached=reached)

    def tend(self, db: sqlite3.Connection) -> None:
        """What has expired or been erased leaves memory too."""
        with self._lock:
            now = time.monotonic()
            self._indexes = {site: index for site, index in self._indexes.items() if now - index.used_at < IDLE_S}
            for index in self._indexes.values():
                index.prune(db)

    def _index(self, site: str, space: str, lens: Lens) -> Index:
        index, now = self._indexes.get(site), time.monotonic()
        worth_keeping = (
            index and index.space == space and len(index.blocks) > FEW_BLOCKS and now - index.made_at < STALE_S
        )
        if index is None or (index.lens.version != lens.version and not worth_keeping):
            index = self._indexes[site] = Index(site, space, lens)
        index.used_at = now
        return index

    def _shortlist(
        self, db: sqlite3.Connection, index: Index, scope: Scope, look: Floats, camera: str
    ) -> tuple[np.ndarray, str | None]:
        """Crops' numbers, the most alike first, and how far back the search went if it stopped short."""
        lowest, highest = db.execute(
            "SELECT min(number), max(number) FROM view_crops WHERE site = ? AND time BETWEEN ? AND ?",
            (scope.site, scope.since, scope.until),
        ).fetchone()
        places = range(highest // BLOCK, lowest // BLOCK - 1, -1) if highest else range(0)
        query = index.lens.prepare(look[None], [camera])
        facts = [np.zeros(0, FACTS)]
        distances: list[Floats] = [np.zeros(0)]
        for place in places[:MOST_BLOCKS]:
            block = index.block(db, place, highest)
            if self._size() < MOST_BYTES:
                index.blocks[place] = block
            wanted = (block.facts["time"] >= scope.since) & (block.facts["time"] <= scope.until)
            if scope.camera:
                wanted &= block.facts["camera"] == camera_code(scope.camera)
            if wanted.any():
                facts.append(block.facts[wanted])
                distances.append(index.lens.scorer.distances(query, block.prepared)[0, wanted])
        reached = write_time(float(facts[-1]["time"].min())) if len(places) > MOST_BLOCKS and len(facts) > 1 else None
        return np.concatenate([each["number"] for each in facts])[np.concatenate(distances).argsort()], reached

    def _size(self) -> int:
        return sum(block.prepared.nbytes for index in self._indexes.values() for block in index.blocks.values())


def lens_in_use(db: sqlite3.Connection, site: str) -> tuple[str, Lens]:
    """With its embedding space."""
    if row := db.execute("SELECT space, lens FROM view_lenses WHERE site = ?", (site,)).fetchone():
        return row[0], decode(row[1], Lens)
    raise ReidError("The site has no model yet. It makes its first after a few people have passed.")


def look_of(db: sqlite3.Connection, sighting: str, space: str) -> Floats | None:
    """The mean of its crops' vectors, while any is kept."""
    links = db.execute("SELECT link FROM view_sightings WHERE id = ?", (sighting,)).fetchall()
    query = "SELECT vector FROM view_crops JOIN view_crop_data USING (number) WHERE id = ? AND space = ?"
    crops = [id for (link,) in links for id in json.decode(link)["crops"]]
    vectors = [unpack_vector(vector) for id in crops for (vector,) in db.execute(query, (id, space))]
    return np.mean(vectors, axis=0) if vectors else None

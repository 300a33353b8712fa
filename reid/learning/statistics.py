"""The sums from which a site's distance is solved, and the ledger of what each label added to them."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct, structs
from scipy.linalg.lapack import stpttr, strttp

from reid.arrays import Floats
from reid.events import unpack_vector
from reid.metric.statistics import Statistics
from reid.metric.sums import Sums
from reid.metric.transfer import blend
from reid.settings import Settings
from reid.store import Store

# Of anybody's look (Σ₋ / 2), and of one person's (Σ₊ / 2) as the site taught it and as operators did.
Kind = Literal["total", "taught", "labelled"]
KINDS: tuple[Kind, ...] = ("total", "taught", "labelled")
HALF_LIFE = 20_000  # In sightings. Operators' matching pairs never fade.
LABEL_WORTH = 3.0  # In self-taught pairs.
SETTLE_ROWS = 1000


class Row(Struct, array_like=True):
    kind: Kind
    weight: float
    vector: bytes
    faded: float = 0.0  # The log of how far the sums had faded when it was added.


class Settled(Struct):
    weight: float
    lower: np.ndarray  # The lower triangle of the second moment.

    def sums(self, width: int) -> Sums:
        outer = stpttr(width, self.lower * np.float32(self.weight))[0].T
        return Sums.from_arrays({"weight": np.array([self.weight]), "sum": np.zeros(width), "outer": outer})


class SiteSums:
    """Rows wait, and can be erased, until enough have gathered to be worth rewriting megabytes of sums."""

    def __init__(self, settings: Settings, store: Store, name: str) -> None:
        self._settled = store.table(f"{name}/sums", Settled)
        self._fading = store.table(f"{name}/faded", float)
        self._waiting = store.table(f"{name}/rows", list[Row], settings.keep_sightings, renew=True)
        self._ledger = store.table(f"{name}/ledger", Row, settings.keep_sightings)

    def add(self, key: str, kind: Kind, vector: Floats, weight: float = 1.0) -> Row:
        """`key` names the sightings that the row comes from."""
        row = Row(kind, weight, vector.astype("<f2").tobytes())
        self._wait(key, row)
        return row

    def add_label(self, pair: str, difference: Floats, same: bool, weight: float) -> None:
        row = self.add(pair, "labelled" if same else "total", difference / math.sqrt(2), weight)
        self._ledger.put(pair, structs.replace(row, faded=self._fading.get("") or 0.0))

    def withdraw_label(self, pair: str) -> bool:
        row = self._ledger.get(pair)
        if row:
            left = 1.0 if row.kind == "labelled" else math.exp((self._fading.get("") or 0.0) - row.faded)
            self._wait(pair, structs.replace(row, weight=-row.weight * left))
            self._ledger.delete(pair)
        return row is not None

    def erase(self, ids: set[str]) -> None:
        """Drop the waiting rows of these sightings, but for labels: withdraw those, and settle."""
        for key in self._waiting.keys():  # noqa: SIM118
            if key.startswith("self ") and ids.intersection(key.split()):
                self._waiting.delete(key)

    def weights(self) -> dict[Kind, float]:
        """Far cheaper than `statistics`."""
        weights = {kind: settled.weight if (settled := self._settled.get(kind)) else 0.0 for kind in KINDS}
        for row in self._rows():
            weights[row.kind] += row.weight
        return weights

    def statistics(self, width: int, *, settle: bool) -> Statistics | None:
        """`settle` takes the waiting rows into the sums for good."""
        rows = self._rows()
        sums = {kind: self._sum(kind, width, [row for row in rows if row.kind == kind]) for kind in KINDS}
        if rows and (settle or len(rows) >= SETTLE_ROWS):
            self._settle(sums, rows)
        (people, total), (taught, within), (labelled, vouched) = (sums[kind] for kind in KINDS)
        if total is None:
            return None
        if vouched is not None:
            # What the site has taught itself is the prior for what its operators say.
            share = taught / (taught + LABEL_WORTH * labelled)
            within = vouched if within is None else blend(within, vouched, share)
        within = np.zeros_like(total) if within is None else within
        return Statistics(np.zeros(width), total, within, people, taught + labelled)

    def clear(self) -> None:
        for table in (self._settled, self._fading, self._waiting, self._ledger):
            table.clear()

    def _rows(self) -> list[Row]:
        return [row for _, rows in self._waiting.items() for row in rows]

    def _wait(self, key: str, row: Row) -> None:
        self._waiting.put(key, [*(self._waiting.get(key) or []), row])

    def _sum(self, kind: Kind, width: int, rows: list[Row]) -> tuple[float, Floats | None]:
        """The weight and the second moment."""
        settled = self._settled.get(kind)
        if not rows and not settled:
            return 0.0, None
        sums = settled.sums(width) if settled else Sums(width, np.float32)
        vectors = unpack_vector(b"".join(row.vector for row in rows)).reshape(len(rows), width)
        weights = np.array([row.weight for row in rows])
        sums.add(vectors[weights > 0], weights[weights > 0]).subtract(vectors[weights < 0], -weights[weights < 0])
        return (0.0, None) if sums.weight < 1e-4 else (sums.weight, sums.second_moment())

    def _settle(self, sums: dict[Kind, tuple[float, Floats | None]], rows: list[Row]) -> None:
        fading = math.log(0.5) * sum(row.kind == "total" for row in rows) / HALF_LIFE
        for kind, (weight, moment) in sums.items():
            if moment is None:
                self._settled.delete(kind)
            elif kind != "labelled" or any(row.kind == kind for row in rows):
                lower = strttp(moment.T)[0]
                self._settled.put(kind, Settled(weight * (1 if kind == "labelled" else math.exp(fading)), lower))
        self._fading.put("", (self._fading.get("") or 0.0) + fading)
        self._waiting.clear()

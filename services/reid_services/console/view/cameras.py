"""Each camera's recent traffic and clock."""

import sqlite3

from msgspec import Struct, msgpack

MINUTES = 30
KEPT_LAGS = 5
IN_STEP_S = 5.0


class Camera(Struct):
    time: float = 0.0  # Of its last message, by its own clock and by the wall's.
    heard: float = 0.0
    counts: dict[int, int] = {}  # By minute of its own clock.
    lags: list[float] = []

    @property
    def offset(self) -> float:
        """Added to its clock, this gives the site's.

        A first link is decided as its detection comes, so its lag is the offset that the matcher uses, and some delay.
        """
        least = min(self.lags, default=0.0)
        return least if abs(least) > IN_STEP_S else 0.0

    def add_lag(self, seconds: float) -> None:
        self.lags = [*self.lags, seconds][-KEPT_LAGS:]

    def hear(self, time: float, at: float) -> None:
        self.time, self.heard = time, at
        minute = int(time // 60)
        if minute not in self.counts:
            self.counts = {each: count for each, count in self.counts.items() if abs(each - minute) <= MINUTES}
        self.counts[minute] = self.counts.get(minute, 0) + 1


class Cameras:
    """Those that one batch touches."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._touched: dict[tuple[str, str], Camera] = {}

    def get(self, site: str, name: str) -> Camera:
        key = site, name
        if key not in self._touched:
            row = self._db.execute("SELECT record FROM view_cameras WHERE site = ? AND camera = ?", key).fetchone()
            self._touched[key] = msgpack.decode(row[0], type=Camera) if row else Camera()
        return self._touched[key]

    def save(self, expires: float) -> None:
        self._db.executemany(
            """INSERT INTO view_cameras VALUES (?, ?, ?, ?) ON CONFLICT (site, camera)
            DO UPDATE SET record = excluded.record, expires = max(expires, excluded.expires)""",
            [(*key, msgpack.encode(camera), expires) for key, camera in self._touched.items()],
        )


def site_cameras(db: sqlite3.Connection, site: str) -> dict[str, Camera]:
    rows = db.execute("SELECT camera, record FROM view_cameras WHERE site = ? ORDER BY camera", (site,))
    return {name: msgpack.decode(record, type=Camera) for name, record in rows}

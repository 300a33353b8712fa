"""What the console knows: the stages' messages, folded into SQLite.

Topics are read side by side, so nothing here depends on the order between one kind of message and another.
"""

import sqlite3
from collections.abc import Iterable

from msgspec import json

from reid.events import Observation, Order, Verdict
from reid.messages import Link, Question, Rejected
from reid.model import Model
from reid.settings import Settings
from reid.times import read_time
from reid_services.console.view import models, schema
from reid_services.console.view.cameras import Cameras
from reid_services.console.view.erasure import TRACK, erase, is_erased
from reid_services.console.view.labels import Labels


class View:
    """Like a stage, it leaves transactions and the wall clock to its driver."""

    def __init__(self, connection: sqlite3.Connection, settings: Settings) -> None:
        schema.prepare(connection)
        self._db = connection
        self._keep_links = settings.keep_links
        # A crop must not outlive its link, by which it is found and erased.
        self._keep_crops = min(settings.keep_sightings, settings.keep_links)
        self._keep_erased = max(settings.keep_sightings, settings.keep_links)
        self._labels = Labels(connection)

    def take(self, messages: Iterable[object], at: float) -> None:
        """Retention counts from `at`, when the messages were first taken in. Other kinds are passed over."""
        db, cameras, soon = self._db, Cameras(self._db), at + self._keep_crops
        for message in messages:
            match message:
                case Observation():
                    camera = cameras.get(message.site, message.camera)
                    camera.hear(message.time, at)
                    if message.vector is not None:
                        self._add_crop(message, message.time + camera.offset, at)
                case Link(identity=None):
                    erase(db, message.site, message.sighting, at + self._keep_erased)
                case Link() if not is_erased(db, message.site, message.sighting):
                    self._add_link(message, cameras, at)
                case Question():
                    self._labels.ask(message, soon)
                case Verdict():
                    self._labels.add(message, soon)
                case Rejected():
                    self._labels.refuse(message, at, soon)
                case Model():
                    models.add(db, message, at, at + self._keep_links)
                case Order() if message.command.action == "erase":
                    for id in message.command.sightings:
                        erase(db, message.site, id, at + self._keep_erased)
                case Order() if message.command.action == "reset":
                    models.reset(db, message.site, at)
        cameras.save(at + self._keep_links)

    def expire(self, now: float) -> None:
        for name in schema.EXPIRING:
            self._db.execute(f"DELETE FROM view_{name} WHERE expires <= ?", (now,))

    def clear(self) -> None:
        for name in schema.EXPIRING | schema.LASTING:
            self._db.execute(f"DELETE FROM view_{name}")

    def _add_crop(self, crop: Observation, time: float, at: float) -> None:
        db = self._db
        if is_erased(db, crop.site, TRACK + crop.sighting):
            return
        if is_erased(db, crop.site, crop.id):  # The track changes hands here, to somebody who has been forgotten.
            erase(db, crop.site, crop.id, at + self._keep_erased, root=crop.sighting)
            return
        added = db.execute(
            "INSERT OR IGNORE INTO view_crops VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (crop.id, crop.site, crop.sighting, crop.camera, time, crop.space, bool(crop.crop), at + self._keep_crops),
        )
        if added.rowcount:
            db.execute("INSERT INTO view_crop_data VALUES (?, ?, ?)", (added.lastrowid, crop.vector, crop.crop))

    def _add_link(self, link: Link, cameras: Cameras, at: float) -> None:
        first, last = read_time(link.first_seen, None), read_time(link.last_seen, None)
        query = "SELECT offset, moved, identity FROM view_sightings WHERE id = ?"
        if earlier := self._db.execute(query, (link.sighting,)).fetchone():
            offset, moved = earlier[0], earlier[1] or (link.reason == "operator" and link.identity != earlier[2])
        else:
            camera = cameras.get(link.site, link.camera)
            if link.revision == 1:
                camera.add_lag(read_time(link.decided_at, None) - last)
            offset, moved = camera.offset, False
        names = link.sighting, link.site, link.camera, link.track, link.identity
        self._db.execute(
            "INSERT OR REPLACE INTO view_sightings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*names, first + offset, last + offset, offset, moved, json.encode(link), at + self._keep_links),
        )
        self._labels.wake(link)

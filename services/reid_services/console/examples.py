"""A site's crops with their identities, and its labels, for training a network."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from kafka import TopicPartition
from msgspec import json

from reid.messages import DEFAULT_SITE, Link
from reid_services.console.topics import Feeder
from reid_services.console.view import View, schema
from reid_services.console.view.labels import ruling
from reid_services.embedded.folder import connect
from reid_services.kafka.clients import explained
from reid_services.kafka.inbox import read_to_end
from reid_services.kafka.topics import ensure_topics, full_name
from reid_services.settings import ServiceSettings


class Example(NamedTuple):
    sighting: str
    identity: str  # By the matcher's latest link, which may be wrong.
    camera: str
    start: float
    probability: float | None
    previous: str | None
    crops: list[bytes]  # JPEG.


class Examples(NamedTuple):
    sightings: list[Example]  # Those that still have a picture, in order of time.
    labels: list[tuple[str, str, bool]]  # Those that stand between two of them.


def read_examples(settings: ServiceSettings, state: Path | None, site: str = DEFAULT_SITE) -> Examples:
    """From a state folder or, with none, from the topics. Nobody who is forgotten or has expired is among them."""
    with closing(connect(state)) as db:
        schema.prepare(db)
        if state is None:
            _read_topics(settings, db)
        db.execute("BEGIN")
        sightings = _sightings(db, site)
        known = {each.sighting for each in sightings}
        pairs = db.execute("SELECT DISTINCT a, b FROM view_labels WHERE site = ? ORDER BY a, b", (site,)).fetchall()
        rulings = ((a, b, ruling(db, site, a, b).same) for a, b in pairs if a in known and b in known)
        return Examples(sightings, [(a, b, same) for a, b, same in rulings if same is not None])


def _read_topics(settings: ServiceSettings, db: sqlite3.Connection) -> None:
    feeder = Feeder(View(db, settings))
    with explained(), db:
        counts = ensure_topics(settings, ["sightings", "links", "rejected"])
        sources = [
            TopicPartition(full_name(settings, topic), n) for topic, count in counts.items() for n in range(count)
        ]
        db.execute("BEGIN")
        feeder.feed(read_to_end(settings, sources))


def _sightings(db: sqlite3.Connection, site: str) -> list[Example]:
    examples, now = [], time.time()
    query = "SELECT jpeg FROM view_crops JOIN view_crop_data USING (number) WHERE id = ? AND pictured AND expires > ?"
    for identity, start, data in db.execute(
        "SELECT identity, start, link FROM view_sightings WHERE site = ? ORDER BY start, id", (site,)
    ):
        link = json.decode(data, type=Link)
        if crops := [jpeg for id in link.crops for (jpeg,) in db.execute(query, (id, now))]:
            previous = link.previous.sighting if link.previous else None
            examples.append(Example(link.sighting, identity, link.camera, start, link.probability, previous, crops))
    return examples

"""Writes a sample of everything that this version stores: `python -m tests.stored.freeze tests/stored/formatN`.

Do that once for each format, and never change the result: it stands for what users have.
"""

import json
import lzma
import sys
import tempfile
from pathlib import Path

from msgspec import msgpack

from reid.learning.backup import export_statistics, save_backup
from reid.model import Model
from reid.settings import DAY
from reid.store import Store, encode
from reid_services.embedded.folder import DATABASE, own
from reid_services.embedded.outbox import Outbox
from reid_services.embedded.worker import Worker
from reid_services.kafka.models import model_records
from reid_services.kafka.parcels import Entry, write_parcels
from reid_services.kafka.state import State
from reid_services.settings import ServiceSettings
from tests.broker.traffic import as_raw, links_in
from tests.pipeline import detections, simulated

SETTINGS = ServiceSettings(keep_detections=3650 * DAY, keep_sightings=3650 * DAY, keep_links=3650 * DAY)
CUT = 900


def kafka_records(worker, store, lines, model):
    state = State(SETTINGS, "matcher", 0)
    for name, key, value in store.connection.execute("SELECT name, key, value FROM state WHERE name LIKE 'matcher/%'"):
        state.store.table(name, object).put(key, msgpack.decode(value))
    state.flush()
    events = worker.embedder.handle([as_raw(line) for line in lines])
    entries = [Entry("detections-0", 1.0, 1.0, event.time, False, encode(event)) for event in events]
    return {
        "state": state.take_records(),
        "models": list(model_records("reid.models", 0, [model], 1.0)),
        "parcels": list(write_parcels(entries, 1.0, 1, {"detections-0": 1.0})),
    }


def freeze(folder):
    lines = detections(simulated(duration_s=600, arrivals_per_minute=20, embedding_width=32))[: CUT + 200]
    with tempfile.TemporaryDirectory() as state:
        with own(Path(state), create=True) as connection:
            worker = Worker(SETTINGS, connection, Outbox(connection, None))
            outputs = worker.step([as_raw(line) for line in lines[:CUT]])
            a, b = ({"sighting": links_in(outputs)[place]["sighting"]} for place in (0, -1))
            outputs += worker.step([as_raw({"a": a, "b": b, "same": True})])
            store, model = Store(connection), [output for output in outputs if isinstance(output, Model)][-1]
            export_statistics(store, "default", SETTINGS).save(folder / "prior.safetensors")
            save_backup(store, "default", folder / "backup")
            records = kafka_records(worker, store, lines[CUT : CUT + 5], model)
        files = {
            DATABASE: (Path(state) / DATABASE).read_bytes(),
            "topics": msgpack.encode(records),
            "run.json": json.dumps({"lines": lines, "cut": CUT, "links": links_in(outputs)}).encode(),
        }
    for name, data in files.items():
        (folder / f"{name}.xz").write_bytes(lzma.compress(data))


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir()
    freeze(target)

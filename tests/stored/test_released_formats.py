"""What each released format stored opens, whole, today."""

import json
import lzma
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec import msgpack

from reid.learning.backup import restore_backup
from reid.model import Model
from reid.stages.matcher import Matcher
from reid.store import FORMAT, Store
from reid_services.console.sightings import get_sighting
from reid_services.embedded.folder import DATABASE, own
from reid_services.embedded.outbox import Outbox
from reid_services.embedded.worker import Worker
from reid_services.kafka.clients import Record
from reid_services.kafka.models import ModelReader
from reid_services.kafka.parcels import read_event, read_parcel
from reid_services.kafka.state import State
from tests.broker.traffic import as_raw, links_in, miscounted
from tests.kafka.records import consumed
from tests.pipeline import Pipeline
from tests.stored.freeze import SETTINGS


@pytest.fixture(params=range(1, FORMAT + 1))
def frozen(request):
    folder = Path(__file__).with_name(f"format{request.param}")
    files = {path.stem: lzma.decompress(path.read_bytes()) for path in folder.glob("*.xz")}
    run = json.loads(files["run.json"])
    standing = {link["sighting"]: link for link in run["links"]}
    return SimpleNamespace(folder=folder, files=files, standing=standing, **run)


def test_a_state_folder_goes_on_where_it_stopped(frozen, tmp_path):
    (tmp_path / DATABASE).write_bytes(frozen.files[DATABASE])
    with own(tmp_path) as connection:
        assert all(get_sighting(connection, id).identity == link["identity"] for id, link in frozen.standing.items())
        worker = Worker(SETTINGS, connection, Outbox(connection, None))
        links = links_in(worker.step([as_raw(line) for line in frozen.lines], end=True))
    assert worker.take_counts()["duplicates"] == frozen.cut
    assert miscounted(frozen.links + links) == []
    assert links[0]["model"] >= frozen.links[-1]["model"] > 0
    newcomers = [link for link in links if link["sighting"] not in frozen.standing and link["previous"]]
    assert any(link["previous"]["sighting"] in frozen.standing for link in newcomers)
    latest = {link["sighting"]: link["identity"] for link in frozen.links + links}
    (labelled,) = (link for link in frozen.standing.values() if link["probability"] == 1)
    assert latest[labelled["sighting"]] == latest[labelled["previous"]["sighting"]]


def test_topics_are_read(frozen):
    topics, state, reader = msgpack.decode(frozen.files["topics"]), State(SETTINGS, "matcher", 0), ModelReader()
    for record in topics["state"]:
        state.restore(consumed(Record(*record)))
    model, _ = (reader.add(consumed(Record(*record))) for record in topics["models"])
    (parcel,) = (read_parcel(consumed(Record("reid.sightings", value))) for value in topics["parcels"])
    matcher = Matcher(SETTINGS, state.store)
    assert isinstance(model, Model)
    assert matcher.status()[0].gallery == len(frozen.standing)
    assert links_in(matcher.handle([model, *(read_event(entry.event) for entry in parcel.entries)]))


def test_a_backup_and_a_prior_give_a_new_site_its_first_model(frozen):
    restored, primed = Pipeline(), Pipeline(prior=frozen.folder / "prior.safetensors")
    store = Store(restored.connection)
    restore_backup(store, "default", frozen.folder / "backup")
    store.flush()
    restored.restart()
    for pipeline in (restored, primed):
        pipeline.send(frozen.lines[:5])
        assert pipeline.rejected == []
        assert pipeline.models[0].lens.scorer.basis is not None

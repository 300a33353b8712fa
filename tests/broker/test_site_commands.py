"""`reid forget`, `pin`, `backup`, `reset` and `restore` on Kafka."""

import pytest

from reid.errors import ReidError
from reid.messages import Command
from reid_services.kafka.operations import carry_out, read_state
from reid_services.kafka.topics import STATEFUL
from tests.broker import traffic
from tests.broker.deployment import Deployment

MESSAGES = traffic.sites(1, duration_s=900)[1]
THIRD = len(MESSAGES) // 3


@pytest.fixture(scope="module")
def site(bootstrap, tmp_path_factory):
    with Deployment(bootstrap, tmp_path_factory.mktemp("site")) as deployment:
        deployment.send(MESSAGES[:THIRD])
        deployment.serve(*STATEFUL)
        deployment.settle()
        yield deployment


def run(site, *arguments):
    result = site.command(*arguments, "--site", "depot")
    assert result.returncode == 0, result.stderr


def looks_held(site, ids):
    """The names of the tables in which either stage holds a vector or a record of these sightings."""
    stores = [read_state(site.settings, stage, "depot") for stage in ("trainer", "matcher")]
    rows = (row for store in stores for row in store.connection.execute("SELECT name, key FROM state"))
    tables = {name.rpartition("/")[2] for name, key in rows if any(id in key for id in ids)}
    return tables & {"looks", "sightings", "gallery", "rows", "ledger", "labels", "tracks"}


def test_a_forgotten_person_stays_forgotten_through_a_restart_and_a_replay(site):
    latest = {link["sighting"]: link for link in site.messages("links")}
    identity = next(link["identity"] for link in latest.values() if link["previous"])
    ids = {id for id, link in latest.items() if link["identity"] == identity}
    assert {"looks", "sightings"} <= looks_held(site, ids)
    run(site, "forget", identity)
    assert looks_held(site, ids) == set()

    assert site.servers[-1].stop() == 0
    site.serve(*STATEFUL)
    site.send(MESSAGES[: THIRD + 50])
    site.settle()
    histories = traffic.histories(site.messages("links"))
    assert {(histories[id][-1]["reason"], histories[id][-1]["identity"]) for id in ids} == {("forgotten", None)}
    assert len(histories) > len(latest)
    assert looks_held(site, ids) == set()
    with pytest.raises(ReidError, match="has no identity"):
        carry_out(site.settings, Command("forget", "depot", identity), 60)


def test_a_pinned_site_keeps_its_model(site):
    run(site, "pin")
    pinned = site.models()[-1]
    site.send(MESSAGES[THIRD : 2 * THIRD])
    site.settle()
    assert (pinned.pinned, site.messages("links")[-1]["model"]) == (True, pinned.version)
    carry_out(site.settings, Command("unpin", "depot"), 60)
    assert site.models()[-1].version > pinned.version


def test_a_backup_brings_back_what_a_reset_dropped(site, tmp_path):
    run(site, "backup", backup := tmp_path / "depot.backup")
    saved = site.models()[-1]
    assert "a trainer is running" in site.command("restore", backup, "--site", "depot").stderr
    run(site, "reset", "--yes")
    assert "learned nothing yet" in site.command("backup", tmp_path / "empty", "--site", "depot").stderr

    assert site.servers[-1].stop() == 0
    run(site, "restore", backup)
    site.serve(*STATEFUL)
    site.send(MESSAGES[2 * THIRD :])
    site.settle()
    restored = next(model for model in site.models() if model.version > saved.version)
    assert restored.taught_pairs == saved.taught_pairs > 0
    assert site.messages("links")[-1]["model"] >= restored.version


def test_a_command_that_no_stage_answers_says_so(deployment):
    with pytest.raises(ReidError, match="the embedder has not answered"):
        carry_out(deployment.settings, Command("unpin"), 1)

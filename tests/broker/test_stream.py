"""`reid send` and `reid serve`, from the first detection to the last link."""

import json
import time

import pytest

from reid.evaluation.links import score_links
from reid.simulation.stream import START
from reid.times import write_time
from reid_services.kafka.clients import Record, new_producer
from reid_services.kafka.sending import record_for
from reid_services.kafka.topics import STATEFUL
from tests.broker import traffic
from tests.broker.deployment import Deployment
from tests.broker.tools import eventually

KNOWN, MESSAGES = traffic.sites(2, labels=6, duration_s=400)


class NotText(str):
    def encode(self, *_):
        return b"\xff" * len(self)


def write_lines(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def by_site(links):
    return sorted(links, key=lambda link: link["site"])


@pytest.fixture(scope="module")
def running(bootstrap, tmp_path_factory):
    """Stages that were started on a backlog. The tests that share them each add to it."""
    folder, detections = tmp_path_factory.mktemp("stream"), [detection for detection, _ in KNOWN]
    with Deployment(bootstrap, folder) as deployment:
        sent = deployment.command("send", write_lines(folder / "detections.jsonl", detections))
        assert f"sent {len(detections):,} detections" in sent.stderr
        deployment.serve(*STATEFUL).ready()
        deployment.settle()
        deployment.first_links = deployment.messages("links")
        yield deployment


def test_a_backlog_gives_the_links_that_the_embedded_worker_does(running):
    expected = traffic.links_in(traffic.embedded(running.settings, [detection for detection, _ in KNOWN]))
    # Once the input is over, ticks go on closing tracks here, and nothing does in the embedded worker.
    ours, theirs = (
        by_site(link for link in links if link["decided_at"] < write_time(START + 380))
        for links in (running.first_links, expected)
    )
    assert len(theirs) > 200
    assert ours == theirs


def test_a_label_changes_the_links_and_leads_to_a_new_model(running):
    latest = {link["sighting"]: link for link in running.messages("links") if link["site"] == "depot"}
    a = next(link for link in latest.values() if link["previous"])
    before = max(model.version for model in running.models() if model.site == "depot")
    pair = {"a": {"sighting": a["sighting"]}, "b": {"sighting": a["previous"]["sighting"]}}
    running.send([pair | {"site": "depot", "same": False}])
    eventually(lambda: max(model.version for model in running.models() if model.site == "depot") > before, "a model")
    running.settle()
    latest = {link["sighting"]: link for link in running.messages("links")}
    assert latest[pair["a"]["sighting"]]["identity"] != latest[pair["b"]["sighting"]]["identity"]
    assert running.servers[0].metric("reid_links_total", reason="operator") > 0


def test_poisonous_records_are_rejected_and_block_nothing(running):
    good = KNOWN[0][0] | {"site": "poisoned"}
    values = [None, b"", b"\xff{", b"[" * 100_000, json.dumps(good | {"embedding": [0, 0]}).encode()]
    records = [Record("detections", value, b"lobby", partition=0) for value in values]
    records += [
        Record(topic, b"junk", b"0 junk", partition=0) for topic in ("labels", "commands", "sightings", "models")
    ]
    running.produce(records)
    # Kafka's client cannot so much as read a header whose name is not UTF-8.
    records += [Record("detections", b"{}", headers=[(NotText("name"), b"")], partition=0)]
    running.produce(records[-1:])
    # What a sender has taken back is never seen, and its markers hold nothing up.
    producer = new_producer(running.settings, transactional_id=running.name("camera"))
    producer.init_transactions()
    producer.begin_transaction()
    producer.send(*record_for(running.settings, traffic.as_raw(good | {"site": "aborted"})))
    producer.flush()
    producer.abort_transaction()
    producer.close()
    running.produce([Record("detections", json.dumps(good).encode(), partition=0)], compression_type="zstd")

    eventually(lambda: any(link["site"] == "poisoned" for link in running.messages("links")), "the good one's link")
    running.settle()
    rejected = sorted(each["origin"].split(".")[1].partition("[")[0] for each in running.messages("rejected"))
    assert rejected == sorted(record.topic for record in records)
    assert not any(b"aborted" in record.value for record in running.records("sightings"))
    assert running.servers[0].metric("reid_stage_restarts_total") == 0


def test_a_track_that_goes_quiet_is_closed_by_the_wall_clock(deployment):
    deployment.serve(*STATEFUL, track_gap=2).ready()
    now = round(time.time(), 3)
    first = {key: value for key, value in KNOWN[0][0].items() if key != "end"}
    deployment.send([first | {"time": now + step / 10} for step in range(4)])
    links = eventually(lambda: deployment.messages("links")[1:], "the closing link")
    assert links[-1]["last_seen"] == write_time(now + 0.3)


def test_sigterm_commits_what_is_in_hand_and_a_damaged_state_record_is_refused(deployment):
    server = deployment.serve(*STATEFUL).ready()
    sender = traffic.Sender(deployment.settings, MESSAGES, 300)
    eventually(lambda: server.metric("reid_links_total") > 20, "links")
    assert server.stop() == 0
    assert not server.said("ended with|failed|took over")

    front = next(record for record in deployment.records("matcher-lasting") if b"/front" in record.key)
    deployment.produce([Record("matcher-lasting", front.value[:-1] + b"?", front.key, partition=front.partition)])
    server = deployment.serve(*STATEFUL).ready()
    sender.join()
    sender.finish()
    deployment.settle()
    links, expected = deployment.messages("links"), traffic.links_in(traffic.embedded(deployment.settings, MESSAGES))
    assert traffic.miscounted(links) == []
    assert traffic.histories(links).keys() == traffic.histories(expected).keys()
    assert score_links(links, KNOWN).idf1 > score_links(expected, KNOWN).idf1 - traffic.IDF1_NOISE
    eventually(lambda: server.metric("reid_refused_state_total") == 1, "the refusal to be counted")

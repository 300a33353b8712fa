"""Topics, their retention, and `reid check`."""

import json

import pytest

from reid.errors import ReidError
from reid_services.kafka.checks import check_kafka
from reid_services.kafka.clients import new_admin
from reid_services.kafka.topics import STATEFUL, ensure_topics
from tests.broker import traffic
from tests.broker.deployment import Deployment
from tests.broker.proxy import Proxy
from tests.broker.tools import eventually, free_ports


def create(deployment, topic, partitions, **configs):
    wanted = {"num_partitions": partitions, "configs": {key.replace("_", "."): each for key, each in configs.items()}}
    with new_admin(deployment.settings) as admin:
        admin.create_topics({deployment.name(topic): wanted}, wait_for_metadata=True)


def complaints(deployment):
    return [finding for finding in check_kafka(deployment.settings, list(STATEFUL)) if finding.verdict != "ok"]


def test_check_passes_on_a_bare_broker_and_makes_no_topic(deployment):
    checked = deployment.command("check", "--no-pictures")
    assert checked.returncode == 0, checked.stdout
    assert f"ok      topic {deployment.name('links')} will be created" in checked.stdout
    with new_admin(deployment.settings) as admin:
        assert not any(topic.startswith(deployment.name("")) for topic in admin.list_topics())


def test_check_says_how_to_mend_the_address_and_the_weights(deployment, tmp_path):
    checked = deployment.command("check", "--weights", tmp_path, bootstrap=f"127.0.0.1:{free_ports(1)[0]}")
    failures = [line for line in checked.stdout.splitlines() if line.startswith("failed")]
    assert checked.returncode == 1
    assert ["check --bootstrap" in failures[0], "--weights" in failures[1]] == [True, True]


def test_an_administrator_s_topics_are_used_as_they_are(deployment):
    create(deployment, "detections", 3, retention_ms="1234567")
    counts = ensure_topics(deployment.settings, ["detections", "embedder-state", "sightings", "models"])
    assert counts == {"detections": 3, "embedder-state": 3, "sightings": 2, "models": 2}
    (warning,) = complaints(deployment)
    assert warning.verdict == "warning"
    assert "retention.ms=1234567" in warning.text


def test_a_line_that_is_too_large_for_the_topic_is_reported_and_the_rest_are_sent(deployment, tmp_path):
    create(deployment, "detections", 1, max_message_bytes="1000000")
    lines = [json.dumps({"camera": str(n), "crop": "a" * size}) for n, size in enumerate((9, 2**21, 9, 2**23, 9))]
    (file := tmp_path / "lines").write_text("\n".join(lines))
    said = deployment.command("send", file).stderr
    assert all(part in said for part in ("line 2: not sent", "line 4: not sent", "sent 3 detections")), said
    assert [message["camera"] for message in deployment.messages("detections")] == ["0", "2", "4"]


def test_topics_that_would_lose_data_fail_the_check(deployment):
    create(deployment, "sightings", 2, cleanup_policy="compact")
    create(deployment, "matcher-lasting", 5, cleanup_policy="delete")
    failures = [finding.text for finding in complaints(deployment) if finding.verdict == "failed"]
    assert ["loses data" in text for text in failures] == [True, True, False]
    with pytest.raises(ReidError, match="they must be equal"):
        ensure_topics(deployment.settings, ["sightings", "matcher-lasting"])


def test_too_many_copies_for_the_cluster_are_explained(bootstrap, tmp_path):
    with pytest.raises(ReidError, match="replication factor"):
        ensure_topics(Deployment(bootstrap, tmp_path, replication=3).settings, ["links"])


def test_the_broker_deletes_detections_and_looks_in_time_with_no_worker_running(bootstrap, tmp_path):
    brief = {"keep_detections": 8, "keep_sightings": 8, "gallery_window": 8}
    personal = ("detections", "sightings", "embedder-state", "trainer-state", "matcher-state")
    with Deployment(bootstrap, tmp_path, **brief) as deployment:
        server = deployment.serve(*STATEFUL).ready()
        sender = traffic.Sender(deployment.settings, traffic.sites(1, duration_s=3000)[1], 50)
        eventually(lambda: server.metric("reid_gallery_sightings") and all(map(deployment.records, personal)), "data")
        sender.finish()
        server.stop()
        eventually(lambda: not any(map(deployment.records, personal)), "retention")
        assert deployment.messages("links")


def test_a_broker_that_is_down_is_waited_for(broker, tmp_path):
    with Deployment(broker.bootstrap, tmp_path) as deployment:
        server = deployment.serve("embedder", bootstrap=f"127.0.0.1:{broker.proxy_port}")
        eventually(lambda: server.said(f"waiting for the broker at 127.0.0.1:{broker.proxy_port}"), "the log line")
        assert (server.get("/healthz"), server.get("/readyz")) == ("ok\n", None)
        with Proxy(broker.proxy_port, broker.ports["PROXIED"]) as proxy:
            server.ready()
            with proxy.cut():
                assert server.stop() == 0

import json
import os
import ssl
import subprocess
from collections import Counter
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from reid.errors import ReidError
from reid.intake.checks import check_detection
from reid.times import read_time
from reid_services.feeds.frigate import FrigateEvents
from reid_services.feeds.frigate_api import FrigateApi
from reid_services.feeds.mqtt import subscription
from reid_services.settings import ServiceSettings
from tests.broker.deployment import REID
from tests.broker.tools import free_ports, or_skip, run
from tests.feeds.frigate_site import LOGIN, FrigateServer, Mosquitto, event
from tests.feeds.scenes import BLUE, RED, shows

HERE, THERE, GONE = (20, 40, 60, 140), (120, 40, 160, 140), (260, 40, 300, 140)
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@pytest.fixture
def frigate():
    with FrigateServer() as server:
        server.show(100, HERE, RED)
        yield server
        server.shutdown()


@pytest.fixture
def mosquitto(tmp_path):
    running = or_skip(lambda: Mosquitto(tmp_path))
    yield running
    running.stop()


def follower(frigate, **values):
    settings = ServiceSettings(**values)
    return FrigateEvents(FrigateApi(frigate.url, settings, TLS), settings, None, Counter())


def take(events, *fields, delay=0, **more):
    return list(events.take(event(*fields, **more), 0, delay))


def summary(detections):
    return [(read_time(each.time, None), each.box, each.end) for each in detections]


@pytest.mark.parametrize("modern", [True, False])
def test_each_new_snapshot_is_cut_by_its_own_box_and_fetched_once(frigate, modern):
    frigate.modern, events = modern, follower(frigate)
    sent = take(events, "new", 101, THERE, 100, HERE) + take(events, "update", 102, THERE, 100, HERE)
    frigate.show(103, THERE, BLUE)
    sent += take(events, "update", 104, GONE, 103, THERE) + take(events, "end", 105, GONE, 103, THERE)
    assert summary(sent) == [(100, HERE, None), (103, THERE, None), (105, GONE, True)]
    assert all(map(shows, [each.crop for each in sent], [RED, BLUE, BLUE]))
    assert frigate.fetches == 2
    assert list(events.heartbeats(20)) == []


@pytest.mark.parametrize(("modern", "delay"), [(True, 0), (False, 3)])
def test_a_picture_that_may_be_of_another_moment_is_not_used(frigate, modern, delay):
    frigate.modern = modern
    frigate.show(103, THERE, RED)
    assert take(follower(frigate), "new", 101, HERE, 100, HERE, delay=delay) == []


@pytest.mark.parametrize("modern", [True, False])
def test_an_event_that_ended_before_it_was_fetched_uses_the_clean_copy(frigate, modern):
    frigate.modern, frigate.ended, events = modern, True, follower(frigate)
    assert take(events, "new", 100, HERE, 100, HERE) == []
    sent = take(events, "end", 101, THERE, 100, HERE)
    assert summary(sent) == [(100, HERE, None), (101, THERE, True)]
    assert shows(sent[0].crop, RED)


def test_a_silent_track_is_kept_alive_but_not_for_ever(frigate):
    events = follower(frigate)
    take(events, "new", 100, HERE, 100, HERE)
    beats = [each for now in range(300) for each in events.heartbeats(now)]
    assert [time for time, *_ in summary(beats)] == list(range(110, 171, 10))


def test_other_objects_are_not_fetched(frigate):
    for other in ({"label": "car"}, {"false_positive": True}):
        assert take(follower(frigate), "new", 100, HERE, 100, HERE, **other) == []
    assert frigate.fetches == 0


def test_it_logs_in_again_and_outlives_a_failing_api(frigate):
    frigate.token = "first"
    with pytest.raises(ReidError, match="frigate_username"):
        follower(frigate)
    events = follower(frigate, frigate_username=LOGIN["user"], frigate_password=LOGIN["password"])
    frigate.token, frigate.broken = "second", True
    assert take(events, "new", 100, HERE, 100, HERE) == []
    frigate.broken = False
    assert summary(take(events, "update", 101, HERE, 100, HERE)) == [(100, HERE, None)]


def test_a_refusing_or_absent_broker_is_named_without_the_password(mosquitto):
    address = urlsplit(f"mqtt://viewer:wrong@127.0.0.1:{mosquitto.port}")
    for cause in ("refused us", "cannot talk"):
        with pytest.raises(ReidError, match=cause) as raised, subscription(address, "x", ServiceSettings(), TLS):
            pass
        assert "wrong" not in str(raised.value)
        mosquitto.stop()


def test_a_broker_behind_tls_must_be_trusted(tmp_path):
    (port,), key, certificate = free_ports(1), tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    or_skip(lambda: run(*request.split(), "-keyout", key, "-out", certificate))
    secure = f"listener {port} 127.0.0.1", f"certfile {certificate}", f"keyfile {key}"
    mosquitto, address = or_skip(lambda: Mosquitto(tmp_path, *secure)), urlsplit(f"mqtts://127.0.0.1:{port}")
    settings = ServiceSettings(mqtt_username=LOGIN["user"], mqtt_password=LOGIN["password"])
    try:
        with pytest.raises(ReidError, match="CERTIFICATE_VERIFY"), subscription(address, "x", settings, TLS):
            pass
        with subscription(address, "x", settings, ssl.create_default_context(cafile=certificate)) as waiting:
            mosquitto.publish("x", b"hello")
            assert waiting.get(timeout=60).data == b"hello"
    finally:
        mosquitto.stop()


def test_the_command_follows_events_through_a_restart_of_the_broker(frigate, mosquitto):
    command = [REID, "feed", f"mqtt://viewer@127.0.0.1:{mosquitto.port}/home/nvr", "--frigate-url", frigate.url]
    # No heartbeat may come between the lines that are expected, however slow the machine.
    environment = os.environ | {"REID_MQTT_PASSWORD": LOGIN["password"], "REID_TRACK_GAP": "3600"}
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, env=environment, stdout=-1, stderr=-1))
        stack.callback(process.kill)
        mosquitto.await_subscriber()
        mosquitto.publish("home/nvr/events", b"{", event("new", 100, HERE, 100, HERE))
        first = process.stdout.readline()
        mosquitto.stop()
        mosquitto.start()
        mosquitto.await_subscriber()
        mosquitto.publish("home/nvr/events", event("end", 105, GONE, 100, HERE))
        last = process.stdout.readline()
        process.terminate()
        said = process.communicate()[1].decode()
    assert process.returncode == 0
    assert shows(json.loads(first)["crop"], RED)
    checked = [check_detection(line, None) for line in (first, last)]
    assert [(each.camera, each.track, each.end) for each in checked] == [("door", "1799.5-abc", end) for end in (0, 1)]
    assert "2 detections, 1 unusable events" in said

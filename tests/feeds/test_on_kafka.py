import json
import socket
import time
from collections import Counter

import numpy as np
import pytest
from msgspec import structs

from reid.events import Observation
from reid.messages import Detection
from reid_services.feeds.courier import Courier
from reid_services.feeds.outlets import send_live
from reid_services.kafka.clients import confirm, new_admin, new_producer
from reid_services.publisher import Publisher
from tests.broker.conftest import bootstrap, broker, deployment  # noqa: F401
from tests.broker.deployment import Deployment
from tests.broker.proxy import Proxy
from tests.broker.tools import eventually
from tests.feeds.scenes import BLUE, RED, frame_with, record, shows, walk
from tests.formats import senders

BOXES = np.array([[-5.2, 40, 50, 120], [100, 40, 130, 120], [200, 40, 230, 120]])
FRAME = frame_with(((0, 40, 50, 120), RED), ((100, 40, 130, 120), BLUE))


@pytest.fixture
def site(request):
    return request.getfixturevalue("deployment")


@pytest.fixture
def silent_broker():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_the_publisher_sends_a_trackers_arrays(site):
    publisher = Publisher("lobby", bootstrap=site.settings.bootstrap, prefix=site.settings.prefix)
    publisher.publish(FRAME, BOXES, np.array([7.0, 8.0, -1.0]), np.float32([0.9, np.nan, 0.5]), time=100)
    publisher.publish(FRAME, np.empty((0, 4)), None, time=100.1)
    publisher.close(120)
    assert publisher.counts == {"boxes": 3, "unusable": 1, "sent": 2, "dropped": 0, "waiting": 0}
    assert {record.key for record in site.records("detections")} == {b"lobby"}
    red, blue = site.messages("detections")
    assert (red["track"], red["box"], red["score"], blue["track"]) == ("7", [0, 40, 50, 120], 0.9, "8")
    assert shows(red["crop"], RED) and shows(blue["crop"], BLUE)


def test_a_silent_broker_stalls_nothing_and_every_drop_is_counted(silent_broker):
    publisher = Publisher("lobby", bootstrap=silent_broker, buffer_bytes=10_000)
    for track in range(100):
        publisher.publish(FRAME, BOXES[:1], [track], time=100)
    counts = publisher.counts
    assert 0 < counts["waiting"] == 100 - counts["dropped"] < 15
    publisher.close(0)
    assert publisher.counts == {"boxes": 100, "unusable": 0, "sent": 0, "dropped": 100, "waiting": 0}


@pytest.mark.parametrize(
    "arguments",
    [(FRAME / 255, BOXES, [1, 2, 3]), (None, BOXES, [1, 2, 3]), (FRAME, BOXES, [1]), (FRAME, [[1, 2]], [1])],
)
def test_the_publisher_names_a_callers_mistake(silent_broker, arguments):
    with Publisher("lobby", bootstrap=silent_broker) as publisher, pytest.raises(ValueError, match=r"uint8|each box"):
        publisher.publish(*arguments)


def test_what_the_buffer_holds_outlasts_a_cut_connection(request, tmp_path):
    def put(numbers):
        for number in numbers:
            sender.put(b'{"n": %d}' % number)

    kafka = request.getfixturevalue("broker")
    site = Deployment(kafka.bootstrap, tmp_path)
    through_proxy = structs.replace(site.settings, bootstrap=f"127.0.0.1:{kafka.proxy_port}")
    with Proxy(kafka.proxy_port, kafka.ports["PROXIED"]) as proxy:
        sender = Courier(through_proxy, buffer_bytes=4 * len(b'{"n": 0}'))
        put([0])
        eventually(lambda: sender.counts()["sent"], "the first message")
        with proxy.cut():
            put(range(1, 10))
            assert sender.counts() == {"sent": 1, "dropped": 5, "waiting": 4}
            proxy.reset()
        sender.close(120)
    assert sender.counts() == {"sent": 5, "dropped": 5, "waiting": 0}
    arrived = list(dict.fromkeys(each["n"] for each in site.messages("detections")))
    assert (len(arrived), arrived) == (5, sorted(arrived))


def test_a_recording_is_fed_to_kafka_as_it_is_printed(site, tmp_path):
    video = record(tmp_path / "lobby.mp4", walk(1, RED, range(1, 6)))
    printed = list(map(json.loads, site.command("feed", video).stdout.splitlines()))
    assert site.command("feed", video, "--kafka").stdout == ""
    assert site.messages("detections") == printed != []


def test_a_live_feed_says_what_it_sent(site):
    counts = Counter()
    send_live([Detection("door", 100, track="a", embedding=[1, 2])], counts, site.settings)
    assert counts["detections"] + counts["detections dropped"] == 1
    (sent,) = eventually(lambda: site.messages("detections"), "the message")
    assert sent == {"camera": "door", "time": 100, "track": "a", "embedding": [1, 2]}


def test_a_topic_of_the_users_own_need_not_be_keyed(site):
    topic = f"theirs.{site.settings.prefix}.labels"
    with new_admin(site.settings) as admin:
        admin.create_topics({topic: {"num_partitions": 3, "replication_factor": 1}})
        admin.wait_for_topics([topic], timeout_ms=60_000)
    anna = {"camera": "lobby", "time": "2027-01-04T09:00:00Z", "track": "1", "box": [0, 0, 9, 9], "embedding": [1, 2]}
    sent_at = int(time.time()) - 10
    with new_producer(site.settings) as producer:
        sends = []
        for second in range(6):
            message = senders.dlstreamer([anna, anna | {"track": "2"}]) | {"timestamp": (50 + second) * 10**9}
            message["objects"].append(senders.dlstreamer_object(anna, "car"))
            del message["system_timestamp"]
            sends.append(producer.send(topic, json.dumps(message).encode(), timestamp_ms=1000 * sent_at, partition=0))
        confirm(producer, sends)

    server = site.serve("embedder", detections_topic=topic, format="dlstreamer").ready()
    eventually(lambda: server.metric("reid_detections_total") == 12, "the first detections")
    with new_producer(site.settings) as producer:
        later = [json.dumps(message | {"timestamp": (55 + partition) * 10**9}).encode() for partition in (1, 2)]
        confirm(producer, [producer.send(topic, data, partition=at) for at, data in enumerate(later, 1)])
    eventually(lambda: server.metric("reid_detections_total") == 16, "the rest")
    seen = [event for event in site.events() if isinstance(event, Observation)]
    assert len({(each.track, each.sighting) for each in seen}) == 2
    assert sorted({each.time for each in seen}) == list(range(sent_at, sent_at + 8))
    assert server.metric("reid_other_objects_total") == 8

    server.stop()
    moved = site.serve("embedder", detections_topic=f"{topic}.other", format="dlstreamer", partitions=3)
    eventually(lambda: moved.said("needs a new prefix"), "the refusal of another topic's offsets")

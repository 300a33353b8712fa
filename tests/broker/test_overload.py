import base64
import time
from itertools import count

import cv2
import numpy as np

from reid_services.kafka.clients import Record
from reid_services.kafka.inbox import MAX_BYTES, Inbox
from tests.broker import traffic
from tests.broker.tools import eventually

RATE, CROWD, CROPS = 300, 90, 8
# A track's crops must differ, since a repeated one is never embedded again.
GREYS = [cv2.imencode(".jpg", np.full((64, 32, 3), 20 * frame, np.uint8))[1] for frame in range(CROPS)]
# The same overload on any machine: a network that manages half of the crops.
SLOW_NETWORK = f"""
import time, types, numpy, reid.embedding.network
def embed(pictures):
    time.sleep(2 * len(pictures) / {RATE})
    return numpy.ones((len(pictures), 8))
reid.embedding.network.network_for = lambda settings: types.SimpleNamespace(space="slow", embed=embed)
"""


def crowd(start):
    for number in count():
        frame, place = divmod(number, CROWD)
        crop = base64.b64encode(GREYS[frame % CROPS]).decode()
        yield {"camera": "hall", "track": f"{place}-{frame // CROPS}", "time": start + number / RATE, "crop": crop}


def test_under_overload_lag_shows_and_tracks_get_fewer_crops_and_nobody_is_dropped(deployment):
    sender = traffic.Sender(deployment.settings, crowd(time.time()), RATE)
    server = deployment.serve("embedder", prelude=SLOW_NETWORK)
    eventually(lambda: server.metric("reid_embedder_thrift") > 1.5, "thrift")
    assert server.metric("reid_consumer_lag") > RATE
    assert server.metric("reid_consumer_lag_seconds") > 2
    sent = sender.finish()
    deployment.settle(["embedder"])
    observations = deployment.events()
    embedded = [observation.track for observation in observations if observation.vector]
    assert len(observations) == len(sent)
    assert set(embedded) == {detection["track"] for detection in sent}
    assert len(embedded) < 0.95 * len(sent)


def test_a_backlog_stays_on_the_broker_until_there_is_room_for_it(deployment):
    deployment.produce([Record("detections", bytes(2**17), partition=0)] * 160)
    queue = (inbox := Inbox(deployment.settings)).open(deployment.partitions("detections")[0], 0)
    eventually(lambda: inbox.fill(0.1) or queue.is_full(), "a full queue")
    for _ in range(10):
        inbox.fill(0.02)
    assert len(queue.records) * 2**17 < 2 * MAX_BYTES
    assert queue.lag() == 160

    def drain():
        while queue.records:
            queue.pop()
        inbox.fill(0.1)
        return queue.position() == 160

    eventually(drain, "the rest")

"""Simulated traffic for a deployment, and what the embedded worker makes of the same."""

import heapq
import json
import threading
import time
from collections import defaultdict
from dataclasses import replace

from msgspec import to_builtins

from reid.events import Raw
from reid.messages import Link
from reid.simulation.labels import operator_labels
from reid.simulation.site import Site
from reid.simulation.stream import simulate
from reid_services.embedded.folder import own
from reid_services.embedded.outbox import Outbox
from reid_services.embedded.worker import Worker
from reid_services.kafka.clients import confirm, new_producer
from reid_services.kafka.sending import record_for
from reid_services.kafka.topics import ensure_topics

SITE = Site(cameras=6, embedding_width=32, difficulty=0.5)
# Points of IDF1. A stall moves a site's clock a little, and on a few hundred sightings that sways what it learns.
IDF1_NOISE = 9
# With two or three partitions, the first so many of these have one each.
SITE_NAMES = ("depot", "port", "north")


def sites(count, labels=0, **changes):
    """The detections of several sites with who they show, and those and the labels in the order to send them."""
    streams, messages = [], []
    for number, name in enumerate(SITE_NAMES[:count]):
        site = replace(SITE, **changes | {"seed": changes.get("seed", 0) + number})
        stream = [(detection | {"site": name}, person * count + number) for detection, person in simulate(site)]
        streams.append(stream)
        messages += [[detection for detection, _ in stream]]
        messages += [[label | {"site": name} for label in operator_labels(stream, labels)]]
    known = list(heapq.merge(*streams, key=lambda each: each[0]["time"]))
    return known, list(heapq.merge(*messages, key=lambda message: message["time"]))


def as_raw(message):
    return Raw("label" if "same" in message else "detection", json.dumps(message).encode(), "")


def embedded(settings, messages):
    """The outputs of `reid run`'s worker, which like one on Kafka is not told that the input has ended."""
    with own(None) as connection:
        return Worker(settings, connection, Outbox(connection, None)).step([as_raw(each) for each in messages])


def links_in(outputs):
    return [json.loads(json.dumps(to_builtins(output))) for output in outputs if isinstance(output, Link)]


def histories(links):
    found = defaultdict(list)
    for link in links:
        found[link["sighting"]].append(link)
    return found


def miscounted(links):
    """The sightings whose revisions are not 1, 2, 3 and so on."""
    numbers = {id: [link["revision"] for link in history] for id, history in histories(links).items()}
    return [id for id, revisions in numbers.items() if revisions != list(range(1, len(revisions) + 1))]


class Sender(threading.Thread):
    """Sends so many messages a second until they run out or it is told to finish. It outlasts a broker's restart."""

    def __init__(self, settings, messages, rate):
        super().__init__(daemon=True)
        self.sent, self._sends = [], []
        self._settings, self._messages, self._rate = settings, messages, rate
        self._finishing = threading.Event()
        ensure_topics(settings, ["detections", "labels"])
        self._producer = new_producer(settings, linger_ms=5, delivery_timeout_ms=600_000, max_block_ms=600_000)
        self.start()

    def run(self):
        started = time.monotonic()
        for number, message in enumerate(self._messages):
            if self._finishing.wait(started + number / self._rate - time.monotonic()):
                break
            self._sends.append(self._producer.send(*record_for(self._settings, as_raw(message))))
            self.sent.append(message)

    def finish(self):
        self._finishing.set()
        self.join()
        confirm(self._producer, self._sends)
        self._producer.close()
        return self.sent

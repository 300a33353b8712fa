"""Sending a live camera's detections to Kafka without ever making it wait."""

import logging
import threading
from collections import Counter, deque

from kafka import KafkaProducer

from reid.events import Raw
from reid_services.kafka.clients import confirm, explained, new_producer
from reid_services.kafka.sending import record_for
from reid_services.kafka.topics import ensure_topics
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)

BUFFER_BYTES = 32 * 2**20
BATCH = 200
RETRY_S = 1.0
CLOSING_S = 10.0


class Courier:
    """A bounded buffer, and a thread that empties it. When it is full, the oldest messages are dropped."""

    def __init__(self, settings: ServiceSettings, buffer_bytes: int = BUFFER_BYTES) -> None:
        self._settings = settings
        self._room = buffer_bytes
        self._waiting: deque[bytes] = deque()
        self._batch: list[bytes] = []  # Taken by the thread, and not yet confirmed by the broker.
        self._counts = Counter(sent=0, dropped=0)
        self._closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name="reid-courier", daemon=True).start()

    def put(self, message: bytes) -> None:
        with self._changed:
            self._waiting.append(message)
            self._room -= len(message)
            while self._waiting and (self._room < 0 or self._closed):
                self._room += len(self._waiting.popleft())
                self._counts["dropped"] += 1
            self._changed.notify_all()

    def counts(self) -> dict[str, int]:
        with self._changed:
            return {**self._counts, "waiting": len(self._waiting) + len(self._batch)}

    def close(self, seconds: float = CLOSING_S) -> None:
        """What the broker has not confirmed by then counts as dropped."""
        with self._changed:
            self._changed.wait_for(lambda: not (self._waiting or self._batch), seconds)
            self._counts["dropped"] += len(self._waiting) + len(self._batch)
            self._waiting, self._batch, self._closed = deque(), [], True
            self._changed.notify_all()

    def _run(self) -> None:
        failing = False
        while not self._closed:
            try:
                with explained():
                    ensure_topics(self._settings, ["detections"])
                    producer = new_producer(self._settings, linger_ms=0)
                    try:
                        while self._deliver(producer):
                            failing = False
                    finally:
                        producer.close(timeout=0)
            except Exception as error:  # Whatever it was, this thread must live to try again.
                if not failing:
                    log.warning("detections are waiting in a bounded buffer: %s", error)
                failing = True
                with self._changed:
                    self._changed.wait_for(lambda: self._closed, RETRY_S)

    def _deliver(self, producer: KafkaProducer) -> bool:
        """A batch that failed is sent again whole: the worker skips duplicates."""
        with self._changed:
            self._changed.wait_for(lambda: self._batch or self._waiting or self._closed)
            while self._waiting and len(self._batch) < BATCH:
                self._batch.append(self._waiting.popleft())
            batch = self._batch
        confirm(producer, [producer.send(*record_for(self._settings, Raw("detection", each, ""))) for each in batch])
        with self._changed:
            self._counts["sent"] += len(self._batch)
            self._room += sum(map(len, self._batch))
            self._batch = []
            self._changed.notify_all()
            return not self._closed

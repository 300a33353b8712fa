"""What a stage's process is given: settings, metrics, a way to say how it is, and the word to stop."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from reid_services.kafka.clients import is_listening
from reid_services.monitoring.metrics import Metrics
from reid_services.settings import ServiceSettings

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.stopping = threading.Event()
        self.advance("starting")

    def advance(self, unready: str | None = None) -> None:
        """Call this at each turn of the loop, with the reason if the stage is not at work yet."""
        self.unready = unready
        self.advanced_at = time.monotonic()

    def wait_for_broker(self) -> bool:
        """False if told to stop first."""
        tries = 0
        while not self.stopping.is_set() and not is_listening(self.settings):
            self.advance("waiting for the broker")
            if tries % 30 == 0:
                log.warning("waiting for the broker at %s, where nothing is listening", self.settings.bootstrap)
            tries += 1
            self.stopping.wait(1)
        return not self.stopping.is_set()


@contextmanager
def deadline(seconds: float, what: str) -> Iterator[None]:
    """For calls that the client gives no time-out. The process ends, and the supervisor starts another."""

    def give_up() -> None:
        log.error("%s took over %.0f s", what, seconds)
        os._exit(1)

    timer = threading.Timer(seconds, give_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()

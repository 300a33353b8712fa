"""Where `reid feed` puts its detections."""

import sys
from collections import Counter
from collections.abc import Iterable

from reid.events import Raw
from reid.messages import Detection
from reid_services.feeds.crops import as_message
from reid_services.settings import ServiceSettings


def print_all(detections: Iterable[Detection], counts: Counter[str]) -> None:
    for detection in detections:
        sys.stdout.buffer.write(as_message(detection) + b"\n")
        sys.stdout.buffer.flush()
        counts["detections"] += 1


def send_all(detections: Iterable[Detection], counts: Counter[str], settings: ServiceSettings) -> None:
    """A recording can wait for the broker, so nothing of it is dropped."""
    from reid_services.kafka.sending import send_messages

    def counted(detection: Detection) -> Raw:
        counts["detections"] += 1
        return Raw("detection", as_message(detection), "")

    send_messages(settings, ["detections"], map(counted, detections))


def send_live(detections: Iterable[Detection], counts: Counter[str], settings: ServiceSettings) -> None:
    """The broker must be there at the start. After that, its absence costs only what overflows the buffer."""
    from reid_services.feeds.courier import Courier

    send_all((), counts, settings)
    courier = Courier(settings)
    try:
        for detection in detections:
            courier.put(as_message(detection))
    finally:
        courier.close()
        counts.update({"detections": courier.counts()["sent"], "detections dropped": courier.counts()["dropped"]})

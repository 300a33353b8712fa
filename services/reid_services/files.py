"""Users' files as one stream of messages."""

import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from reid.errors import ReidError, UnusableError
from reid.events import Observation, Raw
from reid.formats.framing import is_binary, split_json, split_protobuf
from reid.formats.translator import read_frame
from reid.intake.checks import plain_name
from reid.messages import DEFAULT_SITE, Name, parse
from reid.settings import Settings
from reid.site.clock import SiteClock
from reid.times import read_time

STANDARD_INPUT = Path("-")


class Stamp(Struct):
    """As much of a message as says where in the stream it belongs."""

    time: str | float
    camera: Name = "?"
    site: Name | None = None


def read_messages(path: Path, format: str = "reid") -> Iterator[tuple[bytes, str]]:
    """Each message, with its place."""
    name = "standard input" if path == STANDARD_INPUT else path.name
    # Not sys.stdin itself: Python cannot exit while a thread is waiting on that.
    with open(sys.stdin.fileno(), "rb", closefd=False) if path == STANDARD_INPUT else path.open("rb") as file:
        binary = format == "deepstream" and is_binary(file.peek())
        split, unit = (split_protobuf, "message") if binary else (split_json, "line")
        try:
            for data, number in split(file):
                yield data, f"{name}, {unit} {number}"
        except ReidError as error:
            raise ReidError(f"{name}: {error}") from None


def read_files(detections: Path, labels: Path | None, settings: Settings) -> Iterator[Raw]:
    """Each label comes when its site's clock reaches its `time`. Those with none come first, and wait."""
    waiting: dict[str, deque[tuple[float, Raw]]] = {}
    stamped = []
    for data, origin in read_messages(labels) if labels else ():
        if stamp := _stamp(data, settings):
            stamped.append((stamp, Raw("label", data, origin)))
        else:
            yield Raw("label", data, origin)
    for stamp, raw in sorted(stamped, key=lambda each: each[0].time):
        waiting.setdefault(stamp.site, deque()).append((stamp.time, raw))

    clocks = {site: SiteClock() for site in waiting}
    for data, origin in read_messages(detections, settings.format):
        yield Raw("detection", data, origin)
        if waiting and (stamp := _stamp(data, settings, settings.format)) and (queue := waiting.get(stamp.site)):
            deque(clocks[stamp.site].admit(stamp), maxlen=0)
            while queue and queue[0][0] <= clocks[stamp.site].now:
                yield queue.popleft()[1]
            if not queue:
                del waiting[stamp.site]
    yield from (raw for queue in waiting.values() for _, raw in queue)


def _stamp(data: bytes, settings: Settings, format: str = "reid") -> Observation | None:
    try:
        if format == "reid":
            stamp = parse(data, Stamp)
        else:
            frame = read_frame(data, format)
            stamp = Stamp(frame.time or frame.elapsed, frame.camera, frame.site)
        time = read_time(stamp.time, settings.timezone)
    except UnusableError:
        return None  # The embedder will say why.
    return Observation("", plain_name(stamp.site or DEFAULT_SITE), stamp.camera, None, "", time, "", "", 0.0)

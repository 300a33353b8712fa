"""Users' JSON Lines files as one stream of messages."""

import sys
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from reid.errors import UnusableError
from reid.events import Observation, Raw
from reid.messages import DEFAULT_SITE, MAX_MESSAGE_BYTES, Name, parse
from reid.settings import Settings
from reid.site.clock import SiteClock
from reid.times import read_time

STANDARD_INPUT = Path("-")


class Stamp(Struct):
    """As much of a message as says where in the stream it belongs."""

    time: str | float
    camera: Name = "?"
    site: Name | None = None


def read_lines(path: Path) -> Iterator[tuple[bytes, str]]:
    """Each line that is not blank, with its place. One over the limit is cut just past it, and never held whole."""
    name = "standard input" if path == STANDARD_INPUT else path.name
    # Not sys.stdin itself: Python cannot exit while a thread is waiting on that.
    with open(sys.stdin.fileno(), "rb", closefd=False) if path == STANDARD_INPUT else path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_MESSAGE_BYTES + 3), b""), 1):
            rest = line
            while len(rest) > MAX_MESSAGE_BYTES and not rest.endswith(b"\n"):
                rest = file.readline(MAX_MESSAGE_BYTES + 3)
            if data := line.removeprefix(BOM_UTF8).strip() if rest is line else line:
                yield data, f"{name}, line {number}"


def read_files(detections: Path, labels: Path | None, settings: Settings) -> Iterator[Raw]:
    """Each label comes when its site's clock reaches its `time`. Those with none come first, and wait."""
    waiting: dict[str, deque[tuple[float, Raw]]] = {}
    stamped = []
    for data, origin in read_lines(labels) if labels else ():
        if stamp := _stamp(data, settings):
            stamped.append((stamp, Raw("label", data, origin)))
        else:
            yield Raw("label", data, origin)
    for stamp, raw in sorted(stamped, key=lambda each: each[0].time):
        waiting.setdefault(stamp.site, deque()).append((stamp.time, raw))

    clocks = {site: SiteClock() for site in waiting}
    for data, origin in read_lines(detections):
        yield Raw("detection", data, origin)
        if waiting and (stamp := _stamp(data, settings)) and (queue := waiting.get(stamp.site)):
            deque(clocks[stamp.site].admit(stamp), maxlen=0)
            while queue and queue[0][0] <= clocks[stamp.site].now:
                yield queue.popleft()[1]
            if not queue:
                del waiting[stamp.site]
    yield from (raw for queue in waiting.values() for _, raw in queue)


def _stamp(data: bytes, settings: Settings) -> Observation | None:
    try:
        stamp = parse(data, Stamp)
        time = read_time(stamp.time, settings.timezone)
    except UnusableError:
        return None  # The embedder will say why.
    return Observation("", stamp.site or DEFAULT_SITE, stamp.camera, None, "", time, "", "", 0.0)

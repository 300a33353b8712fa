"""From another sender's message to our detections."""

import math
from collections import Counter
from importlib import import_module
from typing import Any

import msgspec

from reid.errors import UnusableError
from reid.events import Raw
from reid.formats.frames import Frame
from reid.messages import Detection
from reid.settings import Settings
from reid.store import Store
from reid.times import read_time

MAX_OBJECTS = 1000
RESTART_S = 5.0  # A stream whose time goes back by more than this has begun again.


def read_frame(data: bytes, format: str) -> Frame:
    """Each format is a module of this package."""
    frame: Frame = import_module(f"reid.formats.{format}").read_frame(data)
    if len(frame.objects) > MAX_OBJECTS:
        raise UnusableError("size", f"the frame has over {MAX_OBJECTS:,} objects")
    return frame


class Translator:
    def __init__(self, settings: Settings, store: Store, counts: Counter[str]) -> None:
        self._settings = settings
        self._counts = counts
        self._people = {name.casefold() for name in settings.person_classes}
        self._streams = store.table("streams", tuple[float, float], settings.keep_detections, renew=True)
        self._heard: set[str] = set()

    def frame(self, raw: Raw) -> Frame:
        frame = read_frame(raw.data, self._settings.format)
        if frame.time is None:
            frame.time = self._stream_start(frame, raw.sent) + frame.elapsed
        frame.time = read_time(frame.time, self._settings.timezone)
        return frame

    def detection(self, frame: Frame, found: Any) -> Detection | None:
        """One of the frame's objects, unless it is passed over."""
        figure = frame.read_object(found)
        if figure.classes and self._people.isdisjoint(name.strip().casefold() for name in figure.classes):
            self._counts["other_objects"] += 1
            return None
        is_first = self._hear(frame.camera[:200])
        if not figure.embedding:
            # Pipelines skip the network on most frames, so this is no fault, unless the camera never sends one.
            self._counts["without_embedding"] += 1
            if is_first:
                detail = "this person has no embedding; later ones are only counted (docs/cameras.md, Embeddings)"
                raise UnusableError("embedding", detail)
            return None
        if not math.isfinite(sum(figure.embedding)):
            raise UnusableError("embedding", "the embedding holds NaN or infinity")
        if not math.isfinite(sum(figure.box or ()) + (figure.score or 0)):
            raise UnusableError("box", "the box or the confidence is NaN or infinity")
        fields = {"camera": frame.camera, "time": frame.time, "site": frame.site, **msgspec.structs.asdict(figure)}
        try:
            return msgspec.convert(fields, Detection)
        except msgspec.ValidationError as error:
            raise UnusableError("field", str(error)[:200]) from None

    def _hear(self, camera: str) -> bool:
        """True the first time."""
        if camera in self._heard or len(self._heard) >= self._settings.max_cameras:
            return False
        self._heard.add(camera)
        return True

    def _stream_start(self, frame: Frame, sent: float) -> float:
        """Known from the first record that the camera wrote to Kafka. In a file, all streams begin together at 0."""
        if not sent:
            return 0.0
        key = f"{frame.site!r:.200} {frame.camera!r:.200}"
        start, latest = self._streams.get(key) or (0.0, math.inf)
        if frame.elapsed < latest - RESTART_S:
            start = sent - frame.elapsed
        self._streams.put(key, (start, frame.elapsed))
        return start

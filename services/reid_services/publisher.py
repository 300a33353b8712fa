"""For a program that already runs a detector and a tracker: frames, boxes and track numbers in, detections out."""

import math
import time as clock
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from reid.arrays import Picture
from reid.intake.checks import track_name
from reid.times import read_time
from reid_services.feeds.chooser import Chooser
from reid_services.feeds.courier import BUFFER_BYTES, CLOSING_S, Courier
from reid_services.feeds.crops import as_message, check_names
from reid_services.settings import load_settings


class Publisher:
    """One camera's sender to Kafka. Use it from one thread.

    `settings` are those of the commands, such as `bootstrap` and `prefix`. They override `config` and REID_*.
    """

    def __init__(
        self,
        camera: str,
        *,
        site: str | None = None,
        rgb: bool = False,
        buffer_bytes: int = BUFFER_BYTES,
        config: Path | str | None = None,
        **settings: object,
    ) -> None:
        check_names(camera, site)
        loaded = load_settings(Path(config) if config else None, **settings)
        self._chooser = Chooser(camera, site, "RGB" if rgb else "BGR", loaded.track_gap)
        self._courier = Courier(loaded, buffer_bytes)

    def publish(
        self, frame: Picture, boxes: Any, tracks: Any, scores: Any = None, *, time: float | datetime | None = None
    ) -> None:
        """Call it for every frame, before anything is drawn on it. It never waits for the broker.

        `boxes` has a row of left, top, right, bottom in pixels for each person. It, `tracks` and `scores` are lists,
        arrays or tensors. A box whose track is None or -1 is passed over. `time` is now, unless it is given.
        """
        if (
            not isinstance(frame, np.ndarray)
            or frame.dtype != np.uint8
            or frame.shape[2:] not in ((), (1,), (3,), (4,))
        ):
            raise ValueError("the frame must be an array of uint8: height × width × channels")
        rows = [[float(edge) for edge in row] for row in _listed(boxes, 0)]
        numbers, confidences = _listed(tracks, len(rows)), _listed(scores, len(rows))
        if any(len(row) != 4 for row in rows) or not len(rows) == len(numbers) == len(confidences):
            raise ValueError("give each box as left, top, right, bottom, with one track and one score for each")
        seconds = clock.time() if time is None else time.timestamp() if isinstance(time, datetime) else time
        people = zip(rows, map(_track, numbers), map(_score, confidences), strict=True)
        for detection in self._chooser.choose(frame, read_time(seconds, None), people):
            self._courier.put(as_message(detection))

    @property
    def counts(self) -> dict[str, int]:
        """Of `boxes` given, those `unusable`, and messages `sent`, `waiting` and `dropped`."""
        return {**self._chooser.counts, **self._courier.counts()}

    def close(self, seconds: float = CLOSING_S) -> None:
        """Send each open track's last box, and wait this long at most for the broker."""
        for detection in self._chooser.finish():
            self._courier.put(as_message(detection))
        self._courier.close(seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listed(values: Any, count: int) -> list[Any]:
    """`tolist` also brings a tensor back from a GPU."""
    if values is None:
        return [None] * count
    return list(values.tolist() if hasattr(values, "tolist") else values)


def _track(number: Any) -> str | None:
    if number is None or isinstance(number, str):
        return track_name(number or None)
    return track_name(int(number)) if math.isfinite(number) else None


def _score(score: Any) -> float | None:
    return round(float(score), 4) if score is not None and math.isfinite(score) else None

"""Recordings with their trackers' files, as one stream of detections."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import TypeVar

from reid.errors import ReidError
from reid.formats.mot import Tracks, read_tracks
from reid.intake.checks import plain_name
from reid.messages import Detection
from reid.times import read_time, write_time
from reid_services.feeds.crops import as_base64, check_names, clip, cut
from reid_services.feeds.footage import Folder, Video, open_footage

Value = TypeVar("Value")
Warn = Callable[[str], None]
MIN_FPS, MAX_FPS = 0.001, 1000  # Times are kept to the millisecond.


@dataclass
class Recording:
    camera: str
    site: str | None
    inputs: tuple[Path, Path]
    footage: Video | Folder
    tracks: Tracks
    start: float
    fps: float

    def time(self, frame: int) -> float:
        return round(self.start + (frame - 1) / self.fps, 3)

    def track(self, entry: int) -> str | None:
        return str(self.tracks.ids[entry]) if self.tracks.ids[entry] >= 0 else None


def open_recordings(
    sources: Sequence[Path],
    tracks: Sequence[Path],
    cameras: Sequence[str],
    starts: Sequence[str],
    rates: Sequence[float],
    site: str | None,
    zone: tzinfo | None,
    warn: Warn,
) -> list[Recording]:
    """With no start given, all begin when the first source was last changed: the same files give the same times."""
    changed = [source.stat().st_mtime for source in sources]
    names = cameras or [source.resolve().name if source.is_dir() else source.stem for source in sources]
    check_names(site, *names)
    if not cameras and len(set(names)) < len(names):
        raise ReidError("two sources have the same name; give a --camera for each")
    recordings = []
    for source, path, camera, start, fps in zip(
        sources,
        _for_each(sources, "--tracks", tracks or [_tracks_beside(source) for source in sources]),
        _for_each(sources, "--camera", names),
        _for_each(sources, "--start", [read_time(each, zone) for each in starts] or [changed[0] // 1], shared=True),
        _for_each(sources, "--fps", rates or [math.nan], shared=True),
        strict=True,
    ):
        footage = open_footage(source)
        rate = fps if rates else footage.fps
        if rate is None or not MIN_FPS <= rate <= MAX_FPS:
            raise ReidError(f"give the frame rate of {source} with --fps, from {MIN_FPS} to {MAX_FPS}")
        recordings.append(
            Recording(
                plain_name(camera),
                site and plain_name(site),
                (source, path),
                footage,
                read_tracks(path, warn),
                start,
                rate,
            )
        )
        warn(f"camera {camera!r}: {rate:g} frames a second from {write_time(start)}, with the boxes in {path}")
    return recordings


def detections(recordings: Sequence[Recording], counts: Counter[str], warn: Warn) -> Iterator[Detection]:
    """Every box, in order of time. The worker chooses which crops to embed."""
    streams = [_detections(recording, counts, warn) for recording in recordings]
    return (detection for _, detection in heapq.merge(*streams, key=lambda timed: timed[0]))


def _detections(recording: Recording, counts: Counter[str], warn: Warn) -> Iterator[tuple[float, Detection]]:
    tracks, missing = recording.tracks, []
    last_entries = {track: entry for entry, track in enumerate(tracks.ids.tolist()) if track >= 0}
    for number, entries in tracks.by_frame():
        frame, time = recording.footage.frame(number), recording.time(number)
        if frame is None:
            missing.append(number - 1 + tracks.first_frame)
            counts["boxes without a frame"] += len(entries)
            continue
        for entry in entries:
            if not (box := clip(tracks.boxes[entry].tolist(), frame)):
                counts["boxes outside the frame"] += 1
                continue
            score = float(tracks.scores[entry])
            detection = Detection(recording.camera, write_time(time), recording.site, recording.track(entry), box=box)
            detection.score = None if math.isnan(score) else score
            detection.end = last_entries.get(tracks.ids[entry]) == entry or None
            detection.crop = as_base64(cut(frame, box))
            yield time, detection
    if missing:
        warn(f"camera {recording.camera!r}: {len(missing):,} frames are missing or broken; the first is {missing[0]}")


def _for_each(sources: Sequence[Path], flag: str, values: Sequence[Value], *, shared: bool = False) -> Sequence[Value]:
    if shared and len(values) == 1:
        return [values[0]] * len(sources)
    if len(values) != len(sources):
        raise ReidError(f"give {flag} once for each of the {len(sources)} sources, in their order")
    return values


def _tracks_beside(source: Path) -> Path:
    places = [source / "gt/gt.txt", source / "det/det.txt"] if source.is_dir() else []
    for place in (source.resolve().with_suffix(".txt"), *places):
        if place.is_file():
            return place
    raise ReidError(f"give the tracker's MOTChallenge file for {source} with --tracks")

"""Links written back onto the recordings: MOTChallenge files with site-wide ids, and videos that show them."""

import colorsys
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import msgspec

from reid.arrays import Picture
from reid.errors import ReidError, UnusableError
from reid.evaluation.attribution import attribute
from reid.formats.mot import write_tracks
from reid.messages import Link, parse
from reid.times import read_time
from reid_services.feeds.crops import Pixels, clip
from reid_services.feeds.recordings import Recording, Warn

GOLDEN_RATIO = 0.618034  # As a step of hue, it keeps neighbouring numbers' colours apart.
FONT = cv2.FONT_HERSHEY_SIMPLEX


def latest_links(messages: Iterable[tuple[bytes, str]], warn: Warn) -> dict[str, Link]:
    links: dict[str, Link] = {}
    for data, origin in messages:
        try:
            link = parse(data, Link)
            read_time(link.first_seen, None), read_time(link.last_seen, None)
        except UnusableError as error:
            warn(f"{origin}: {error}")
            continue
        if link.revision >= links.get(link.sighting, link).revision:
            links[link.sighting] = link
    return links


def write_results(
    out: Path, recordings: Sequence[Recording], links: dict[str, Link], say: Warn, *, video: bool
) -> None:
    names = _file_names(recordings)
    inputs = {path.resolve() for recording in recordings for path in recording.inputs}
    for path in (out / (name + suffix) for name in names for suffix in (".txt", ".mp4")[: 1 + video]):
        if path.resolve() in inputs:
            raise ReidError(f"--out would overwrite the input {path}")
    found = [_identities(recording, links) for recording in recordings]
    numbers = _number_identities(recordings, found)
    out.mkdir(parents=True, exist_ok=True)
    (out / "identities.json").write_bytes(msgspec.json.encode({number: each for each, number in numbers.items()}))
    for name, recording, entries in zip(names, recordings, found, strict=True):
        ids = {entry: numbers[identity] for entry, identity in entries.items()}
        write_tracks(out / f"{name}.txt", recording.tracks, ids.items())
        if video:
            _draw_video(out / f"{name}.mp4", recording, ids)
        boxes = f"{len(ids):,} of {len(recording.tracks.ids):,} boxes"
        say(f"{out / name}: {len(set(ids.values())):,} identities on {boxes}")


def _file_names(recordings: Sequence[Recording]) -> list[str]:
    """One camera may have several recordings."""
    names = [re.sub(r"[^\w-]", "_", recording.camera)[:50] for recording in recordings]
    if len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{name}-{place}" for place, name in enumerate(names, 1)]


def _identities(recording: Recording, links: dict[str, Link]) -> dict[int, str]:
    """The identity of each entry of the tracks that has one."""
    own = [msgspec.structs.asdict(link) for link in links.values() if link.camera == recording.camera]
    times = [recording.time(frame) for frame in recording.tracks.frames.tolist()]
    place = {"site": recording.site, "camera": recording.camera}
    boxes = [
        place | {"track": recording.track(entry), "box": box}
        for entry, box in enumerate(recording.tracks.boxes.tolist())
    ]
    sightings = attribute(boxes, times, own)
    if not sightings:
        raise ReidError(
            f"no link fits camera {recording.camera!r} at these times; "
            "give the --camera, --site, --start and --fps that `reid feed` had"
        )
    return {entry: identity for entry in sorted(sightings) if (identity := links[sightings[entry]].identity)}


def _number_identities(recordings: Sequence[Recording], found: Sequence[dict[int, str]]) -> dict[str, int]:
    """From 1, in order of appearance: MOTChallenge's ids are integers."""
    appearances = sorted(
        (recording.time(int(recording.tracks.frames[entry])), identity)
        for recording, entries in zip(recordings, found, strict=True)
        for identity, entry in {identity: entry for entry, identity in reversed(entries.items())}.items()
    )
    return {identity: number for number, identity in enumerate(dict.fromkeys(each for _, each in appearances), 1)}


def _draw_video(path: Path, recording: Recording, numbers: dict[int, int]) -> None:
    """`numbers` has the site-wide id of each entry that is to be drawn."""
    entries, writer = dict(recording.tracks.by_frame()), None
    for number, frame in recording.footage.frames():
        if writer is None:
            size = frame.shape[1::-1]
            writer = cv2.VideoWriter(str(path.resolve()), cv2.VideoWriter.fourcc(*"mp4v"), recording.fps, size)
            if not writer.isOpened():
                raise ReidError(f"cannot write a video to {path}")
        for entry in entries.get(number, ()):
            if entry in numbers and (box := clip(recording.tracks.boxes[entry].tolist(), frame)):
                _draw_box(frame, box, numbers[entry])
        writer.write(frame if frame.shape[1::-1] == size else cv2.resize(frame, size))
    if writer:
        writer.release()


def _draw_box(frame: Picture, box: Pixels, number: int) -> None:
    colour = [255 * share for share in colorsys.hsv_to_rgb(number * GOLDEN_RATIO % 1, 0.7, 1)]
    scale = max(frame.shape[0] / 1000, 0.4)
    (width, height), margin = cv2.getTextSize(str(number), FONT, scale, 1)[0], round(5 * scale)
    left, base = box[0], max(box[1], height + 2 * margin)
    cv2.rectangle(frame, box[:2], box[2:], colour, max(round(3 * scale), 2))
    cv2.rectangle(frame, (left, base - height - 2 * margin), (left + width + 2 * margin, base), colour, cv2.FILLED)
    cv2.putText(frame, str(number), (left + margin, base - margin), FONT, scale, (0, 0, 0), 1, cv2.LINE_AA)

"""Market-1501 (Zheng et al., 2015) as the six-camera stream that it was cut from, with the truth beside each line.

A file's name gives its person, camera, video and frame, and so its time.
"""

import base64
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reid.arrays import Floats
from reid.errors import ReidError
from reid.evaluation.streams import Known, Message, runs
from reid.simulation.labels import operator_labels
from reid.simulation.stream import START
from reid.times import write_time

FRAME_MS = 40
# How many frames each camera had recorded when each of its videos began.
FRAMES_BEFORE = {
    "c1": (0, 72681, 147227, 222108, 296869, 371760),
    "c2": (0, 163691, 328418),
    "c3": (0, 161708, 323477),
    "c4": (0, 72707, 145180, 219990, 294531, 369441),
    "c5": (0, 161095, 322819),
    "c6": (0, 168051, 299319, 395136),
}
FILE_NAME = re.compile(r"(?P<person>\d{4})_(?P<camera>c\d)s(?P<video>\d)_(?P<frame>\d+)_\d+\.jpg")


@dataclass
class Crop:
    path: Path
    person: int | None
    camera: str
    time: float


def market_stream(
    folder: Path,
    part: str,
    *,
    clutter: bool = False,
    once: bool = False,
    cameras: Collection[str] = tuple(FRAMES_BEFORE),
    stretch: float = 1,
    vectors: Mapping[str, Floats] | None = None,
) -> list[Known]:
    """The "train" or "test" part of the Market-1501-v15.09.15 folder, in order of time.

    clutter: add the data set's false detections, which only the test part has
    once:    keep one track of each person, so that everybody is a stranger
    cameras: keep only these, of "c1" to "c6"
    stretch: multiply the time from the start of a person's first track to the start of each later one
    vectors: send these, by file name, as `embedding` in place of crops
    """
    crops = [crop for crop in _read_crops(folder, part) if crop.camera in cameras and (clutter or crop.person)]
    keys = [(crop.person, crop.camera) if crop.person else crop.path for crop in crops]
    tracks = [[crops[line] for line in run] for run in runs(keys, [crop.time for crop in crops])]
    # Tracks that start together must not come in the order of their people's numbers.
    tracks.sort(key=lambda track: (track[0].person or 0, track[0].camera, track[0].time, track[0].path))
    random.Random(0).shuffle(tracks)
    if once:
        tracks = list({track[0].person or track[0].path: track for track in tracks}.values())
    _stretch(tracks, stretch)

    numbers, lines = Counter[str](), []
    for track in sorted(tracks, key=lambda track: track[0].time):
        numbers[track[0].camera] += 1
        lines += [(crop, str(numbers[crop.camera])) for crop in track]
    lines.sort(key=lambda line: line[0].time)
    return [(_detection(crop, number, vectors), crop.person) for crop, number in lines]


def market_labels(stream: Sequence[Known], count: int, wrong: float = 0) -> list[Message]:
    """Labels on the first hour's tracks, drawn from the data set's own annotations."""
    return operator_labels(stream, count, wrong=wrong, before=START + 3600)


def _read_crops(folder: Path, part: str) -> list[Crop]:
    crops = []
    for path in sorted((folder / f"bounding_box_{part}").glob("*.jpg")):
        if name := FILE_NAME.match(path.name):
            frame = FRAMES_BEFORE[name["camera"]][int(name["video"]) - 1] + int(name["frame"])
            crops.append(Crop(path, int(name["person"]) or None, name["camera"], frame * FRAME_MS / 1000))
    if not crops:
        raise ReidError(f"{folder} holds no bounding_box_{part} folder of Market-1501 crops")
    return crops


def _stretch(tracks: list[list[Crop]], factor: float) -> None:
    journeys = defaultdict(list)
    for track in tracks:
        journeys[track[0].person or track[0].path].append(track)
    for journey in journeys.values():
        arrival = min(track[0].time for track in journey)
        for track in journey:
            delay = (factor - 1) * (track[0].time - arrival)
            for crop in track:
                crop.time = round(crop.time + delay, 3)


def _detection(crop: Crop, track: str, vectors: Mapping[str, Floats] | None) -> Message:
    detection = {"camera": crop.camera, "time": write_time(START + crop.time), "track": track}
    if vectors is None:
        return detection | {"crop": base64.b64encode(crop.path.read_bytes()).decode()}
    return detection | {"embedding": vectors[crop.path.name].tolist()}

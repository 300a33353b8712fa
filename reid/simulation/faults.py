"""What trackers and networks do to a stream, real or simulated.

Each function gives a new list and leaves its input alone. To combine them, apply them in the order of this file.
"""

import base64
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, count

import cv2
import numpy as np

from reid.evaluation.streams import Known, Message, camera_of, times_of, track_of, tracks
from reid.simulation.appearance import encode_crop
from reid.times import read_time, write_time


def swap_tracks(stream: Sequence[Known], share: float = 0.5, seed: int = 0) -> list[Known]:
    """Two people before one camera at once trade numbers in mid-track: that share of such pairs, each track once."""
    times, rng = times_of(stream), random.Random(seed)
    numbers: dict[int, str] = {}
    waiting: dict[tuple[str, str], list[list[int]]] = defaultdict(list)
    for track in tracks(stream, times):
        if len(track) < 2:
            continue
        camera, start = camera_of(stream[track[0]][0]), times[track[0]]
        waiting[camera] = [other for other in waiting[camera] if times[other[-1]] > start]
        if not waiting[camera] or rng.random() >= share:
            waiting[camera].append(track)
            continue
        other = waiting[camera].pop()
        cut = rng.uniform(start, min(times[track[-1]], times[other[-1]]))
        for giver, taker in ((track, other), (other, track)):
            numbers |= {line: stream[giver[0]][0]["track"] for line in taker if times[line] > cut}
    return _renumbered(stream, numbers)


def break_tracks(stream: Sequence[Known], share: float = 0.3, seed: int = 0) -> list[Known]:
    """That share of the tracks with more than one frame break into two or three, under fresh numbers."""
    times, rng, fresh = times_of(stream), random.Random(seed), _fresh_numbers(stream)
    numbers: dict[int, str] = {}
    for track in tracks(stream, times):
        # Two track numbers in one frame would say that these are two people.
        cuts = [cut for cut in range(1, len(track)) if times[track[cut]] > times[track[cut - 1]]]
        if cuts and rng.random() < share:
            for cut in sorted(set(rng.choices(cuts, k=rng.randint(1, 2)))):
                numbers |= dict.fromkeys(track[cut:], next(fresh))
    return _renumbered(stream, numbers)


def add_false_detections(stream: Sequence[Known], share: float = 0.2, seed: int = 0) -> list[Known]:
    """After that share of the lines comes a track of one detection that shows nobody.

    Its crop is a magnified corner of that line's. Its vector is a blend of three others, so it is near to everybody.
    """
    rng, fresh, faulty = random.Random(seed), _fresh_numbers(stream), []
    for detection, person in stream:
        faulty.append((detection, person))
        if rng.random() >= share:
            continue
        false: Message = _without(detection, "end") | {"track": next(fresh)}
        if "box" in false:
            left, top, right, bottom = false["box"]
            shift = (right - left) * rng.randint(1, 4) * (-1 if left > 4 * (right - left) else 1)
            false["box"] = [left + shift, top, right + shift, bottom]
        if "score" in false:
            false["score"] = round(rng.uniform(0.4, 0.9), 2)
        if "crop" in false:
            false["crop"] = _corner(false["crop"], rng)
        else:
            false["embedding"] = np.mean([each["embedding"] for each, _ in rng.choices(stream, k=3)], axis=0).tolist()
        faulty.append((false, None))
    return faulty


def restart_trackers(stream: Sequence[Known], every_s: float = 300) -> list[Known]:
    """Each tracker restarts that often and counts from 1 again, cutting the tracks that were open."""
    times, numbers = times_of(stream), {}
    issued: dict[object, dict[int, str]] = defaultdict(dict)
    for index, track in enumerate(tracks(stream, times)):
        for line in track:
            since_restart = issued[camera_of(stream[line][0]), (times[line] - times[0]) // every_s]
            numbers[line] = since_restart.setdefault(index, str(len(since_restart) + 1))
    return _renumbered(stream, numbers)


def drop_track_numbers(stream: Sequence[Known]) -> list[Known]:
    """A bare detector, with no tracker."""
    return [(_without(detection, "track", "end"), person) for detection, person in stream]


def duplicate(stream: Sequence[Known], share: float = 0.2, within_s: float = 30, seed: int = 0) -> list[Known]:
    """That share of the messages come a second time, up to `within_s` later."""
    rng, arrivals = random.Random(seed), _arrivals(stream)
    again = [(time + rng.uniform(0, within_s), known) for time, known in arrivals if rng.random() < share]
    return _in_order(arrivals + again)


def disorder(stream: Sequence[Known], share: float = 0.3, within_s: float = 2, seed: int = 0) -> list[Known]:
    """That share of the messages are held up by as much as `within_s`, and others overtake them."""
    rng = random.Random(seed)
    return _in_order(
        [(time + rng.uniform(0, within_s) * (rng.random() < share), each) for time, each in _arrivals(stream)]
    )


def shift_clock(stream: Sequence[Known], camera: str, seconds: float) -> list[Known]:
    """One camera's clock is that far ahead, or behind if negative. Its messages arrive when they did before."""
    return [
        (
            each | {"time": write_time(read_time(each["time"], None) + seconds)} if each["camera"] == camera else each,
            who,
        )
        for each, who in stream
    ]


def _renumbered(stream: Sequence[Known], numbers: dict[int, str]) -> list[Known]:
    return [
        (detection | {"track": numbers[line]} if line in numbers else detection, person)
        for line, (detection, person) in enumerate(stream)
    ]


def _fresh_numbers(stream: Sequence[Known]) -> Iterator[str]:
    taken = {track_of(detection) for detection, _ in stream}
    return (number for number in map(str, count(1)) if number not in taken)


def _without(detection: Message, *fields: str) -> Message:
    return {field: value for field, value in detection.items() if field not in fields}


def _corner(crop: str, rng: random.Random) -> str:
    picture = np.asarray(cv2.imdecode(np.frombuffer(base64.b64decode(crop), np.uint8), cv2.IMREAD_COLOR_RGB))
    height, width = picture.shape[:2]
    flipped = picture[:: rng.choice((-1, 1)), :: rng.choice((-1, 1))]
    corner = flipped[: 1 + int(height * rng.uniform(0.25, 0.5)), : 1 + int(width * rng.uniform(0.25, 0.5))]
    return encode_crop(cv2.resize(corner, (width, height)).astype(np.uint8))


def _arrivals(stream: Sequence[Known]) -> list[tuple[float, Known]]:
    return list(zip(accumulate(times_of(stream), max), stream, strict=True))


def _in_order(arrivals: list[tuple[float, Known]]) -> list[Known]:
    return [known for _, known in sorted(arrivals, key=lambda arrival: arrival[0])]

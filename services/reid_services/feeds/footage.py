"""A recording's frames, by number: a video file, or a folder of pictures."""

import configparser
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from reid.arrays import Picture
from reid.errors import ReidError

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm"}
NUMBER = re.compile(r"(\d+)")
# A stretch of a video can fail to decode and be followed by sound frames, but at the end every read fails.
MAX_BAD_FRAMES = 100


class Video:
    """Frames must be asked for in rising order. They count from 1, and are BGR."""

    def __init__(self, path: Path) -> None:
        self._capture = cv2.VideoCapture(str(path.resolve()))  # A relative name might be taken for a protocol.
        if not self._capture.isOpened():
            raise ReidError(f"cannot read {path} as a video")
        self.fps: float | None = self._capture.get(cv2.CAP_PROP_FPS) or None
        self._position = self._failures = 0

    def frame(self, number: int) -> Picture | None:
        while self._position < number and self._failures < MAX_BAD_FRAMES:
            self._failures = 0 if self._capture.grab() else self._failures + 1
            self._position += 1
        found, frame = (False, None) if self._failures else self._capture.retrieve()
        return np.asarray(frame, np.uint8) if found else None

    def frames(self) -> Iterator[tuple[int, Picture]]:
        while self._failures < MAX_BAD_FRAMES:
            if (frame := self.frame(self._position + 1)) is not None:
                yield self._position, frame


class Folder:
    """Pictures in the order of the numbers in their names. A MOTChallenge sequence has them in img1."""

    def __init__(self, path: Path) -> None:
        pictures = path / "img1" if (path / "img1").is_dir() else path
        paths = [each for each in pictures.iterdir() if each.suffix.lower() in PICTURE_SUFFIXES and each.name[0] != "."]
        if not paths:
            raise ReidError(f"{pictures} holds no pictures")
        paths.sort(key=lambda each: [int(part) if part.isdecimal() else part for part in NUMBER.split(each.name)])
        self._paths = dict(zip(_frame_numbers(paths), paths, strict=True))
        self.fps = _sequence_rate(pictures.parent / "seqinfo.ini")

    def frame(self, number: int) -> Picture | None:
        data = np.fromfile(self._paths[number], np.uint8) if number in self._paths else np.empty(0, np.uint8)
        frame = cv2.imdecode(data, cv2.IMREAD_COLOR) if len(data) else None
        return None if frame is None else np.asarray(frame, np.uint8)

    def frames(self) -> Iterator[tuple[int, Picture]]:
        return ((number, frame) for number in self._paths if (frame := self.frame(number)) is not None)


def open_footage(path: Path) -> Video | Folder:
    return Folder(path) if path.is_dir() else Video(path)


def _frame_numbers(paths: list[Path]) -> list[int]:
    """Where the names count up one by one, a picture that is missing must not shift those after it."""
    numbers = [int(["0", *NUMBER.findall(path.stem)][-1]) for path in paths]
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if steps and min(steps) == 1 and 2 * steps.count(1) > len(steps):
        return [number - numbers[0] + 1 for number in numbers]
    return list(range(1, len(paths) + 1))


def _sequence_rate(path: Path) -> float | None:
    info = configparser.ConfigParser(interpolation=None)
    try:
        info.read(path, encoding="utf-8-sig")
        return info.getfloat("Sequence", "frameRate", fallback=None)
    except (configparser.Error, ValueError) as error:
        raise ReidError(f"cannot read the frameRate in {path}: {error}") from None

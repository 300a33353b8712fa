"""MOTChallenge text: `frame, id, left, top, width, height, confidence, ...`, one box on each line."""

import csv
import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reid.arrays import Floats, Integers
from reid.errors import ReidError

MAX_LINE = 2**16  # Some trackers append each box's embedding.
MAX_NUMBER = 2**53
DECIMAL_MARK = re.compile(r"([.,])\d+$")
GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
# In the order of a file without a header. A header may give the far corner in place of the size.
COLUMNS = {
    "frame": r"frame(id|n[ou]\w*|i\w*x)?",
    "id": r"(track(er|ing)?|object|obj|person|target)?id|track|identity(number)?",
    "left": r"left|x1?|xmin|tlx",
    "top": r"top|y1?|ymin|tly",
    "width": r"w(idth)?",
    "height": r"h(eight)?",
    "score": r"conf(idence)?(score)?|score",
    "right": r"right|x2|xmax",
    "bottom": r"bottom|y2|ymax",
}
USUAL_PLACES = {name: place for place, name in enumerate(list(COLUMNS)[:7])}


class Tracks(NamedTuple):
    """One entry for each box, in the order of frames."""

    frames: Integers  # From 1.
    ids: Integers  # Negative where untracked.
    boxes: Floats  # left, top, right, bottom
    scores: Floats  # NaN where there is none.
    first_frame: int  # What the file calls frame 1.

    def by_frame(self) -> Iterator[tuple[int, range]]:
        frames, starts = np.unique(self.frames, return_index=True)
        return zip(frames.tolist(), map(range, starts, [*starts[1:], len(self.frames)]), strict=True)


def read_tracks(path: Path, warn: Callable[[str], None]) -> Tracks:
    """An unusable line is reported and left out."""
    values, places = array("d"), USUAL_PLACES
    for number, cells in _rows(path):
        try:
            values.extend(_read_row(cells, places))
        except ValueError as error:
            if header := _read_header(cells, f"{path}, line {number}"):
                places = header
            else:
                warn(f"{path.name}, line {number}: {error}")
    if not values:
        raise ReidError(f"{path} holds no line of MOTChallenge's form: frame, id, left, top, width, height")
    table = np.frombuffer(values).reshape(-1, 7)
    if table[:, 4:6].max() <= 2:
        raise ReidError(f"the boxes in {path} are fractions of the frame; MOTChallenge's are in pixels")
    first_frame = min(int(table[:, 0].min()), 1)
    # Ground truth marks what is to be ignored with a confidence of 0. Some trackers write 0, or -1, for "unknown".
    if (table[:, 6] > 0).any():
        table = table[table[:, 6] != 0]
    table = table[np.argsort(table[:, 0], kind="stable")]
    frames, ids = table[:, :2].astype(np.int64).T
    scores = np.where((table[:, 6] == 0) | (table[:, 6] == -1), np.nan, table[:, 6])
    return Tracks(frames + 1 - first_frame, ids, table[:, 2:6], scores, first_frame)


def write_tracks(path: Path, tracks: Tracks, ids: Iterable[tuple[int, int]]) -> None:
    """`ids` pairs each entry to write with its new id."""
    with path.open("w") as file:
        for entry, name in ids:
            left, top, right, bottom = tracks.boxes[entry].tolist()
            score = np.nan_to_num(tracks.scores[entry], nan=-1)
            numbers = ",".join(f"{value:.8g}" for value in (left, top, right - left, bottom - top, score))
            file.write(f"{tracks.frames[entry] - 1 + tracks.first_frame},{name},{numbers},-1,-1,-1\n")


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
            if "\0" in line or len(line) == MAX_LINE:
                raise ReidError(f"{path} is not UTF-8 text with one box on each line; save it as that")
            if any(cells := _cells(line)) and not line.startswith("sep="):
                yield number, cells


def _cells(line: str) -> list[str]:
    line = line.replace("−", "-").rstrip()
    separator = next((each for each in ";\t|" if each in line and f",{each}" not in line), ",")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    if len(cells) < 6 and " " in line.strip():
        cells = [cell.strip(",") for cell in line.split()]
    cells = ["".join(cell.split()) for cell in cells]
    if not any("," in cell for cell in cells):
        return cells
    # A comma inside a cell is the decimal mark or groups thousands. Any number on the line can show which.
    marks = {found[1] for cell in cells if (found := DECIMAL_MARK.search(cell)) and not GROUPED.fullmatch(cell)}
    if marks == {"."}:
        return [cell.replace(",", "") for cell in cells]
    return [cell.replace(".", "").replace(",", ".") for cell in cells] if marks == {","} else cells


def _read_row(cells: list[str], places: dict[str, int]) -> list[float]:
    row = {}
    for name, place in places.items():
        cell = cells[place] if place < len(cells) else ""
        try:
            row[name] = float(cell or ("-1" if name in ("score", "id") else ""))
        except ValueError:
            row[name] = math.nan
        if not abs(row[name]) < MAX_NUMBER:
            hint = "; save numbers with a decimal point, and no mark for thousands" if "," in cell else ""
            raise ValueError(f"expected a number as {name}, in column {place + 1}, and found {cell[:20]!r}{hint}")
    frame, track, left, top = row["frame"], row.get("id", -1.0), row["left"], row["top"]
    if frame < 0 or not (frame.is_integer() and track.is_integer()):
        raise ValueError("the frame and the id must be whole numbers, and frames count from 1")
    right = left + row["width"] if "width" in row else row["right"]
    bottom = top + row["height"] if "height" in row else row["bottom"]
    if right <= left or bottom <= top:
        raise ValueError("the box has no size; the order is left, top, width, height")
    return [frame, track, left, top, right, bottom, row.get("score", -1.0)]


def _read_header(cells: list[str], where: str) -> dict[str, int] | None:
    places: dict[str, int] = {}
    for place, cell in enumerate(cells):
        word = re.sub(r"^(boundingbox|bbox|box|bb)", "", re.sub(r"[\W_]", "", cell.lower()))
        for name, pattern in COLUMNS.items():
            # Beside bb_left and bb_top, x and y are world coordinates.
            if re.fullmatch(pattern, word) and (name not in places or word not in ("x", "y")):
                places[name] = place
    if len(places) < 3:
        return None
    needed = ("frame", "id", "left", "top", *(("right", "bottom") if "right" in places else ("width", "height")))
    if places.keys() >= set(needed):
        return {name: place for name, place in places.items() if name in (*needed, "score")}
    raise ReidError(f"{where}: the header has no column for {', '.join(name for name in needed if name not in places)}")

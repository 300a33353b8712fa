"""Labelled data as users give it: a folder of crops, a CSV of pairs, LFW's pair list, or a NumPy file."""

import csv
import io
import re
import zipfile
import zlib
from itertools import islice
from pathlib import Path

import numpy as np

from reid.errors import ReidError
from reid.evaluation.crops import CropReader, camera_of, pictures_in, read_folder
from reid.evaluation.dataset import Dataset, Pairs
from reid.metric.estimator import as_floats, as_labels, as_verdicts
from reid.metric.projection import unit_length

MAX_WIDTH = 8192  # A covariance of this width takes half a gigabyte.
_HEADER_WITHIN = 20  # lines
_VERDICTS = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "-1", "false", "no"), False)


def read_dataset(path: Path, reader: CropReader) -> Dataset:
    if not path.exists():
        raise ReidError(f"{path} does not exist")
    if path.is_dir():
        dataset = read_lfw(path / "pairs.txt", reader) if (path / "pairs.txt").exists() else read_folder(path, reader)
    elif path.suffix.lower() in (".npz", ".npy"):
        dataset = read_arrays(path)
    else:
        dataset = read_lfw(path, reader) if path.suffix.lower() == ".txt" else read_pair_table(path, reader)
    if not len(dataset.vectors):
        raise ReidError(f"nothing in {path} could be used")
    return dataset


def read_arrays(path: Path) -> Dataset:
    """`vectors` with `people`, or with `pairs` and `same`; `cameras` and `folds` are optional."""
    try:
        if not zipfile.is_zipfile(path):
            raise ReidError("write it with numpy.savez(FILE, vectors=..., people=...)")
        with np.load(path) as file:
            arrays = dict(file)
        if "vectors" not in arrays or not ("people" in arrays or {"pairs", "same"} <= arrays.keys()):
            raise ReidError(f"it needs vectors with people, or with pairs and same, but has {', '.join(arrays)}")
        vectors = as_floats(arrays["vectors"], 2)
        if vectors.shape[1] > MAX_WIDTH:
            raise ReidError(f"its vectors have {vectors.shape[1]} numbers; reduce them to at most {MAX_WIDTH}")
        space, vectors = f"external-{vectors.shape[1]}", unit_length(vectors).astype(np.float32)
        cameras = as_labels(arrays.get("cameras", np.zeros(len(vectors), int)), len(vectors))
        if "pairs" not in arrays:
            return Dataset(space, vectors, as_labels(arrays["people"], len(vectors)), cameras)
        rows = arrays["pairs"]
        if rows.shape[1:] != (2,) or rows.dtype.kind not in "iu" or not np.isin(rows, np.arange(len(vectors))).all():
            raise ReidError(f"pairs must be n × 2 row numbers from 0 to {len(vectors) - 1}")
        folds = as_labels(arrays["folds"], len(rows)) if "folds" in arrays else None
        pairs = Pairs(rows, as_verdicts(arrays["same"], len(rows)), [f"pair {at}" for at in range(len(rows))], folds)
        return Dataset.from_pairs(space, vectors, cameras, pairs)
    except (ReidError, ValueError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ReidError(f"cannot use {path}: {error}") from None


def read_pair_table(path: Path, reader: CropReader) -> Dataset:
    """The columns a, b (crops, relative to the file) and same."""
    pairs = []
    for number, cells in _table_rows(path):
        same = _VERDICTS.get(re.sub(r"[.,]0+$", "", cells.get("same", "").lower()))
        if same is None or not cells.get("a") or not cells.get("b"):
            raise ReidError(f"{path}, line {number}: needs two files, and 1, 0, true, false, yes or no under same")
        first, second = (path.parent / cells[side].replace("\\", "/") for side in "ab")
        pairs.append((first, second, same, number))
    return _embed_pairs(path, pairs, reader)


def read_lfw(path: Path, reader: CropReader) -> Dataset:
    """LFW's pairs.txt, with the people's folders beside it or one level down."""
    crops = {crop.stem: crop for pattern in ("*/*/*", "*/*") for crop in pictures_in(path.parent, pattern)}
    lines = [(number, line.split()) for number, line in enumerate(_read_text(path).splitlines(), 1) if line.strip()]
    header = lines[0][1] if lines else []
    if len(header) not in (1, 2) or not all(word.isdecimal() for word in header):
        raise ReidError(f"{path} must begin like LFW's pairs.txt, with the numbers of folds and pairs")
    pairs = []
    for number, words in lines[1:]:
        sides = [words[:2], words[::2]] if len(words) == 3 else [words[:2], words[2:]]
        if any(len(side) != 2 for side in sides):
            raise ReidError(f"{path}, line {number}: expected NAME N N or NAME N NAME N")
        stems = [f"{name}_{picture:0>4}" for name, picture in sides]
        if missing := [stem for stem in stems if stem not in crops]:
            raise ReidError(f"{path}, line {number}: found no picture {missing[0]} under {path.parent}")
        pairs.append((crops[stems[0]], crops[stems[1]], len(words) == 3, number))
    if len(header) == 1:
        return _embed_pairs(path, pairs, reader)
    if len(pairs) != (expected := 2 * int(header[0]) * int(header[1])):
        raise ReidError(f"the first line of {path} promises {expected} pairs, but there are {len(pairs)}")
    return _embed_pairs(path, pairs, reader, fold_size=2 * int(header[1]))


def _table_rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """Each line's number and cells. Whatever stands above the header, such as a title, is passed over."""
    text = _read_text(path)
    for delimiter in ",;\t|":
        table = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in table if "".join(row).strip())
        try:
            for row in islice(rows, _HEADER_WITHIN):
                header = [name.lower() for name in row]
                if all(header.count(name) == 1 for name in ("a", "b", "same")):
                    return [(table.line_num, dict(zip(header, cells, strict=False))) for cells in rows]
        except csv.Error as error:
            raise ReidError(f"{path}, line {table.line_num}: {error}") from None
    raise ReidError(f"{path} needs a header that names the columns a, b and same, once each")


def _embed_pairs(
    path: Path, pairs: list[tuple[Path, Path, bool, int]], reader: CropReader, fold_size: int | None = None
) -> Dataset:
    if not pairs:
        raise ReidError(f"{path} lists no pairs")
    files: dict[Path, int] = {}
    rows = np.array([[files.setdefault(side.resolve(), len(files)) for side in pair[:2]] for pair in pairs])
    folds = np.arange(len(pairs)) // fold_size if fold_size else None
    listed = Pairs(rows, np.array([pair[2] for pair in pairs]), [f"line {pair[3]}" for pair in pairs], folds)
    vectors = reader.vectors(list(files))
    usable = listed.among(vectors.any(axis=1))
    return Dataset.from_pairs(reader.network.space, vectors, np.array([camera_of(file) for file in files]), usable)


def _read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ReidError(f"{path} is not UTF-8 text: save it as UTF-8")
    return text

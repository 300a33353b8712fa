"""Folders of crops: who is in each file, and its vector."""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from rich.console import Console
from rich.progress import track

from reid.arrays import Floats, Picture
from reid.embedding.network import Network, network_for
from reid.embedding.pictures import MAX_SIDE, decode
from reid.errors import ReidError
from reid.evaluation.dataset import Dataset
from reid.metric.projection import unit_length
from reid.settings import Settings

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp")
_MARKET_NAME = re.compile(r"(-1|\d+)_c(\d+)")
_JUNK, _DISTRACTOR = -1, 0
_BATCH = 256


class CropReader:
    """Embeds picture files, keeping the vectors in the folder `features` if there is one.

    A file that cannot be used is an error unless there is a `skip` to tell.
    """

    def __init__(
        self, settings: Settings, features: Path | None = None, skip: Callable[[str], None] | None = None
    ) -> None:
        self._settings, self._features, self._skip = settings, features, skip

    @cached_property
    def network(self) -> Network:
        return network_for(self._settings)

    def vectors(self, paths: Sequence[Path]) -> Floats:
        """Of unit length, and zero for a file that was skipped."""
        kept = self._features / f"{self._digest(paths)}.npy" if self._features else None
        if kept and kept.exists():
            return np.asarray(np.load(kept))
        vectors = np.zeros((len(paths), self.network.width), np.float32)
        console = Console(stderr=True)
        starts = range(0, len(paths), _BATCH)
        for start in track(starts, "Embedding", console=console, transient=True, disable=not console.is_terminal):
            pictures = {row: self._read(path) for row, path in enumerate(paths[start : start + _BATCH], start)}
            usable = {row: picture for row, picture in pictures.items() if picture is not None}
            vectors[list(usable)] = unit_length(self.network.embed(list(usable.values())))
        if kept and vectors.any(axis=1).all():
            kept.parent.mkdir(parents=True, exist_ok=True)
            np.save(draft := kept.with_suffix(".draft.npy"), vectors)
            draft.replace(kept)
        return vectors

    def labelled(self, paths: Sequence[Path], people: Sequence[object], cameras: Sequence[object]) -> Dataset:
        dataset = Dataset(self.network.space, self.vectors(paths), np.array(people), np.array(cameras))
        return dataset.take(dataset.vectors.any(axis=1))

    def _read(self, path: Path) -> Picture | None:
        try:
            return _read_bitmap(path) if path.suffix.lower() == ".bmp" else decode(path.read_bytes())
        except (ReidError, OSError, ValueError, Image.DecompressionBombError) as error:
            if self._skip is None:
                raise ReidError(f"cannot use {path}: {error}") from None
            self._skip(f"skipped {path}: {error}")
            return None

    def _digest(self, paths: Sequence[Path]) -> str:
        files = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.exists()]
        return hashlib.sha256(repr((self.network.space, len(paths), files)).encode()).hexdigest()[:32]


def pictures_in(folder: Path, pattern: str = "*") -> list[Path]:
    """In name order, without hidden files and folders such as those that macOS and Jupyter leave."""
    visible = pattern.replace("*", "[!.]*")
    return sorted(path for path in folder.glob(visible) if path.suffix.lower() in SUFFIXES)


def read_folder(folder: Path, reader: CropReader) -> Dataset:
    """Market-1501 or VIPeR as distributed, a folder of Market-style names, or a folder for each person."""
    if (folder / "bounding_box_train").is_dir():
        folder = folder / "bounding_box_train"
    if (folder / "cam_a").is_dir():
        return read_viper(folder, reader)
    paths = pictures_in(folder, "*/*")
    if not paths:
        return read_market_folder(folder, reader, distractors=False)
    if loose := pictures_in(folder):
        raise ReidError(f"{folder} holds both people's folders and loose crops, such as {loose[0].name}: keep one kind")
    return reader.labelled(paths, [path.parent.name for path in paths], [camera_of(path) for path in paths])


def camera_of(path: Path) -> int:
    """The camera in a Market-style name, and -1 for any other name."""
    return int(name[2]) if (name := _MARKET_NAME.match(path.name)) else -1


def read_market_folder(folder: Path, reader: CropReader, distractors: bool) -> Dataset:
    """Without junk (person -1). Distractors (person 0) are many people, so they belong only in a gallery."""
    crops = []
    for path in _some_pictures_in(folder):
        if not (name := _MARKET_NAME.match(path.name)):
            raise ReidError(
                f"cannot tell who is in {path}: name crops PERSON_cCAMERA..., such as 0002_c1s1_000451_03.jpg, "
                "or make a folder for each person"
            )
        if int(name[1]) != _JUNK and (distractors or int(name[1]) != _DISTRACTOR):
            crops.append((path, int(name[1]), int(name[2])))
    if not crops:
        raise ReidError(f"{folder} holds only junk and distractors (people -1 and 0)")
    return reader.labelled(*zip(*crops, strict=True))


def read_viper(folder: Path, reader: CropReader) -> Dataset:
    """People are numbered in name order, as the published splits number them."""
    paths = [*_some_pictures_in(folder / "cam_a"), *_some_pictures_in(folder / "cam_b")]
    people = np.unique([path.stem.partition("_")[0] for path in paths], return_inverse=True)[1]
    return reader.labelled(paths, people.tolist(), [path.parent.name for path in paths])


def _some_pictures_in(folder: Path) -> list[Path]:
    if paths := pictures_in(folder):
        return paths
    raise ReidError(f"found no pictures ({', '.join(SUFFIXES)}) in {folder}")


def _read_bitmap(path: Path) -> Picture:
    with Image.open(path, formats=["BMP"]) as image:
        if max(image.size) > MAX_SIDE:
            raise ReidError(f"the picture is {image.width}×{image.height}; each side must be at most {MAX_SIDE}")
        return np.asarray(image.convert("RGB"))

"""Models on disk: safetensors files with a format version, and no pickles."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from reid.errors import ReidError
from reid.metric.people import PeopleSums
from reid.metric.scorer import Scorer
from reid.metric.statistics import Statistics
from reid.metric.sums import Sums

FORMAT = "1"
_TYPES: dict[str, Any] = {kind.__name__: kind for kind in (PeopleSums, Scorer, Statistics, Sums)}


class SiteModel(NamedTuple):
    """What `reid fit` writes and a worker exports, for vectors of unit length."""

    space: str  # The embedding's fingerprint.
    statistics: Statistics
    scorer: Scorer
    threshold: float | None = None  # The distance that best parted a validation set's pairs.

    def save(self, path: Path) -> None:
        moments = {name: getattr(self.statistics, name).astype(np.float32) for name in ("mean", "total", "within")}
        write_parts(path, "SiteModel", self._replace(statistics=self.statistics._replace(**moments))._asdict())

    @classmethod
    def load(cls, path: Path, space: str | None = None) -> Self:
        """With `space`, a model of another embedding is refused."""
        model = cls(**read_parts(path, "SiteModel"))
        if space is not None and model.space != space:
            raise ReidError(
                f"{path} was fitted in the embedding space {model.space}, but these vectors are in {space}: "
                "fit it again with the same network"
            )
        return model


def write_parts(path: Path, kind: str, parts: Mapping[str, Any]) -> None:
    """Each part is an array, a JSON value, or one of this package's sums, statistics and scorers."""
    arrays, values, types = {}, {}, {}
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            arrays[name] = part
        elif type(part).__name__ in _TYPES:
            types[name] = type(part).__name__
            arrays |= {f"{name}.{key}": array for key, array in part.to_arrays().items()}
        else:
            values[name] = part.item() if isinstance(part, np.generic) else part
    metadata = {"format": FORMAT, "kind": kind, "values": json.dumps(values), "types": json.dumps(types)}
    draft = path.with_name(path.name + ".draft")  # So that nobody reads half a file.
    draft.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, metadata))
    draft.replace(path)


def read_parts(path: Path, kind: str) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("kind") != kind:
                raise ReidError(f"{path} holds {metadata.get('kind', 'something else')}, not a {kind}")
            if metadata["format"] != FORMAT:
                raise ReidError(
                    f"{path} has format {metadata['format']}, but this version reads {FORMAT}: fit it again"
                )
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("it holds numbers that are not finite")
        parts: dict[str, Any] = json.loads(metadata["values"])
        for name, type_name in json.loads(metadata["types"]).items():
            own = {key.removeprefix(f"{name}."): arrays.pop(key) for key in list(arrays) if key.startswith(f"{name}.")}
            parts[name] = _TYPES[type_name].from_arrays(own)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ReidError(f"cannot read {path} as a model: {error}") from None
    return parts | arrays

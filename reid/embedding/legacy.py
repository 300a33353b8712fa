"""Checkpoints from before PyTorch 1.6, as most model zoos' are. torch itself opens them only by running their code."""

import os
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {"Float": torch.float32, "Half": torch.float16, "Double": torch.float64, "Long": torch.int64}


class _Ignored:
    """Stands in for the NumPy numbers that toolkits save beside the weights."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


class _Reader(pickle.Unpickler):
    """Can make containers and tensors, and call nothing else."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.storages: dict[str, Tensor] = {}
        self._bytes_left = os.fstat(file.fileno()).st_size

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: torch.as_strided(storage, shape, strides, offset)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch" | "torch.cuda", _ if name.removesuffix("Storage") in _STORAGES:
                return _STORAGES[name.removesuffix("Storage")]
            case (_, "scalar") | ("numpy", "dtype") | ("_codecs", "encode"):
                return type("Ignored", (_Ignored,), {})  # A class of its own, since a pickle can alter what it names.
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")

    def persistent_load(self, identity: Any) -> Tensor:
        _, dtype, key, _, count, view = identity
        if key not in self.storages:
            self._bytes_left -= count * dtype.itemsize
            if self._bytes_left < 0:
                raise ValueError("the file is cut short")
            self.storages[key] = torch.zeros(count, dtype=dtype)
        if view is not None:
            raise ValueError("views of storages are not supported")
        return self.storages[key]


def load_legacy(path: Path) -> Any:
    """Five pickles (a magic number, two of versions, the object, its storages' keys), then the numbers."""
    with path.open("rb") as file:
        if _Reader(file).load() != _MAGIC:
            raise ValueError("no magic number")
        for _ in range(2):
            _Reader(file).load()
        saved = (reader := _Reader(file)).load()
        for key in _Reader(file).load():
            storage, count = reader.storages.pop(key), int.from_bytes(file.read(8), "little")
            if count != len(storage) or file.readinto(storage.numpy().data.cast("B")) != storage.nbytes:
                raise ValueError("the file is cut short")
        if reader.storages:
            raise ValueError("some tensors have no numbers")
        return saved

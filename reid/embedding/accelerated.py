"""Serving a torch module on a GPU, in half precision and large batches."""

import threading
from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from reid.arrays import Floats, Picture
from reid.embedding.drawings import drawings
from reid.embedding.inputs import resized
from reid.embedding.selftest import agreement
from reid.embedding.source import Source

BATCH_PIXELS = 256 * 128 * 64
_BATCH_STEP = 16  # cuDNN plans anew for every shape that it meets, so batches are padded to a few sizes.
_MIN_AGREEMENT = 0.99


class TorchNetwork:
    """Raises RuntimeError if the module does not run on the device."""

    def __init__(self, module: nn.Module, source: Source, device: torch.device) -> None:
        self.space, self._size, self._device = source.space, source.input.size, device
        self._module = module.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._batch = max(1, BATCH_PIXELS // (self._size[0] * self._size[1]))
        self._lock = threading.Lock()
        trial = list(drawings(4, self._size))
        full, half = (self._start(trial, half).cpu().numpy() for half in (False, True))
        self.width, self._half = full.shape[1], agreement(full, half) >= _MIN_AGREEMENT

    def embed(self, pictures: Iterable[Picture]) -> Floats:
        """Nothing waits for the device until the end, so each batch is prepared while the one before runs."""
        waiting, results = iter(pictures), [torch.empty((0, self.width), device=self._device)]
        with self._lock:
            while batch := list(islice(waiting, self._batch)):
                results.append(self._start(batch, self._half))
            return np.asarray(torch.cat(results).cpu().numpy())

    @torch.no_grad()
    def _start(self, pictures: list[Picture], half: bool) -> Tensor:
        rows = min(-(-len(pictures) // _BATCH_STEP) * _BATCH_STEP, max(self._batch, len(pictures)))
        staged = torch.zeros((rows, *self._size, 3), dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        np.stack([resized(picture, self._size) for picture in pictures], out=staged.numpy()[: len(pictures)])
        with torch.autocast(self._device.type, torch.float16, enabled=half):
            vectors: Tensor = self._module(staged.to(self._device, non_blocking=True))
        return vectors[: len(pictures)].float()

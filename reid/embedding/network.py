"""The network that the settings ask for, on the processor or on a GPU."""

import ctypes
import logging
from collections.abc import Iterable
from typing import Protocol

from reid.arrays import Floats, Picture
from reid.embedding.source import Source, find_source, is_exported
from reid.embedding.weights import find_weights
from reid.errors import ReidError
from reid.settings import Settings

log = logging.getLogger(__name__)


class Network(Protocol):
    """Threads may share one."""

    space: str  # Vectors and sums may only meet when their spaces are equal.
    width: int

    def embed(self, pictures: Iterable[Picture]) -> Floats:
        """RGB pictures of any size to float32 vectors (n, width). A lazy iterable is read while the network runs."""


def network_for(settings: Settings) -> Network:
    from reid.embedding.cache import compiled_network
    from reid.embedding.exported import exported_network
    from reid.embedding.selftest import check_network

    if is_exported(settings):
        if settings.device == "cuda":
            raise ReidError("ONNX and OpenVINO files run on the processor: leave out the device, or give a checkpoint")
        return exported_network(settings)
    source = find_source(settings)
    if source.kind == "preset" and settings.weights:
        find_weights(settings.weights)  # The cache may make the folder needless, but a wrong one should be noticed.
    network = _on_gpu(source, settings) or compiled_network(source, settings)
    if source.kind != "preset":
        check_network(network.embed, settings.network, source.input)
    return network


def _on_gpu(source: Source, settings: Settings) -> Network | None:
    if settings.device == "cpu" or (settings.device == "auto" and not _driver_sees_gpu()):
        return None
    from reid.embedding.accelerated import TorchNetwork
    from reid.embedding.devices import find_device
    from reid.embedding.modules import build_module

    device = find_device(settings.device)
    if device.type == "cpu":
        return None
    module = build_module(source, settings.weights)
    try:
        return TorchNetwork(module, source, device)
    except RuntimeError as error:
        if settings.device == "cuda":
            raise ReidError(f"the network does not work on this GPU: {error}") from None
        log.warning("using the processor, since the network does not work on this GPU: %s", error)
        return None


def _driver_sees_gpu() -> bool:
    """Asks NVIDIA's driver itself, since asking torch costs seconds and hundreds of megabytes."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False

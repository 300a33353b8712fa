"""The GPU's path, run on the processor."""

import pytest
import torch
from torch import nn

from reid.embedding import accelerated
from reid.embedding.accelerated import TorchNetwork
from reid.embedding.modules import build_module
from reid.embedding.network import network_for
from reid.embedding.selftest import agreement
from reid.embedding.source import find_source
from reid.embedding.tuned import Tuned
from reid.errors import ReidError
from reid.settings import Settings

CPU, FAST = torch.device("cpu"), Settings(network="fast", device="cpu")
without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


class Mean(nn.Module):
    def __init__(self, gain):
        super().__init__()
        self.gain, self.batches = gain, []

    def forward(self, pictures):
        self.batches.append((len(pictures), torch.is_autocast_enabled("cpu")))
        return pictures.float().mean(dim=(1, 2)) @ (self.gain * torch.eye(3))


@pytest.mark.parametrize("device", ["cpu", "cuda"][: 1 + torch.cuda.is_available()])
def test_half_precision_is_in_the_space_of_int8(device, crops, monkeypatch):
    monkeypatch.setattr(accelerated, "BATCH_PIXELS", 3 * 80 * 40)
    source, compiled = find_source(FAST), network_for(FAST)
    network = TorchNetwork(build_module(source, None), source, torch.device(device))
    assert (network.space, network.width) == (compiled.space, compiled.width)
    assert agreement(compiled.embed(crops[:5]), network.embed(crops[:5])) > 0.98
    assert network.embed([]).shape == (0, network.width)


def test_each_batch_starts_before_the_next_is_read(crops, monkeypatch):
    monkeypatch.setattr(accelerated, "BATCH_PIXELS", 32 * 80 * 40)
    module, started = Mean(1), []
    network = TorchNetwork(module, find_source(FAST), CPU)
    module.batches.clear()
    vectors = network.embed(started.append(len(module.batches)) or crops[at % 12] for at in range(40))
    assert module.batches == [(32, True), (16, True)]
    assert started == [0] * 32 + [1] * 8
    assert agreement(crops[[at % 12 for at in range(40)]].mean(axis=(1, 2)), vectors) > 0.999


def test_a_network_that_overflows_half_precision_runs_in_full(crops):
    vectors = TorchNetwork(Mean(1e4), find_source(FAST), CPU).embed(crops)
    assert agreement(1e4 * crops.mean(axis=(1, 2)), vectors) > 0.999


@pytest.mark.parametrize("make", [lambda: build_module(find_source(Settings()), None), lambda: Tuned().eval()])
def test_nothing_is_left_behind_on_the_processor(make, monkeypatch):
    """The meta device, like a GPU, refuses to mix its tensors with the processor's. It knows no autocast."""
    autocast = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda _, enabled: autocast("cpu", enabled=enabled))
    pictures = torch.zeros((2, 128, 64, 3), dtype=torch.uint8, device="meta")
    assert make().to("meta")(pictures).is_meta


@without_gpu
def test_asking_for_an_absent_gpu_is_an_error():
    with pytest.raises(ReidError, match="cannot use CUDA"):
        network_for(Settings(device="cuda"))


@without_gpu
def test_a_gpu_that_does_not_work_is_passed_over(monkeypatch, caplog, crops):
    monkeypatch.setattr("reid.embedding.network._driver_sees_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (network_for(Settings(network="fast")).embed(crops) == network_for(FAST).embed(crops)).all()
    assert "CUDA does not work" in caplog.text

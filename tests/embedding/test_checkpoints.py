from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file
from torch.nn import functional

from reid.embedding.checkpoints import load_checkpoint
from reid.embedding.inputs import Input, resized
from reid.embedding.legacy import load_legacy
from reid.embedding.modules import frozen
from reid.embedding.network import network_for
from reid.embedding.selftest import agreement
from reid.errors import ReidError
from reid.settings import Settings

SMALL = Input((64, 32))
MEAN, SPREAD = (255 * torch.tensor(each).view(1, 3, 1, 1) for each in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))


@pytest.fixture(scope="module")
def trunk(weights):
    return {key: value for key, value in load_file(weights).items() if not key.startswith("fc.")}


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))) / 20


def linear(name, width):
    return {f"{name}.weight": noise(width, 2048), f"{name}.bias": noise(width)}


def norm(name, width):
    weight, bias, mean, variance = noise(4, width)
    parts = {"weight": 1 + weight, "bias": bias, "running_mean": mean, "running_var": 1 + variance}
    return {f"{name}.{key}": value.clone() for key, value in parts.items()}


def plain(state, pictures, prefix="", head=(), stride=2, stem_relu=True, ceil=False, last_relu=False):
    """ResNet-50 and a head, straight from the weights."""

    def normed(x, name):
        parts = (state[f"{name}.{key}"] for key in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(x, *parts)

    def layer(x, convolution, batch_norm, step=1):
        kernel = state[f"{prefix}{convolution}.weight"]
        return normed(functional.conv2d(x, kernel, None, step, kernel.shape[2] // 2), prefix + batch_norm)

    x = (torch.from_numpy(pictures).permute(0, 3, 1, 2) - state.get("pixel_mean", MEAN)) / SPREAD
    x = layer(x, "conv1", "bn1", 2)
    x = functional.max_pool2d(x.relu() if stem_relu else x, 3, 2, 0 if ceil else 1, ceil_mode=ceil)
    for stage, (blocks, step) in enumerate(zip((3, 4, 6, 3), (1, 2, 2, stride), strict=True), 1):
        for block in range(blocks):
            at = f"layer{stage}.{block}."
            y = layer(layer(x, at + "conv1", at + "bn1").relu(), at + "conv2", at + "bn2", 1 if block else step).relu()
            x = x if block else layer(x, at + "downsample.0", at + "downsample.1", step)
            x = (x + layer(y, at + "conv3", at + "bn3")).relu()
    x = x.mean(dim=(2, 3))
    for name in head:
        weight = state[f"{name}.weight"]
        x = normed(x, name) if weight.ndim == 1 else x @ weight.flatten(1).T + state.get(f"{name}.bias", 0)
    return (x.relu() if last_relu else x).numpy()


def as_torchreid(state):
    return {"state_dict": {f"module.{key}": value for key, value in state.items()}, "rank1": np.float32(0.9)}


def as_fastreid(state):
    return {"model": state, "epoch": 3, "metric": np.float64(91.0)}


FASTREID = {"prefix": "backbone.", "stride": 1, "ceil": True}
FAMILIES = {
    "torchreid": (linear("classifier", 9), as_torchreid, {}),
    "torchreid fc512": (
        linear("fc.0", 512) | norm("fc.1", 512),
        as_torchreid,
        {"head": ("fc.0", "fc.1"), "stride": 1, "last_relu": True},
    ),
    "Bag of Tricks": (
        norm("bottleneck", 2048) | {"classifier.weight": noise(9, 2048)},
        dict,
        {"prefix": "base.", "head": ("bottleneck",), "stride": 1, "stem_relu": False},
    ),
    "FastReID": (
        {"heads.bottleneck.0.weight": noise(64, 2048, 1, 1), "heads.weight": noise(9, 64)}
        | norm("heads.bottleneck.1", 64),
        as_fastreid,
        FASTREID | {"head": ("heads.bottleneck.0", "heads.bottleneck.1")},
    ),
    "older FastReID": (
        norm("heads.bnneck", 2048)
        | {"heads.classifier.weight": noise(9, 2048), "pixel_mean": MEAN - 30, "pixel_std": SPREAD},
        as_fastreid,
        FASTREID | {"head": ("heads.bnneck",)},
    ),
    "layumi": (
        linear("classifier.add_block.0", 512)
        | norm("classifier.add_block.1", 512)
        | linear("classifier.classifier.0", 9)
        | linear("model.fc", 1000),
        dict,
        {"prefix": "model.", "head": ("classifier.add_block.0", "classifier.add_block.1")},
    ),
}


def written(family, trunk, path):
    extras, wrap, shape = FAMILIES[family]
    state = {shape.get("prefix", "") + key: value for key, value in trunk.items()} | extras
    torch.save(wrap(state), path, _use_new_zipfile_serialization=family != "torchreid")
    return state, shape


@pytest.fixture
def path(tmp_path):
    yield (path := tmp_path / "model.pth.tar-60")
    path.unlink(missing_ok=True)


@pytest.fixture
def pictures(crops):
    return np.stack([resized(crop, SMALL.size) for crop in crops[:4]])


@pytest.mark.parametrize(("family", "stride"), [*((family, None) for family in FAMILIES), ("layumi", 1)])
def test_each_family_computes_what_its_toolkit_does(family, stride, trunk, pictures, path):
    state, shape = written(family, trunk, path)
    vectors = frozen(load_checkpoint(path, SMALL, stride))(torch.from_numpy(pictures))
    assert_allclose(vectors, plain(state, pictures, **shape | ({"stride": stride} if stride else {})), atol=2e-3)


def test_a_checkpoint_is_compiled_and_served(trunk, pictures, path, tmp_path):
    state, shape = written("FastReID", trunk, path)
    network = network_for(Settings(network=str(path), network_size="64x32", cache=tmp_path, device="cpu"))
    assert agreement(plain(state, pictures, **shape), network.embed(pictures)) > 0.95


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("layer2.1.bn2.bias"), r"lacks weights \(1, such as layer2.1.bn2.bias"),
        (lambda state: state.update(norm("layer3.6.bn1", 256)), "unknown weights .4, such as layer3.6"),
        (lambda state: state.update({"conv1.weight": noise(64, 1, 7, 7)}), "another shape .1, such as conv1"),
        (lambda state: state.pop("layer4.2.conv3.weight"), "is no ResNet-50 of torchreid"),
    ],
)
def test_a_partial_or_different_network_is_refused(change, message, trunk, path):
    change(state := dict(trunk))
    save_file(state, file := path.with_name("model.safetensors"))
    with pytest.raises(ReidError, match=message):
        load_checkpoint(file, SMALL)
    file.unlink()


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_an_old_file_that_is_cut_short_is_refused(path):
    shared = noise(6, 50)
    torch.save({"a": shared.T, "b": shared[2:], "c": torch.tensor(3)}, path, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(load_legacy(path), {"a": shared.T, "b": shared[2:], "c": torch.tensor(3)})
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ReidError, match="cannot read"):
        load_checkpoint(path, SMALL)


def test_code_in_an_old_pickle_is_not_run(path, tmp_path):
    torch.save({"extra": Toucher(tmp_path / "ran")}, path, _use_new_zipfile_serialization=False)
    with pytest.raises(ReidError, match="holds Python objects"):
        load_checkpoint(path, SMALL)
    assert not (tmp_path / "ran").exists()


def test_code_in_a_pickle_is_not_run(path, tmp_path):
    torch.save({"state_dict": {}, "extra": Toucher(tmp_path / "ran")}, path)
    with pytest.raises(ReidError, match=r"^\S+ is damaged, or holds Python objects"):
        network_for(Settings(network=str(path), cache=tmp_path, device="cpu"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"PK\3\4", b"<html>", None])
def test_a_file_without_weights_is_named(content, path):
    torch.save([1, 2], path) if content is None else path.write_bytes(content)
    with pytest.raises(ReidError, match=path.name):
        load_checkpoint(path, SMALL)

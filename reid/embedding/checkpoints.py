"""The ResNet-50 checkpoints of four re-identification toolkits, each of which changes the network a little."""

import pickle
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet50

from reid.embedding.inputs import Input
from reid.embedding.legacy import load_legacy
from reid.embedding.resnet import Normalise
from reid.errors import ReidError

_POOLED = 2048
_EXPORT = "Export other networks to ONNX, and give that file"


class Family(NamedTuple):
    name: str
    trunk: str  # What the keys of ResNet-50 itself begin with.
    head: tuple[str, ...]  # The layers that may follow the pooling, in order.
    unused: str  # A pattern for the keys that play no part in a vector.
    last_stride: int


FAMILIES = (
    Family("torchreid", "", ("fc.0", "fc.1"), r"classifier\.(weight|bias)", 2),
    Family("Bag of Tricks", "base.", ("bottleneck",), r"classifier\.(weight|bias)", 1),
    Family(
        "FastReID",
        "backbone.",
        ("heads.bottleneck.0", "heads.bottleneck.1", "heads.bnneck"),
        r"heads\.(classifier\.)?weight|pixel_(mean|std)",
        1,
    ),
    Family(
        "layumi",
        "model.",
        ("classifier.add_block.0", "classifier.add_block.1"),
        r"(model\.fc|classifier\.classifier\.0)\.(weight|bias)",
        2,
    ),
)


def load_checkpoint(path: Path, taken: Input, last_stride: int | None = None) -> nn.Module:
    """A module from uint8 pictures to vectors. Every weight in the file is used or known to be needless."""
    state = _read_state(path)
    family = next((each for each in FAMILIES if f"{each.trunk}layer4.2.conv3.weight" in state), None)
    if family is None:
        raise ReidError(f"{path} is no ResNet-50 of {', '.join(each.name for each in FAMILIES)}. {_EXPORT}")
    if "pixel_mean" in state and "pixel_std" in state:
        normalise = Normalise(taken, (state["pixel_mean"].flatten().tolist(), state["pixel_std"].flatten().tolist()))
    else:
        normalise = Normalise(taken)
    head = _head(family, state)
    has_fc512 = "fc.0" in head
    trunk = _trunk(family, last_stride or (1 if has_fc512 else family.last_stride))
    _load_strictly({family.trunk: trunk} | {f"{name}.": layer for name, layer in head.items()}, state, family, path)
    return nn.Sequential(normalise, trunk, *head.values(), nn.ReLU() if has_fc512 else nn.Identity()).eval()


def _read_state(path: Path) -> dict[str, Tensor]:
    try:
        saved = _read_file(path)
    except pickle.UnpicklingError:
        raise ReidError(
            f"{path} is damaged, or holds Python objects whose loading could run code. If you trust it, "
            "save its state_dict() alone in the toolkit that made it"
        ) from None
    except Exception as error:  # A damaged file can make these readers raise nearly anything.
        raise ReidError(f"cannot read {path} as a PyTorch checkpoint ({type(error).__name__})") from None
    if isinstance(saved, dict):
        saved = saved.get("state_dict", saved.get("model", saved))
    if not isinstance(saved, dict) or not all(isinstance(value, Tensor) for value in saved.values()):
        raise ReidError(f"{path} holds no state_dict")
    # DataParallel and torch.compile each add a prefix.
    return {re.sub(r"^(module\.|_orig_mod\.)+", "", str(key)): value for key, value in saved.items()}


def _read_file(path: Path) -> Any:
    if path.suffix.lower() == ".safetensors":
        return load_file(path)
    if not zipfile.is_zipfile(path):
        return load_legacy(path)
    with torch.serialization.safe_globals(_numpy_numbers()):
        return torch.load(path, "cpu", weights_only=True)


def _numpy_numbers() -> list[Any]:
    """Toolkits save their accuracy beside the weights as a NumPy scalar, under NumPy's old name or its new one."""
    scalar = np.float64().__reduce__()[0]
    kinds = [type(np.dtype(kind)) for kind in (np.float32, np.float64, np.int64)]
    return [scalar, (scalar, "numpy.core.multiarray.scalar"), np.dtype, *kinds]


def _trunk(family: Family, last_stride: int) -> nn.Module:
    resnet: nn.Module = resnet50()
    resnet.fc = nn.Identity()
    for name in ("layer4.0.conv2", "layer4.0.downsample.0"):
        resnet.get_submodule(name).stride = (last_stride, last_stride)  # type: ignore[assignment]
    if family.name == "Bag of Tricks":
        resnet.relu = nn.Identity()
    if family.name == "FastReID":
        resnet.maxpool = nn.MaxPool2d(3, stride=2, ceil_mode=True)
    return resnet


def _head(family: Family, state: dict[str, Tensor]) -> dict[str, nn.Module]:
    """Those of the family's linear layers and batch norms that the file has."""
    layers: dict[str, nn.Module] = {}
    width = _POOLED
    for name in family.head:
        weight = state.get(f"{name}.weight")
        if weight is not None and weight.ndim > 1:
            state[f"{name}.weight"] = weight.flatten(1)  # FastReID's is a 1×1 convolution.
            layers[name], width = nn.Linear(width, len(weight), bias=f"{name}.bias" in state), len(weight)
        elif weight is not None:
            layers[name] = nn.BatchNorm1d(width)
    return layers


def _load_strictly(parts: dict[str, nn.Module], state: dict[str, Tensor], family: Family, path: Path) -> None:
    slots = {prefix + key: slot for prefix, part in parts.items() for key, slot in part.state_dict().items()}
    slots = {key: slot for key, slot in slots.items() if not key.endswith("num_batches_tracked")}
    needless = re.compile(rf"{family.unused}|.*\.num_batches_tracked")
    faults = {
        "has unknown weights": [key for key in state if key not in slots and not needless.fullmatch(key)],
        "lacks weights": [key for key in slots if key not in state],
        "has weights of another shape": [key for key in slots if key in state and state[key].shape != slots[key].shape],
    }
    for fault, keys in faults.items():
        if keys:
            raise ReidError(
                f"{path} is not {family.name}'s plain ResNet-50: it {fault} ({len(keys)}, such as {keys[0]}). {_EXPORT}"
            )
    for key, slot in slots.items():
        slot.copy_(state[key].detach())

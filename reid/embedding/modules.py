"""The torch module for each kind of source."""

from itertools import pairwise
from pathlib import Path

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from reid.embedding.checkpoints import load_checkpoint
from reid.embedding.recipe import RECIPES
from reid.embedding.resnet import Embedding
from reid.embedding.source import Source
from reid.embedding.tuned import Tuned
from reid.embedding.weights import find_weights


def build_module(source: Source, weights: Path | None) -> nn.Module:
    """It takes uint8 pictures (n, height, width, RGB). `weights` is the folder that presets use in place of the hub."""
    if source.kind == "preset":
        return frozen(Embedding(RECIPES[source.name], find_weights(weights)))
    path = Path(source.name)
    return frozen(
        Tuned.load(path) if source.kind == "tuned" else load_checkpoint(path, source.input, source.last_stride)
    )


def frozen(module: nn.Module) -> nn.Module:
    """For use without training: each batch norm is folded into the convolution before it."""
    for parent in list(module.eval().modules()):
        for (first, convolution), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, fuse_conv_bn_eval(convolution, norm))
                setattr(parent, second, nn.Identity())
    return module.eval().requires_grad_(False)

"""The network that `reid finetune` trains: ResNet-50 up to layer3, with a head for the whole body and for each part."""

from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from reid.embedding.inputs import Input
from reid.embedding.resnet import Normalise, pool_stripes, resnet_blocks
from reid.embedding.source import TUNED_METADATA, TUNED_SIZE
from reid.errors import ReidError

PARTS, PART_WIDTH, BODY_WIDTH = 4, 128, 256
_COLUMN_SIGMA = 0.4
_CHANNELS = 512 + 1024  # Of layer2 and layer3.


class Tuned(nn.Module):
    """uint8 pictures (n, height, width, RGB) to vectors. `weights` are ImageNet's, for a network yet to be trained."""

    def __init__(self, weights: Path | None = None) -> None:
        super().__init__()
        blocks = list(resnet_blocks(weights, "layer3.5").values())
        self.early = nn.Sequential(Normalise(Input(TUNED_SIZE)), *blocks[:4])
        self.layer2, self.layer3 = nn.Sequential(*blocks[4:8]), nn.Sequential(*blocks[8:])
        self.pooled = nn.BatchNorm1d(PARTS * _CHANNELS)
        self.body = _head(PARTS * _CHANNELS, BODY_WIDTH)
        self.parts = nn.ModuleList(_head(_CHANNELS, PART_WIDTH) for _ in range(PARTS))

    @classmethod
    def load(cls, path: Path) -> Self:
        network = cls()
        try:
            network.load_state_dict(load_file(path))
        except RuntimeError:
            raise ReidError(f"{path} does not hold the weights that `reid finetune` writes") from None
        return network

    def to_bytes(self) -> bytes:
        return save({name: value.contiguous() for name, value in self.state_dict().items()}, TUNED_METADATA)

    def forward(self, pictures: Tensor) -> Tensor:
        return joined(self.heads(self.early(pictures)))

    def heads(self, early: Tensor) -> list[Tensor]:
        """From the output of the layers that are never trained to a unit vector for the body and for each part."""
        middle = self.layer2(early)
        late = self.layer3(middle)
        with torch.autocast(early.device.type, enabled=False):
            stripes = [pool_stripes(features, PARTS, _COLUMN_SIGMA) for features in (middle, late)]
            pooled = self.pooled(torch.cat(stripes, dim=2).flatten(1))
            parts = [head(part) for head, part in zip(self.parts, pooled.chunk(PARTS, dim=1), strict=True)]
            return [nn.functional.normalize(vectors) for vectors in (self.body(pooled), *parts)]


def joined(heads: list[Tensor]) -> Tensor:
    """One unit vector, in which each head counts by its width."""
    width = sum(head.shape[1] for head in heads)
    return torch.cat([head * (head.shape[1] / width) ** 0.5 for head in heads], dim=1)


def _head(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width, bias=False), nn.BatchNorm1d(width, affine=False))

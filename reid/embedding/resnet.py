"""The built-in embeddings as torch modules: the one definition, which is compiled for serving."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet50

from reid.embedding.colours import CELL, colour_rows
from reid.embedding.inputs import IMAGENET_MEAN, IMAGENET_STD
from reid.embedding.recipe import COLOURS, Recipe, Tap

STRIPE_SIGMA = 0.4  # As a share of the distance between stripes. Their overlap forgives a loose box.


class Normalise(nn.Module):
    """uint8 pictures (n, height, width, RGB) to what ResNet-50 takes."""

    def __init__(self, mean: tuple[float, ...] = IMAGENET_MEAN, std: tuple[float, ...] = IMAGENET_STD) -> None:
        super().__init__()
        self.mean, self.std = (nn.Buffer(torch.tensor(each).view(3, 1, 1), persistent=False) for each in (mean, std))

    def forward(self, pictures: Tensor) -> Tensor:
        return (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.std


def resnet_blocks(weights: Path | None, last: str) -> dict[str, nn.Module]:
    """ResNet-50's stem, then its blocks up to `last`. With no weights, the caller loads its own."""
    resnet = resnet50().eval()
    if weights:
        resnet.load_state_dict(load_file(weights))
    blocks: dict[str, nn.Module] = {"stem": nn.Sequential(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)}
    blocks |= {name: block for name, block in resnet.named_modules() if name.count(".") == 1}
    return dict(list(blocks.items())[: list(blocks).index(last) + 1])


class Stripes(nn.Module):
    """uint8 pictures (n, height, width, RGB) to each tap's pooled features (n, stripes, channels)."""

    def __init__(self, recipe: Recipe, weights: Path) -> None:
        super().__init__()
        blocks = resnet_blocks(weights, max(tap.node for tap in recipe.taps if tap.node != COLOURS))
        self.taps, self.names = recipe.taps, list(blocks)
        self.normalise, self.blocks = Normalise(), nn.ModuleList(blocks.values())

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps, features = {}, self.normalise(pictures)
        for name, block in zip(self.names, self.blocks, strict=True):
            features = maps[name] = block(features)
        # Half precision is for the convolutions alone.
        with torch.autocast(pictures.device.type, enabled=False):
            return [_colours(pictures, tap) if tap.node == COLOURS else _pool(maps[tap.node], tap) for tap in self.taps]


class Embedding(nn.Module):
    """uint8 pictures (n, height, width, RGB) to vectors (n, width)."""

    def __init__(self, recipe: Recipe, weights: Path) -> None:
        super().__init__()
        matrices = load_file(recipe.reduction)
        self.stripes = Stripes(recipe, weights)
        self.reductions = nn.ParameterList(matrices[tap.node].float() * tap.weight for tap in recipe.taps)

    def forward(self, pictures: Tensor) -> Tensor:
        pooled = zip(self.stripes(pictures), self.reductions, strict=True)
        with torch.autocast(pictures.device.type, enabled=False):
            return torch.cat([(stripes @ reduction).flatten(1) for stripes, reduction in pooled], dim=1)


def stripe_masks(height: int, width: int, stripes: int, column_sigma: float) -> Tensor:
    """Pooling weights (stripes, height × width)."""
    return (_bells(height, stripes, STRIPE_SIGMA)[:, :, None] * _bells(width, 1, column_sigma)).flatten(1)


def _pool(features: Tensor, tap: Tap) -> Tensor:
    masks = stripe_masks(int(features.shape[2]), int(features.shape[3]), tap.stripes, tap.column_sigma)
    return _even_out(masks.to(features.device) @ features.permute(0, 2, 3, 1).flatten(1, 2).float(), tap)


def _colours(pictures: Tensor, tap: Tap) -> Tensor:
    height, width = (int(side) // CELL for side in pictures.shape[1:3])
    columns = _bells(width, 1, tap.column_sigma)[0].to(pictures.device)
    rows = colour_rows(pictures.permute(0, 3, 1, 2).float(), columns)
    return _even_out(_bells(height, tap.stripes, STRIPE_SIGMA).to(pictures.device) @ rows, tap)


def _even_out(pooled: Tensor, tap: Tap) -> Tensor:
    return nn.functional.normalize(pooled.relu() ** tap.power, dim=(1, 2))


def _bells(length: int, count: int, sigma: float) -> Tensor:
    """`count` evenly spaced Gaussians along `length` cells, each adding up to one."""
    offsets = (torch.arange(length) + 0.5) * count / length - (torch.arange(count)[:, None] + 0.5)
    return torch.softmax(-0.5 * (offsets / sigma) ** 2, dim=1)

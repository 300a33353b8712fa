"""The built-in embeddings as torch modules: the one definition, which is compiled for serving."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet50

from reid.embedding.colours import CELL, colour_rows
from reid.embedding.inputs import SCALINGS, Input
from reid.embedding.recipe import COLOURS, Recipe, Tap

STRIPE_SIGMA = 0.4  # As a share of the distance between stripes. Their overlap forgives a loose box.


class Normalise(nn.Module):
    """uint8 pictures (n, height, width, RGB) to what ResNet-50 takes."""

    def __init__(self, taken: Input, scaling: Sequence[Sequence[float]] | None = None) -> None:
        super().__init__()
        scales = torch.tensor(scaling or SCALINGS[taken.scaling]).view(2, 3, 1, 1)
        self.mean, self.spread = (nn.Buffer(each.clone(), persistent=False) for each in scales)
        self.reverses = taken.channels == "bgr"

    def forward(self, pictures: Tensor) -> Tensor:
        scaled = (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.spread
        return scaled.flip(1) if self.reverses else scaled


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
        self.normalise, self.blocks = Normalise(Input(recipe.size)), nn.ModuleList(blocks.values())

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps, features = {COLOURS: pictures}, self.normalise(pictures)
        for name, block in zip(self.names, self.blocks, strict=True):
            features = maps[name] = block(features)
        # Half precision is for the convolutions alone.
        with torch.autocast(pictures.device.type, enabled=False):
            return [_pool(tap, maps[tap.node]) for tap in self.taps]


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


def pool_stripes(features: Tensor, stripes: int, column_sigma: float) -> Tensor:
    """Maps (n, channels, height, width) to weighted means (n, stripes, channels)."""
    rows, columns = _bells(features, 2, stripes, STRIPE_SIGMA), _bells(features, 3, 1, column_sigma)
    masks = (rows[:, :, None] * columns).flatten(1).to(features.dtype)
    return (masks @ features.permute(0, 2, 3, 1).flatten(1, 2)).float()


def _pool(tap: Tap, features: Tensor) -> Tensor:
    if tap.node == COLOURS:
        cells = nn.functional.avg_pool2d(features.permute(0, 3, 1, 2).float(), CELL)
        rows = colour_rows(cells, _bells(cells, 3, 1, tap.column_sigma)[0])
        pooled = _bells(cells, 2, tap.stripes, STRIPE_SIGMA) @ rows
    else:
        pooled = pool_stripes(features.float(), tap.stripes, tap.column_sigma)
    return nn.functional.normalize(pooled.relu() ** tap.power, dim=(1, 2))


def _bells(features: Tensor, axis: int, count: int, sigma: float) -> Tensor:
    """`count` evenly spaced Gaussians along that axis, each adding up to one."""
    length = int(features.shape[axis])
    cells, centres = (torch.arange(each, device=features.device) + 0.5 for each in (length, count))
    return torch.softmax(-0.5 * ((cells * count / length - centres[:, None]) / sigma) ** 2, dim=1)

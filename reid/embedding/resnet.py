"""The embedding as torch modules: the one definition, which is compiled for serving."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import ResNet50_Weights, resnet50
from torchvision.models.feature_extraction import create_feature_extractor

from reid.embedding.recipe import COLUMN_SIGMA, REDUCTION, TAPS


class Stripes(nn.Module):
    """uint8 pictures (n, height, width, RGB) to each tap's pooled activations (n, stripes, channels)."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        resnet = resnet50()
        resnet.load_state_dict(load_file(weights))
        self.trunk = create_feature_extractor(resnet.eval(), [tap.node for tap in TAPS])
        imagenet = ResNet50_Weights.IMAGENET1K_V1.transforms()
        self.mean = 255 * torch.tensor(imagenet.mean).view(3, 1, 1)
        self.std = 255 * torch.tensor(imagenet.std).view(3, 1, 1)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps = self.trunk((pictures.permute(0, 3, 1, 2).float() - self.mean) / self.std)
        return [_pool(maps[tap.node], tap.stripes) for tap in TAPS]


class Embedding(nn.Module):
    """uint8 pictures (n, height, width, RGB) to vectors (n, WIDTH)."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.stripes = Stripes(weights)
        self.reduction = {name: tensor.float() for name, tensor in load_file(REDUCTION).items()}

    def forward(self, pictures: Tensor) -> Tensor:
        pooled = zip(TAPS, self.stripes(pictures), strict=True)
        return torch.cat([(stripes @ self.reduction[tap.node]).flatten(1) for tap, stripes in pooled], dim=1)


def _pool(activations: Tensor, stripes: int) -> Tensor:
    height, width = (int(size) for size in activations.shape[2:])
    columns = torch.exp(-0.5 * (((torch.arange(width) + 0.5) / width - 0.5) / COLUMN_SIGMA) ** 2)
    rows = torch.eye(stripes).repeat_interleave(height // stripes, dim=1)
    masks = (rows[:, :, None] * columns).flatten(1)
    pooled = (masks @ activations.permute(0, 2, 3, 1).flatten(1, 2)).sqrt()
    return nn.functional.normalize(pooled, dim=(1, 2))

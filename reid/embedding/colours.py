"""Soft colour histograms. A network trained to name objects has learned to overlook the exact shade of a shirt."""

import torch
from torch import Tensor

CELL = 4  # Pixels along each side of the squares that are averaged first.
CHROMA_BINS, BRIGHTNESS_BINS = 7, 6
_DARK = 10  # Added before logarithms, so that noise gives black no hue.
_GREYISH = 0.15  # Most clothes are this near to grey, so the bins are finest there.


def colour_rows(cells: Tensor, columns: Tensor) -> Tensor:
    """RGB from 0 to 255 (n, 3, height, width) to a histogram for each row of cells, weighted by `columns`."""
    red, green, blue = (cells + _DARK).log().unbind(1)
    # Ratios of channels stay the same when the light dims.
    redness, yellowness = (_bins(_chroma(ratio), CHROMA_BINS) for ratio in (red - green, (red + green) / 2 - blue))
    level = (((red + green + blue) / 3).exp() / (255 + _DARK)).sqrt()
    brightness = _bins((level - 0.25) / 0.7, BRIGHTNESS_BINS) * columns[:, None]
    joint = (redness[..., None] * brightness[..., None, :]).flatten(3)
    return (joint.transpose(2, 3) @ yellowness).flatten(2)


def _chroma(log_ratio: Tensor) -> Tensor:
    return 0.5 + 0.6 * log_ratio / (log_ratio.abs() + _GREYISH)


def _bins(shares: Tensor, count: int) -> Tensor:
    """Each value from 0 to 1, shared between the two nearest of `count` bins."""
    centres = torch.arange(count, device=shares.device)
    return (1 - (shares.clamp(0, 1)[..., None] * (count - 1) - centres).abs()).relu()

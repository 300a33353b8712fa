"""What training asks of the network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reid.embedding.tuned import BODY_WIDTH, PART_WIDTH, PARTS, joined

_SCALE, _MARGIN, _SMOOTHING = 16.0, 0.1, 0.1
_PAIR_SCALE = 12.0


class Objective(nn.Module):
    """Each head alone must name the person, and together they must put a person's crops nearer than any stranger's."""

    def __init__(self, people: int) -> None:
        super().__init__()
        widths = (BODY_WIDTH, *[PART_WIDTH] * PARTS)
        self.centres = nn.ParameterList(0.01 * torch.randn(people, width) for width in widths)

    def forward(self, heads: list[Tensor], people: Tensor) -> Tensor:
        body, *parts = (_naming(head, centres, people) for head, centres in zip(heads, self.centres, strict=True))
        return (body + 2 * torch.stack(parts).mean()) / 2 + _ranking(joined(heads), people)


def _naming(vectors: Tensor, centres: Tensor, people: Tensor) -> Tensor:
    """The cosine softmax with a margin."""
    cosines = vectors @ functional.normalize(centres).T - _MARGIN * functional.one_hot(people, len(centres))
    return functional.cross_entropy(_SCALE * cosines, people, label_smoothing=_SMOOTHING)


def _ranking(vectors: Tensor, people: Tensor) -> Tensor:
    """A smooth form of the hardest triplet for each crop."""
    scores, same = _PAIR_SCALE * vectors @ vectors.T, people[:, None] == people
    farthest_own = (-scores).masked_fill(~same, -torch.inf).logsumexp(dim=1)
    nearest_stranger = scores.masked_fill(same, -torch.inf).logsumexp(dim=1)
    return functional.softplus(farthest_own + nearest_stranger).mean()

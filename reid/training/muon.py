"""Muon (Jordan et al., 2024): momentum, with each matrix's update made nearly orthogonal.

torch's own takes no convolutions, and always computes in bfloat16, which older processors only emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_ROUNDS, _POLYNOMIAL = 3, (3.4445, -4.775, 2.0315)


class Muon:
    def __init__(self, weights: Iterable[nn.Parameter], dtype: torch.dtype) -> None:
        self._weights, self._dtype = list(weights), dtype
        self._sizes = [weight.detach().square().mean().sqrt().item() for weight in self._weights]
        self.momenta = [torch.zeros_like(weight) for weight in self._weights]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Moves each matrix by about `rate` times the size that it had at the start."""
        for weight, momentum, size in zip(self._weights, self.momenta, self._sizes, strict=True):
            if weight.grad is not None:
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = orthogonalised(_as_matrix(weight.grad.lerp_(momentum, _MOMENTUM)).to(self._dtype))
                _as_matrix(weight).add_(update, alpha=-rate * size * max(update.shape) ** 0.5)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values pushed toward one by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    gram = matrix @ matrix.T
    bound = gram.float().square().sum().sqrt() + 1e-24  # No squared singular value is larger.
    matrix, gram = matrix / bound.sqrt(), gram / bound
    for done in range(_ROUNDS):
        gram = matrix @ matrix.T if done else gram
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def _as_matrix(weight: Tensor) -> Tensor:
    """A view with a row for each output. Convolutions must be stored channels last."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)

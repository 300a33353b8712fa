"""Make reid/embedding/reduction.safetensors: principal components of each tap over drawn pedestrians.

Eigenvectors differ in sign and order between machines, so the result is a new space with a new fingerprint.
"""

import numpy as np
import torch
from safetensors.torch import save_file

from reid.embedding.recipe import REDUCTION, TAPS, as_input
from reid.embedding.resnet import Stripes
from reid.embedding.weights import find_weights
from reid.simulation.crops import varied_crops

DRAWINGS = 2000


def principal_components(stripes, kept):
    rows = (stripes - stripes.mean(dim=0)).flatten(0, 1).double()
    return torch.linalg.eigh(rows.T @ rows).eigenvectors.flip(1)[:, :kept]


@torch.inference_mode()
def main():
    network = Stripes(find_weights(None))
    pictures = torch.from_numpy(np.concatenate([as_input(crop) for crop in varied_crops(DRAWINGS)]))
    pooled = map(torch.cat, zip(*map(network, pictures.split(20)), strict=True))
    matrices = {tap.node: principal_components(stripes, tap.kept) for tap, stripes in zip(TAPS, pooled, strict=True)}
    save_file({node: matrix.half().contiguous() for node, matrix in matrices.items()}, REDUCTION)


if __name__ == "__main__":
    main()

"""Make a preset's reduction, the principal components of each tap over drawn pedestrians: make_reduction.py PRESET.

Eigenvectors differ in sign and order between machines, so the result is a new space with a new fingerprint.
"""

import sys

import torch
from safetensors.torch import save_file

from reid.embedding.drawings import drawings
from reid.embedding.recipe import RECIPES
from reid.embedding.resnet import Stripes
from reid.embedding.weights import find_weights

DRAWINGS = 3000


def principal_components(stripes, kept):
    rows = (stripes - stripes.mean(dim=0)).flatten(0, 1).double()
    return torch.linalg.eigh(rows.T @ rows).eigenvectors.flip(1)[:, :kept].half().contiguous()


@torch.inference_mode()
def main(recipe):
    network, pictures = Stripes(recipe, find_weights(None)), drawings(DRAWINGS, recipe.size)
    pooled = map(torch.cat, zip(*map(network, torch.from_numpy(pictures).split(10)), strict=True))
    taps = zip(recipe.taps, pooled, strict=True)
    save_file({tap.node: principal_components(stripes, tap.kept) for tap, stripes in taps}, recipe.reduction)


if __name__ == "__main__":
    main(RECIPES[sys.argv[1]])

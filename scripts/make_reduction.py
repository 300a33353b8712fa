"""Make a preset's reduction, the principal components of each tap over drawn pedestrians: make_reduction.py PRESET.

Eigenvectors differ in sign and order between machines, so the result is a new space with a new fingerprint.
"""

import sys

import cv2
import numpy as np
import torch
from safetensors.torch import save_file

from reid.embedding.inputs import resized
from reid.embedding.recipe import RECIPES
from reid.embedding.resnet import Stripes
from reid.embedding.weights import find_weights
from reid.simulation.crops import varied_crops

DRAWINGS = 3000


def roughened(crop, rng):
    """With blotches of shade at several scales, and JPEG's artefacts: drawings are smoother than photographs."""
    noises = (rng.normal(0, rng.uniform(0, 0.13), (2 * cells, cells)) for cells in (4, 8, 16, 32))
    shade = sum(cv2.resize(noise, crop.shape[1::-1], interpolation=cv2.INTER_CUBIC) for noise in noises)
    shaded = (crop * np.exp(shade)[..., None]).clip(0, 255).astype(np.uint8)
    _, jpeg = cv2.imencode(".jpg", shaded, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))))
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def principal_components(stripes, kept):
    rows = (stripes - stripes.mean(dim=0)).flatten(0, 1).double()
    return torch.linalg.eigh(rows.T @ rows).eigenvectors.flip(1)[:, :kept].half().contiguous()


@torch.inference_mode()
def main(recipe):
    network, rng = Stripes(recipe, find_weights(None)), np.random.default_rng(0)
    pictures = np.stack([resized(roughened(crop, rng), recipe.size) for crop in varied_crops(DRAWINGS)])
    pooled = map(torch.cat, zip(*map(network, torch.from_numpy(pictures).split(10)), strict=True))
    taps = zip(recipe.taps, pooled, strict=True)
    save_file({tap.node: principal_components(stripes, tap.kept) for tap, stripes in taps}, recipe.reduction)


if __name__ == "__main__":
    main(RECIPES[sys.argv[1]])

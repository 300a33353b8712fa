"""A wrong scaling or a broken export runs without complaint, and gives everybody nearly the same vector."""

from collections.abc import Callable, Iterable

import numpy as np

from reid.arrays import Floats, Picture
from reid.embedding.drawings import drawings
from reid.embedding.inputs import Input
from reid.errors import ReidError

Embed = Callable[[Iterable[Picture]], Floats]

PEOPLE = 24
MIN_SPREAD = 0.005


def check_network(embed: Embed, name: str, taken: Input) -> float:
    """Gives the spread between strangers, unless it is too small."""
    spread = strangers_spread(embed, taken)
    if spread >= MIN_SPREAD:
        return spread
    fault = (
        "gives vectors that are zero or not finite"
        if np.isnan(spread)
        else f"gives different people nearly the same vector (cosine {1 - spread:.3f})"
    )
    raise ReidError(
        f"the network {name} {fault} with the input {taken}. Either it expects another input "
        "(set network_input, or network_size, network_channels and network_scaling) or the file is broken"
    )


def strangers_spread(embed: Embed, taken: Input) -> float:
    """One minus the mean cosine between drawn strangers."""
    vectors = embed(drawings(PEOPLE, taken.size)).astype(np.float64)
    with np.errstate(all="ignore"):
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return 1 - float((unit @ unit.T)[np.triu_indices(PEOPLE, 1)].mean())


def agreement(exact: Floats, rough: Floats) -> float:
    """The cosine between two computations of the same vectors, once what all the vectors share is taken out."""
    with np.errstate(all="ignore"):
        exact, rough = exact - exact.mean(axis=0), rough - exact.mean(axis=0)
        return float(np.nan_to_num(np.vdot(exact, rough) / np.linalg.norm(exact) / np.linalg.norm(rough), posinf=0))

"""Where torch computes."""

import logging

import torch

from reid.errors import ReidError
from reid.settings import Device

log = logging.getLogger(__name__)


def find_device(wanted: Device) -> torch.device:
    """With `auto`, a GPU if one can run a convolution."""
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    try:
        ones = torch.ones((1, 1, 1, 1), device="cuda")
        torch.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:  # A build of torch without CUDA asserts.
        cause = str(error).partition("\n")[0]
        if wanted == "cuda":
            raise ReidError(f"cannot use CUDA: {cause}") from None
        log.warning("using the processor, since CUDA does not work: %s", cause)
        return torch.device("cpu")
    return torch.device("cuda")

"""Where torch computes."""

import logging

import openvino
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


def training_type(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return torch.bfloat16 if native else torch.float32

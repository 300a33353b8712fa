"""Find torchvision's ImageNet weights for ResNet-50, and check that they are the pinned ones."""

import hashlib
from pathlib import Path

from reid.errors import ReidError

REPOSITORY = "timm/resnet50.tv_in1k"
REVISION = "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa"
FILE_NAME = "model.safetensors"
SHA256 = "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888"

_ADVICE = (
    f"Download https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME} into a folder, "
    "and give that folder as --weights."
)


def find_weights(folder: Path | None) -> Path:
    """The checked weights file, from the folder or else from Hugging Face."""
    path = _download() if folder is None else folder / FILE_NAME
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ReidError(f"cannot read the network's weights at {path}: {error.strerror}. {_ADVICE}") from error
    if digest != SHA256:
        raise ReidError(f"{path} is damaged or holds other weights: its SHA-256 is {digest}, not {SHA256}. {_ADVICE}")
    return path


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
    except Exception as error:  # The hub client passes on the errors of its several transports.
        cause = type(error).__name__
        raise ReidError(f"cannot fetch the network's weights from Hugging Face ({cause}). {_ADVICE}") from error

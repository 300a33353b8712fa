"""What the setting `network` names: a preset, a file of weights for one of our torch modules, or an exported model."""

import hashlib
from pathlib import Path
from typing import Literal, NamedTuple

from safetensors import SafetensorError, safe_open

from reid.embedding.inputs import Input
from reid.embedding.recipe import RECIPES
from reid.errors import ReidError
from reid.settings import Channels, Scaling, Settings

EXPORTED_SUFFIXES = (".onnx", ".xml")
CHECKPOINT_SUFFIXES = (".pth", ".pt", ".tar", ".ckpt", ".safetensors")
USUAL_SIZE, TUNED_SIZE = (256, 128), (128, 64)
TUNED_METADATA = {"reid-worker-network": "1"}
INPUT_PRESETS: dict[str, tuple[Channels, Scaling]] = {
    "torchreid": ("rgb", "imagenet"),
    "youtu": ("rgb", "imagenet"),
    "fastreid": ("rgb", "none"),
    "intel": ("bgr", "none"),
}
_INPUT_SETTINGS = ("network_input", "network_size", "network_channels", "network_scaling", "network_last_stride")


class Source(NamedTuple):
    """All that is needed to build a torch module, which another process may do."""

    kind: Literal["preset", "tuned", "checkpoint"]
    name: str  # The preset's, or the file's path.
    space: str
    input: Input
    last_stride: int | None = None


def is_exported(settings: Settings) -> bool:
    return Path(settings.network).suffix.lower() in EXPORTED_SUFFIXES


def find_source(settings: Settings) -> Source:
    if recipe := RECIPES.get(settings.network):
        _refuse_input_settings(settings)
        return Source("preset", recipe.name, recipe.fingerprint(), Input(recipe.size))
    path = network_file(settings)
    if _is_tuned(path):
        _refuse_input_settings(settings)
        return Source("tuned", str(path), file_space("tuned", [path]), Input(TUNED_SIZE))
    # A checkpoint holds weights alone. Whatever scaling its own code does inside, it is ImageNet's.
    taken = Input(parse_size(settings) or USUAL_SIZE, settings.network_channels or "rgb")
    taken = taken._replace(scaling=settings.network_scaling or "imagenet")
    stride = settings.network_last_stride
    return Source("checkpoint", str(path), file_space("checkpoint", [path], *taken, stride), taken, stride)


def network_file(settings: Settings) -> Path:
    path = Path(settings.network).expanduser()
    if not path.is_file():
        raise ReidError(f"the network {settings.network!r} is neither a file nor a preset ({', '.join(RECIPES)})")
    # torchreid numbers its checkpoints model.pth.tar-60.
    if not path.suffix.lower().startswith(EXPORTED_SUFFIXES + CHECKPOINT_SUFFIXES):
        raise ReidError(
            f"cannot tell what kind of network {path} is: its name must end in {', '.join(CHECKPOINT_SUFFIXES)}, "
            ".onnx or, for OpenVINO, .xml"
        )
    return path.resolve()


def parse_size(settings: Settings) -> tuple[int, int] | None:
    if settings.network_size is None:
        return None
    height, width = map(int, settings.network_size.replace("×", "x").lower().split("x"))
    if not 32 <= width <= height <= 1024:
        raise ReidError(
            f"network_size is HEIGHTxWIDTH, such as 256x128, upright and from 32 to 1024: not {height}x{width}"
        )
    return height, width


def file_space(kind: str, files: list[Path], *definition: object) -> str:
    """A space's name, from the files' content and never their names."""
    digest = hashlib.sha256(repr(definition).encode())
    for path in files:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise ReidError(f"cannot read {path}: {error.strerror}") from None
    return f"{kind}-{digest.hexdigest()[:16]}"


def _is_tuned(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return TUNED_METADATA.items() <= (file.metadata() or {}).items()
    except (SafetensorError, OSError):
        return False


def _refuse_input_settings(settings: Settings) -> None:
    if given := [name for name in _INPUT_SETTINGS if getattr(settings, name) is not None]:
        raise ReidError(f"the network {settings.network} has a fixed input: leave out {', '.join(given)}")

"""A user's ONNX or OpenVINO model, with the steps that turn a picture into its input."""

import logging
from pathlib import Path

import openvino

from reid.embedding.compiled import CompiledNetwork
from reid.embedding.inputs import SCALINGS, Input
from reid.embedding.selftest import check_network, strangers_spread
from reid.embedding.source import INPUT_PRESETS, USUAL_SIZE, file_space, network_file, parse_size
from reid.errors import ReidError
from reid.messages import MAX_EMBEDDING_WIDTH
from reid.settings import Settings

log = logging.getLogger(__name__)

_DOUBTFUL_SPREAD, _CLEARLY_BETTER = 0.1, 4


def exported_network(settings: Settings) -> CompiledNetwork:
    path = network_file(settings)
    is_onnx = path.suffix.lower() == ".onnx"
    files = _onnx_files(path) if is_onnx else [path, path.with_suffix(".bin")]
    if not files[-1].is_file():
        raise ReidError(f"{path} needs its weights, {files[-1].name}, beside it")
    channels, scaling = INPUT_PRESETS[settings.network_input or ("torchreid" if is_onnx else "intel")]
    try:
        model = openvino.Core().read_model(path)
        layout, size = _shape_input(model, path, parse_size(settings))
        taken = Input(size, settings.network_channels or channels, settings.network_scaling or scaling)
        _check_output(model, path)
        network = CompiledNetwork(_from_pictures(model, layout, taken), file_space("exported", files, *taken))
        spread = check_network(network.embed, settings.network, taken)
        if spread < _DOUBTFUL_SPREAD and not (settings.network_input or settings.network_scaling):
            _check_assumed_scaling(model, layout, taken, spread, path)
    except RuntimeError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise ReidError(f"cannot run {path} as an {'ONNX' if is_onnx else 'OpenVINO'} model: {cause}") from None
    log.info("the network %s is given pictures as %s", path.name, taken)
    return network


def _onnx_files(path: Path) -> list[Path]:
    """With the file of weights that exporters may write beside the model."""
    return [path, *(data for end in (".data", "_data") if (data := path.with_name(path.name + end)).is_file())]


def _shape_input(model: openvino.Model, path: Path, size: tuple[int, int] | None) -> tuple[str, tuple[int, int]]:
    """Fix the input at one picture, of the size given or else the model's own. Gives its layout and that size."""
    shapes = [each.partial_shape for each in model.inputs]
    sides = [side.get_length() if side.is_static else None for side in shapes[0]] if len(shapes) == 1 else []
    if len(sides) != 4 or 3 not in (sides[1], sides[3]):
        raise ReidError(f"{path} must take one batch of colour pictures, but takes {', '.join(map(str, shapes))}")
    channels_first = sides[1] == 3
    own = sides[2:] if channels_first else sides[1:3]
    size = size or (own[0] or USUAL_SIZE[0], own[1] or USUAL_SIZE[1])
    if own[0] not in (None, size[0]) or own[1] not in (None, size[1]):
        raise ReidError(f"{path} was exported for {own[0]}×{own[1]} pictures: leave out network_size")
    model.reshape([1, 3, *size] if channels_first else [1, *size, 3])
    return "NCHW" if channels_first else "NHWC", size


def _check_output(model: openvino.Model, path: Path) -> None:
    shapes = [each.partial_shape for each in model.outputs]
    sides = [side for side in shapes[0].to_shape() if side != 1] if len(shapes) == 1 and shapes[0].is_static else []
    if len(sides) != 1 or sides[0] > MAX_EMBEDDING_WIDTH:
        raise ReidError(
            f"{path} must give one vector of 2 to {MAX_EMBEDDING_WIDTH} numbers for a picture, "
            f"but gives {', '.join(map(str, shapes))}"
        )


def _check_assumed_scaling(model: openvino.Model, layout: str, taken: Input, spread: float, path: Path) -> None:
    other = taken._replace(scaling="none" if taken.scaling == "imagenet" else "imagenet")
    network = CompiledNetwork(_from_pictures(model, layout, other), "")
    if strangers_spread(network.embed, other) > _CLEARLY_BETTER * spread:
        raise ReidError(
            f"{path} tells people apart far better with the scaling {other.scaling} than with {taken.scaling}, "
            "which is assumed for such a file: state its input with network_input, or with network_scaling "
            "and network_channels"
        )


def _from_pictures(model: openvino.Model, layout: str, taken: Input) -> openvino.Model:
    steps = openvino.preprocess.PrePostProcessor(model.clone())
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout(layout))
    mean, spread = SCALINGS[taken.scaling]
    scaled = steps.input().preprocess().convert_element_type(openvino.Type.f32).mean(mean).scale(spread)
    if taken.channels == "bgr":
        scaled.reverse_channels()
    return steps.build()

"""Compile the embedding for OpenVINO: python -m reid.embedding.compiler WEIGHTS MODEL.xml int8|float."""

import sys
from pathlib import Path
from typing import Any

import nncf
import openvino
import torch

from reid.embedding.inputs import resized
from reid.embedding.recipe import DEFAULT
from reid.embedding.resnet import Embedding
from reid.simulation.crops import varied_crops

CALIBRATION_CROPS = 128


def compile_network(weights: Path, model: Path, precision: str) -> None:
    drawings = [resized(crop, DEFAULT.size)[None] for crop in varied_crops(CALIBRATION_CROPS)]
    program = torch.export.export(Embedding(DEFAULT, weights).eval(), (torch.from_numpy(drawings[0]),))
    graph = openvino.convert_model(program, input=[drawings[0].shape])
    openvino.save_model(_quantise(graph, drawings) if precision == "int8" else graph, model, compress_to_fp16=False)


def _quantise(graph: Any, drawings: list[Any]) -> Any:
    return nncf.quantize(
        graph,
        nncf.Dataset(drawings),
        subset_size=len(drawings),
        ignored_scope=nncf.IgnoredScope(names=_outside_convolutions(graph), validate=False),
        # Without VNNI, a processor adds pairs of 8-bit products in 16 bits. Weights of 7 bits cannot saturate them.
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
    )


def _outside_convolutions(graph: Any) -> list[str]:
    """What feeds no convolution, such as pooling and the reduction, costs little and stays in float."""
    feeding, outside = set(), []
    for node in reversed(graph.get_ordered_ops()):
        if node.get_type_name() == "Convolution" or node.get_friendly_name() in feeding:
            feeding |= {value.get_node().get_friendly_name() for value in node.input_values()}
        else:
            outside.append(node.get_friendly_name())
    return outside


if __name__ == "__main__":
    compile_network(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])

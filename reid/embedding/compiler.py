"""Compile the embedding for OpenVINO: python -m reid.embedding.compiler WEIGHTS MODEL.xml int8|float."""

import sys
from pathlib import Path
from typing import Any

import nncf
import openvino
import torch

from reid.embedding.recipe import as_input
from reid.embedding.resnet import Embedding
from reid.simulation.crops import varied_crops

CALIBRATION_CROPS = 128


def compile_network(weights: Path, model: Path, precision: str) -> None:
    drawings = [as_input(crop) for crop in varied_crops(CALIBRATION_CROPS)]
    program = torch.export.export(Embedding(weights).eval(), (torch.from_numpy(drawings[0]),))
    graph = openvino.convert_model(program, input=[drawings[0].shape])
    openvino.save_model(_quantise(graph, drawings) if precision == "int8" else graph, model, compress_to_fp16=False)


def _quantise(graph: Any, drawings: list[Any]) -> Any:
    return nncf.quantize(
        graph,
        nncf.Dataset(drawings),
        subset_size=len(drawings),
        # Pooling and the reduction cost little, and stay in float.
        ignored_scope=nncf.IgnoredScope(
            types=["MatMul", "Divide", "Sqrt", "ReduceL2", "Subtract", "Concat"], validate=False
        ),
        # Without VNNI, a processor adds pairs of 8-bit products in 16 bits. Weights of 7 bits cannot saturate them.
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
    )


if __name__ == "__main__":
    compile_network(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])

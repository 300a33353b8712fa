"""Compile a torch module for OpenVINO. `reid.embedding.cache` runs this file as a program."""

import sys
from pathlib import Path
from typing import Any

import msgspec
import nncf
import openvino
import torch

from reid.arrays import Picture
from reid.embedding.cache import REFUSED
from reid.embedding.compiled import CompiledNetwork
from reid.embedding.drawings import drawings
from reid.embedding.modules import build_module
from reid.embedding.selftest import agreement
from reid.embedding.source import Source
from reid.errors import ReidError

CALIBRATION_CROPS, CHECKED_CROPS = 128, 16
MIN_AGREEMENT = 0.97


def compile_network(source: Source, weights: Path, precision: str, model: Path) -> None:
    module, pictures = build_module(source, weights), drawings(CALIBRATION_CROPS + CHECKED_CROPS, source.input.size)
    program = torch.export.export(module, (torch.from_numpy(pictures[:1]),))
    graph = openvino.convert_model(program, input=[pictures[:1].shape])
    if precision == "int8":
        quantised, unseen = _quantise(graph.clone(), pictures[:CALIBRATION_CROPS]), pictures[CALIBRATION_CROPS:]
        # Some checkpoints have channels of very different sizes, which eight bits cannot serve. They stay in float.
        if agreement(*(CompiledNetwork(each, "").embed(unseen) for each in (graph, quantised))) >= MIN_AGREEMENT:
            graph = quantised
    openvino.save_model(graph, model, compress_to_fp16=False)


def _quantise(graph: Any, pictures: Picture) -> Any:
    return nncf.quantize(
        graph,
        nncf.Dataset(list(pictures[:, None])),
        subset_size=len(pictures),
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
    try:
        compile_network(
            msgspec.json.decode(sys.argv[1], type=Source), Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4])
        )
    except ReidError as error:
        sys.stderr.write(f"\n{error}\n")
        sys.exit(REFUSED)

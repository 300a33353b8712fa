"""Two public re-identification networks under OpenVINO, with none of this project's code between them and a picture.

python -m benchmarks.peers CROPS OSNET.onnx INTEL.xml compares `--network FILE` with each one's own runtime.
That needs onnxruntime.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from reid.embedding.network import network_for
from reid.embedding.pictures import decode
from reid.metric.projection import unit_length
from reid.settings import Settings

HEIGHT, WIDTH = 256, 128
MEAN, DEVIATION = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


class Peer:
    """OSNet x0.25 takes RGB with ImageNet's scaling; Intel's retail-0288 takes BGR from 0 to 255."""

    def __init__(self, kind, path, precision="f32"):
        """A `precision` of "native" leaves the choice to OpenVINO: bfloat16 where the processor has it."""
        import openvino

        model = openvino.Core().read_model(path)
        model.reshape([1, 3, HEIGHT, WIDTH])
        steps = openvino.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        scaling = steps.input().preprocess().convert_element_type(openvino.Type.f32)
        if kind == "osnet":
            scaling.mean(MEAN).scale(DEVIATION)
        else:
            scaling.reverse_channels()
        options = {"PERFORMANCE_HINT": "THROUGHPUT"}
        options |= {} if precision == "native" else {"INFERENCE_PRECISION_HINT": precision}
        compiled = openvino.Core().compile_model(steps.build(), "CPU", options)
        self.space, self.width = kind, compiled.output().shape[1]
        self._requests = openvino.AsyncInferQueue(
            compiled, 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        )
        self._requests.set_callback(lambda request, row: np.copyto(row, request.get_output_tensor().data[0]))

    def embed(self, pictures):
        vectors = []
        for picture in pictures:
            vectors.append(row := np.empty(self.width, np.float32))
            self._requests.start_async(cv2.resize(picture, (WIDTH, HEIGHT))[None], row)
        self._requests.wait_all()
        return np.array(vectors)


def by_onnx_runtime(path, pictures):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    (port,) = session.get_inputs()
    batch = port.shape[0] if isinstance(port.shape[0], int) else len(pictures)
    scaled = (np.array([cv2.resize(picture, (WIDTH, HEIGHT)) for picture in pictures]) - MEAN) / DEVIATION
    batches = scaled.astype(np.float32).transpose(0, 3, 1, 2).reshape(-1, batch, 3, HEIGHT, WIDTH)
    return np.vstack([session.run(None, {port.name: each})[0] for each in batches])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("crops", "osnet", "intel"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    pictures = [decode(path.read_bytes()) for path in sorted(arguments.crops.glob("*.jpg"))[:256]]
    for path, theirs in (
        (arguments.osnet, by_onnx_runtime(arguments.osnet, pictures)),
        (arguments.intel, Peer("intel", arguments.intel).embed(pictures)),
    ):
        ours = network_for(Settings(network=str(path))).embed(pictures)
        print(f"{path.name}: the least cosine is {(unit_length(ours) * unit_length(theirs)).sum(axis=1).min():.5f}")


if __name__ == "__main__":
    main()

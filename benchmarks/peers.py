"""Two public re-identification networks under OpenVINO, with none of this project's code between them and a picture.

python -m benchmarks.peers osnet|intel MODEL FOLDER OUT.npz saves one network's vectors for a folder of JPEG crops.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from reid.embedding.pictures import decode

HEIGHT, WIDTH = 256, 128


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
            scaling.mean([123.675, 116.28, 103.53]).scale([58.395, 57.12, 57.375])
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["osnet", "intel"])
    for name in ("model", "folder", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    peer = Peer(arguments.kind, arguments.model)
    files = [path for path in sorted(arguments.folder.glob("*.jpg")) if not path.name.startswith("-1")]
    batches = (files[start : start + 512] for start in range(0, len(files), 512))
    vectors = [peer.embed([decode(path.read_bytes()) for path in batch]) for batch in batches]
    np.savez(arguments.out, names=[path.name for path in files], vectors=np.concatenate(vectors))


if __name__ == "__main__":
    main()

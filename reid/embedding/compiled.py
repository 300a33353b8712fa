"""Serving a model with OpenVINO."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from reid.arrays import Floats, Picture
from reid.embedding.inputs import resized

# Left alone, OpenVINO computes in bfloat16 or float16 where the processor can, and replicas would disagree.
_OPTIONS = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "f32"}


class CompiledNetwork:
    """Embeds on every core that the process may use. The model takes one uint8 picture (1, height, width, RGB)."""

    def __init__(self, model: Path | openvino.Model, space: str) -> None:
        compiled = openvino.Core().compile_model(model, "CPU", _OPTIONS)
        _, height, width, _ = compiled.input().shape
        self.space, self.width, self._size = space, int(np.prod(compiled.output().shape)), (height, width)
        # Twice as many requests as cores, so that none idles while the next picture is prepared.
        self._requests = openvino.AsyncInferQueue(
            compiled, 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        )
        self._requests.set_callback(_store)
        self._lock = threading.Lock()

    def embed(self, pictures: Iterable[Picture]) -> Floats:
        """Each picture is a request of its own, so its vector cannot depend on its neighbours."""
        vectors = []
        with self._lock:
            try:
                for picture in pictures:
                    vectors.append(np.empty(self.width, np.float32))
                    self._requests.start_async(resized(picture, self._size)[None], vectors[-1])
            finally:
                self._requests.wait_all()
        return np.array(vectors, np.float32).reshape(-1, self.width)


def _store(request: Any, vector: Floats) -> None:
    vector[:] = request.get_output_tensor().data.ravel()

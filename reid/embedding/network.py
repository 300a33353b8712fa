"""The default embedding, served by OpenVINO from a cache that is filled on first use."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from reid.arrays import Floats, Picture
from reid.embedding import recipe
from reid.embedding.inputs import resized
from reid.embedding.weights import find_weights
from reid.errors import ReidError
from reid.settings import Settings

Precision = Literal["int8", "float"]


class Network:
    """Embeds pictures on every core that the process may use. Threads may share one."""

    def __init__(self, model: Path) -> None:
        import openvino

        self.space = recipe.DEFAULT.fingerprint()
        self.width = sum(tap.stripes * tap.kept for tap in recipe.DEFAULT.taps)
        # Left alone, OpenVINO computes in bfloat16 or float16 where the processor can, and replicas would disagree.
        options = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "f32"}
        self._requests = openvino.AsyncInferQueue(openvino.Core().compile_model(model, "CPU", options))
        self._requests.set_callback(_store)
        self._lock = threading.Lock()

    def embed(self, pictures: Sequence[Picture]) -> Floats:
        """RGB pictures of any size to float32 vectors (n, width).

        Each picture is a request of its own, so its vector cannot depend on its neighbours.
        """
        vectors = np.empty((len(pictures), self.width), np.float32)
        with self._lock:
            for picture, vector in zip(pictures, vectors, strict=True):
                self._requests.start_async(resized(picture, recipe.DEFAULT.size)[None], vector)
            self._requests.wait_all()
        return vectors


def _store(request: Any, vector: Floats) -> None:
    vector[:] = request.get_output_tensor().data[0]


def network_for(settings: Settings) -> Network:
    """The network that the settings ask for. Every driver and command gets its own from here."""
    return load_network(settings.weights, settings.cache)


def load_network(weights: Path | None = None, cache: Path | None = None, precision: Precision = "int8") -> Network:
    """The default network. `weights` is a folder to use in place of Hugging Face."""
    # A folder that the user names is checked even when the cache makes it needless, so that a wrong one is noticed.
    checked = find_weights(weights) if weights else None
    cache = cache or user_cache_path("reid-worker")
    folder = cache / f"{recipe.DEFAULT.fingerprint()}-{precision}"
    try:
        if not folder.exists():
            _compile(checked or find_weights(None), folder, precision)
    except OSError as error:
        raise ReidError(f"Cannot write the compiled network to {cache}: {error.strerror}.") from error
    try:
        return Network(folder / "model.xml")
    except RuntimeError as error:
        raise ReidError(f"Cannot load the compiled network. Delete {folder} to have it compiled again.") from error


def _compile(weights: Path, folder: Path, precision: Precision) -> None:
    """Compile in a process of its own, so that this one never carries torch and NNCF."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return
        draft = folder.with_suffix(".draft")
        command = [
            sys.executable,
            "-P",
            "-m",
            "reid.embedding.compiler",
            str(weights),
            str(draft / "model.xml"),
            precision,
        ]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2]
            raise ReidError(f"Compiling the network failed with status {result.returncode}: {cause}")
        draft.rename(folder)

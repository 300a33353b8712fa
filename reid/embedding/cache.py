"""Compiled networks, kept in a folder that is filled on first use."""

import logging
import subprocess
import sys
from pathlib import Path

import msgspec
from filelock import FileLock
from platformdirs import user_cache_path

from reid.embedding.compiled import CompiledNetwork
from reid.embedding.source import Source
from reid.embedding.weights import find_weights
from reid.errors import ReidError
from reid.settings import Settings

log = logging.getLogger(__name__)

REFUSED = 3  # The compiler's status when the last line that it wrote is meant for the user.
_COMPILER_VERSION = 2  # Raise it to have every network compiled again, in the same space.


def compiled_network(source: Source, settings: Settings) -> CompiledNetwork:
    cache = settings.cache or user_cache_path("reid-worker")
    folder = cache / f"{source.space}-{settings.precision}-{_COMPILER_VERSION}"
    try:
        if not folder.exists():
            _compile(source, settings, folder)
    except OSError as error:
        raise ReidError(f"cannot write the compiled network to {cache}: {error.strerror}") from error
    try:
        return CompiledNetwork(folder / "model.xml", source.space)
    except RuntimeError as error:
        raise ReidError(f"cannot load the compiled network: delete {folder} to have it compiled again") from error


def _compile(source: Source, settings: Settings, folder: Path) -> None:
    """Compile in a process of its own, so that this one never carries torch and NNCF."""
    weights = find_weights(settings.weights).parent if source.kind == "preset" else ""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return
        log.info("compiling the network %s, once", source.name)
        draft = folder.with_suffix(".draft")
        arguments = (msgspec.json.encode(source).decode(), weights, settings.precision, draft / "model.xml")
        command = [sys.executable, "-P", "-m", "reid.embedding.compiler", *map(str, arguments)]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        cause = result.stderr.strip().rpartition("\n")[2]
        if result.returncode == REFUSED:
            raise ReidError(cause)
        if result.returncode:
            raise ReidError(f"compiling the network failed with status {result.returncode}: {cause}")
        draft.rename(folder)

"""Whether Market-1501's test stream gives the same links in every sender's format as in ours.

python -m benchmarks.formats MARKET NETWORK
"""

import argparse
import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.market_streams import market_stream
from reid.embedding.network import network_for
from reid.embedding.pictures import decode
from reid.settings import Settings
from tests.broker.deployment import REID
from tests.formats.senders import FILES, json_lines

BATCH = 256


def embed(folder: Path, network_name: str) -> dict[str, np.ndarray]:
    network = network_for(Settings(network=network_name))
    paths, vectors = sorted((folder / "bounding_box_test").glob("[0-9]*.jpg")), []
    for start in range(0, len(paths), BATCH):
        vectors += list(network.embed([decode(path.read_bytes()) for path in paths[start : start + BATCH]]))
    return {path.name: vector for path, vector in zip(paths, vectors, strict=True)}


def compare(folder: Path, vectors: dict[str, np.ndarray]) -> None:
    stream = [detection for detection, _ in market_stream(folder, "test", vectors=vectors)]
    for detection in stream:  # Market has no boxes, and the senders always give one.
        left = 70 * (int(detection["track"]) % 27)
        detection["box"] = [left, 400, left + 64, 528]
    with tempfile.TemporaryDirectory() as scratch:
        path, ours = Path(scratch) / "detections", None
        for name, (format, write) in {"ours": ("reid", json_lines), **FILES}.items():
            path.write_bytes(write(stream))
            links = subprocess.run([REID, "run", path, "--format", format], capture_output=True, check=True).stdout
            ours = ours or links
            sightings = {json.loads(line)["sighting"] for line in links.splitlines()}
            print(
                f"{name:10} {len(links.splitlines()):,} links for {len(sightings):,} sightings, "
                f"SHA-256 {hashlib.sha256(links).hexdigest()[:12]}: {'the same' if links == ours else 'DIFFERENT'}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path)
    parser.add_argument("network", help="a preset or a file, which stands in for the cameras' own network")
    arguments = parser.parse_args()
    compare(arguments.market, embed(arguments.market, arguments.network))

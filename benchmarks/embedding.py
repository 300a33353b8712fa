"""The embedding's speed beside its peers', and what int8 costs in accuracy.

python -m benchmarks.embedding speed CROPS [--osnet FILE.onnx] [--intel FILE.xml] [--network PRESET|FILE]...
python -m benchmarks.embedding accuracy MARKET [--network PRESET|FILE]... [--precision int8|float]...
"""

import argparse
import statistics
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import HEIGHT, WIDTH, Peer
from reid.embedding.network import network_for
from reid.embedding.pictures import decode
from reid.embedding.weights import find_weights
from reid.evaluation.crops import CropReader, pictures_in
from reid.evaluation.protocols import rank_methods, read_market
from reid.settings import Settings

EAGER = "eager ResNet-50"


class Eager:
    """The whole of torchvision's ResNet-50 at 256×128, in half precision on a GPU."""

    def __init__(self, device):
        import torch
        from safetensors.torch import load_file
        from torchvision.models import resnet50

        self._resnet, self._form = resnet50().eval(), (device, torch.float16 if device == "cuda" else torch.float32)
        self._resnet.load_state_dict(load_file(find_weights(None)))
        self._resnet.to(*self._form).requires_grad_(False)

    def embed(self, pictures):
        import torch
        from torchvision.transforms.functional import normalize

        batch = torch.from_numpy(np.stack([cv2.resize(picture, (WIDTH, HEIGHT)) for picture in pictures]))
        scaled = batch.to(*self._form).permute(0, 3, 1, 2) / 255
        return self._resnet(normalize(scaled, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))).cpu()


def crops_a_second(network, jpegs, batch, seconds):
    source, done, start = cycle(jpegs), 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < seconds:
        done += len(network.embed(map(decode, islice(source, batch))))
    return done / spent


def speed(arguments):
    """Every network takes its turn in each round. A peer is credited with the quickest of its settings."""
    jpegs = [path.read_bytes() for path in pictures_in(arguments.folder)[:2000]]
    on_gpu, ours, eager = arguments.device == "cuda", arguments.network or ["resnet50", "fast"], Eager(arguments.device)
    entries = [(EAGER, eager, batch) for batch in ((64, 256) if on_gpu else (4, 16))]
    for kind in ("osnet", "intel"):
        if path := getattr(arguments, kind):
            entries += [(kind, Peer(kind, path, precision), 256) for precision in ("f32", "native")]
    peers = list(dict.fromkeys(name for name, *_ in entries))
    for name in ours:
        entries.append((name, network_for(Settings(network=name, device=arguments.device)), 2048 if on_gpu else 256))
    rounds = [
        [crops_a_second(network, jpegs, batch, arguments.seconds) for _, network, batch in entries]
        for _ in range(1 + arguments.rounds)
    ]
    rates = {}
    for (name, *_), measured in zip(entries, zip(*rounds[1:], strict=True), strict=True):  # The first round warms up.
        rates[name] = max(rates.get(name, 0), statistics.median(measured))
    print("| network | crops/s |", *(f"times {peer} |" for peer in peers))
    for name, rate in rates.items():
        print(f"| {name} | {rate:.0f} |", *(f"{rate / rates[peer]:.2f} |" for peer in peers))


def market_figures(folder, settings, features=None):
    """GL is fitted on Market's training labels. The cosine needs none."""
    rankings = rank_methods([read_market(folder, CropReader(settings, features))], ["gl", "cosine"])
    return ", ".join(f"{name} {each.cmc[0]:.1f}/{each.mean_ap:.1f}" for name, each in rankings.items())


def accuracy(arguments):
    for name in arguments.network or ["resnet50"]:
        for precision in arguments.precision or ["int8", "float"]:
            settings = Settings(network=name, precision=precision, device="cpu")
            print(f"{name}, {precision}, rank-1/mAP:", market_figures(arguments.folder, settings), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "accuracy"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--network", action="append")
    parser.add_argument("--precision", action="append", choices=["int8", "float"])
    parser.add_argument("--osnet", type=Path)
    parser.add_argument("--intel", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="for each network in each round")
    arguments = parser.parse_args()
    {"speed": speed, "accuracy": accuracy}[arguments.what](arguments)


if __name__ == "__main__":
    main()

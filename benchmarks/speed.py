"""`reid run` beside what it is measured against, in one run.

python -m benchmarks.speed market DETECTIONS --osnet FILE.onnx   a stream of crops, against embedding them alone
python -m benchmarks.speed dense --osnet FILE.onnx               ten frames a second, against OSNet on every detection
python -m benchmarks.speed start                                 --help, the first link, and memory
"""

import argparse
import base64
import json
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.peers import Peer
from benchmarks.processes import REID, measure
from reid.embedding.network import network_for
from reid.embedding.pictures import decode
from reid.settings import Settings
from reid.simulation.site import Site
from reid.simulation.stream import simulate


def embedding_time(network, jpegs):
    network.embed(map(decode, jpegs[:32]))
    start = time.perf_counter()
    network.embed(map(decode, jpegs))
    return time.perf_counter() - start


def osnet_rate(model, jpegs):
    """In the better of its two precisions."""
    return max(len(jpegs) / embedding_time(Peer("osnet", model, precision), jpegs) for precision in ("f32", "native"))


def market(arguments, folder):
    jpegs = [base64.b64decode(json.loads(line)["crop"]) for line in arguments.detections.open()]
    peer = len(jpegs) / osnet_rate(arguments.osnet, jpegs[:2000])
    print(f"{len(jpegs):,} detections; OSNet x0.25 would embed them in {peer:.1f} s")
    for preset in ("resnet50", "fast"):
        alone = embedding_time(network_for(Settings(network=preset)), jpegs)
        seconds, memory = measure("run", arguments.detections, "--network", preset)
        print(
            f"{preset}: embedding alone {alone:.1f} s; reid run {seconds:.1f} s and {memory:.0f} MB, which is "
            f"{seconds / alone:.2f} times that and {seconds / peer:.2f} times OSNet's"
        )


def dense(arguments, folder):
    network_for(Settings())
    site = Site(seed=11, cameras=8, fps=10, track_s=(5, 30), duration_s=900)
    detections = [detection for detection, _ in simulate(site)]
    rate = osnet_rate(arguments.osnet, [base64.b64decode(each["crop"]) for each in detections[:2000]])
    for part in (detections[: len(detections) // 10], detections):
        (folder / "in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in part))
        chosen = len({(each["camera"], each["track"], each["time"][:19]) for each in part})
        seconds, memory = measure("run", folder / "in.jsonl")
        print(
            f"{len(part):,} detections: {len(part) / seconds:,.0f} a second in {memory:.0f} MB; "
            f"{len(part) / rate / seconds:.1f} times OSNet on each ({rate:.0f} a second), "
            f"{chosen / rate / seconds:.1f} times OSNet on one a second for each track"
        )


def start(_, folder):
    network_for(Settings())
    lines = [json.dumps(detection) + "\n" for detection, _ in simulate(Site(duration_s=60))]
    print(f"reid --help: {min(measure('--help')[0] for _ in range(5)):.2f} s")
    began = time.perf_counter()
    with subprocess.Popen([REID, "run", "-"], stdin=-1, stdout=-1, stderr=subprocess.DEVNULL, text=True) as worker:
        worker.stdin.writelines(lines[:3])
        worker.stdin.flush()
        worker.stdout.readline()
        print(f"first link: {time.perf_counter() - began:.2f} s")
        worker.communicate()
    (folder / "in.jsonl").write_text("".join(lines))
    print(f"a minute of a small site: {measure('run', folder / 'in.jsonl')[1]:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    jobs = {job.__name__: job for job in (market, dense, start)}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("detections", type=Path, nargs="?")
    parser.add_argument("--osnet", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs[arguments.job](arguments, Path(folder))


if __name__ == "__main__":
    main()

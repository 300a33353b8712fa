"""`reid finetune` on Market-1501's training part, scored on its test part.

python -m benchmarks.finetune MARKET WORK labelled|unlabelled [options of reid finetune, such as --minutes 60]

`unlabelled` trains on what a worker finds in the training stream. A network that is already in WORK is only scored.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

from benchmarks.embedding import market_figures
from benchmarks.market_streams import market_stream
from benchmarks.processes import REID
from reid.evaluation.links import score_links
from reid.settings import Settings


def reid(*words):
    """Gives the minutes of processor time that the command took."""
    before = sum(os.times()[2:4])
    subprocess.run([REID, *words], check=True)
    return (sum(os.times()[2:4]) - before) / 60


def stream_idf1(market, part, work, *options):
    stream, detections, links = market_stream(market, part), work / f"{part}.jsonl", work / "links.jsonl"
    detections.write_text("".join(json.dumps(detection) + "\n" for detection, _ in stream))
    links.unlink(missing_ok=True)
    reid("run", detections, "--out", links, *options)
    return score_links(map(json.loads, links.read_text().splitlines()), stream).idf1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("market", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("kind", choices=["labelled", "unlabelled"])
    arguments, options = parser.parse_known_args()
    market, work = arguments.market, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    network, state = work / f"{arguments.kind}.safetensors", work / "state"
    if not network.exists():
        if arguments.kind == "unlabelled" and not state.exists():
            print(f"training stream, default network: IDF1 {stream_idf1(market, 'train', work, '--state', state):.1f}")
        source = [market] if arguments.kind == "labelled" else ["--state", state]
        print(f"processor time: {reid('finetune', *source, '--out', network, *options):.1f} minutes", flush=True)
    print("rank-1/mAP:", market_figures(market, Settings(network=str(network))), flush=True)
    for name in (network, "resnet50"):
        print(f"test stream, {name}: IDF1 {stream_idf1(market, 'test', work, '--network', name):.1f}", flush=True)


if __name__ == "__main__":
    main()

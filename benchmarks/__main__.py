"""Every timing, one after another, each beside its peer. It takes about half an hour, and the machine must be idle.

python -m benchmarks MARKET --osnet FILE.onnx --intel FILE.xml [--only NAME]...
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.market_streams import market_stream


def commands(market, detections, osnet, intel):
    return {
        "embedding": ["embedding", "speed", market / "query", "--osnet", osnet, "--intel", intel],
        "market": ["speed", "market", detections, "--osnet", osnet],
        "dense": ["speed", "dense", "--osnet", osnet],
        "start": ["speed", "start"],
        "kafka": ["kafka_speed", detections],
        "restore": ["kafka_restore"],
        "large": ["scale", "large"],
        "week": ["scale", "week"],
        "commands": ["papers.commands"],
        "feeds": ["feeds"],
        "pages": ["console", "pages"],
        "labels": ["console", "labels"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("market", type=Path)
    parser.add_argument("--osnet", type=Path, required=True)
    parser.add_argument("--intel", type=Path, required=True)
    parser.add_argument("--only", action="append", choices=commands(*[Path()] * 4))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        detections = Path(folder) / "detections.jsonl"
        detections.write_text("".join(json.dumps(each) + "\n" for each, _ in market_stream(arguments.market, "test")))
        known = commands(arguments.market, detections, arguments.osnet, arguments.intel)
        for name in arguments.only or known:
            module, *words = known[name]
            print(f"\n## {name}", flush=True)
            subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *words], check=True)


if __name__ == "__main__":
    main()

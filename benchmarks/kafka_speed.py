"""One stream through `reid run` and through Kafka, with the broker on the same cores.

python -m benchmarks.kafka_speed DETECTIONS [--links DIR] [--only embedded backlog streamed live]
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from reid.times import read_time
from reid_services.kafka.clients import end_offsets, new_consumer
from reid_services.kafka.topics import STATEFUL
from reid_services.settings import ServiceSettings
from tests.broker.deployment import REID, Deployment
from tests.broker.server import Broker, temporary_broker
from tests.broker.traffic import Sender

RUNS = ("embedded", "backlog", "streamed", "live")
DEFAULTS = {name: getattr(ServiceSettings(), name) for name in ("session_timeout", "partitions", "site_partitions")}


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def embedded(detections: Path, out: Path) -> tuple[float, float]:
    """Seconds by the wall clock, and of processor time."""
    started, used = time.monotonic(), children_cpu()
    subprocess.run([REID, "run", detections, "--out", out], check=True, capture_output=True)
    return time.monotonic() - started, children_cpu() - used


def on_kafka(deployment: Deployment, detections: Path, out: Path, *, backlog: bool) -> tuple[float, float]:
    """A backlog is timed from the start of `reid serve`. Otherwise that is ready, and `reid send` is timed too."""
    server = None if backlog else deployment.serve(*STATEFUL).ready()
    started = time.monotonic()
    deployment.command("send", detections).check_returncode()
    if server is None:
        started, server = time.monotonic(), deployment.serve(*STATEFUL)
    deployment.settle(seconds=3600)
    seconds, used = time.monotonic() - started, server.metric("process_cpu_seconds_total")
    time.sleep(deployment.settings.track_gap + 5)  # The last tracks close by the wall clock.
    out.write_bytes(b"".join(record.value + b"\n" for record in deployment.records("links")))
    return seconds, used


def megabytes(broker: Broker, deployment: Deployment) -> dict[str, float]:
    sizes: Counter[str] = Counter()
    for segment in broker.folder.glob(f"data/{deployment.name('')}*/*.log"):
        sizes[segment.parent.name.removeprefix(deployment.name("")).rpartition("-")[0]] += segment.stat().st_size
    return {topic: round(size / 1e6, 1) for topic, size in sizes.most_common()}


def as_crowd(detections: list[dict[str, Any]], seconds: float) -> Iterator[dict[str, Any]]:
    """The recording cut into pieces that many seconds long, all to be played at once by cameras of their own."""
    times = np.array([read_time(each["time"], None) for each in detections])
    pieces, offsets = divmod(times - times.min(), seconds)
    for line in np.argsort(offsets, kind="stable"):
        yield detections[line] | {"camera": f"{detections[line]['camera']}-{pieces[line]:.0f}", "time": time.time()}


def latencies(deployment: Deployment, detections: list[dict[str, Any]], rate: float) -> list[float]:
    """From the sending of the detection that decided each link, to a reader's having the link."""
    deployment.serve(*STATEFUL).ready()
    deployment.send([each | {"site": "warming"} for each in detections[:3]])
    deployment.settle()
    found = []
    with new_consumer(deployment.settings) as consumer:
        consumer.assign(partitions := deployment.partitions("links"))
        end_offsets(consumer, partitions)
        sender = Sender(deployment.settings, as_crowd(detections, len(detections) / rate), rate)
        while sender.is_alive():
            for record in chain.from_iterable(consumer.poll(100).values()):
                if (link := json.loads(record.value))["site"] != "warming":
                    found.append(time.time() - read_time(link["decided_at"], None))
    sender.finish()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detections", type=Path)
    parser.add_argument("--links", type=Path, help="a folder for each run's links")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    parser.add_argument("--rate", type=float, help="detections a second when live; default: half of the backlog's rate")
    arguments = parser.parse_args()
    detections = [json.loads(line) for line in arguments.detections.read_bytes().splitlines()]
    rates: dict[str, float] = {}

    def report(run: str, seconds: float, used: float) -> None:
        rates[run] = len(detections) / seconds
        ratio = f"; {rates[run] / rates['embedded']:.2f} of the embedded rate" if "embedded" in rates else ""
        print(
            f"{run}: {seconds:.1f} s, {rates[run]:.0f} detections a second{ratio}; worker's CPU {used:.1f} s",
            flush=True,
        )

    with tempfile.TemporaryDirectory() as folder:
        links = arguments.links or Path(folder)
        links.mkdir(exist_ok=True)
        subprocess.run([REID, "check", "--no-broker"], check=True, capture_output=True)  # It fills the cache.
        if "embedded" in arguments.only:
            report("embedded", *embedded(arguments.detections, links / "embedded.jsonl"))
        with temporary_broker() as broker:
            for run in (run for run in RUNS[1:] if run in arguments.only):
                with Deployment(broker.bootstrap, arguments.links or folder, **DEFAULTS) as deployment:
                    if run != "live":
                        out = links / f"{run}.jsonl"
                        report(run, *on_kafka(deployment, arguments.detections, out, backlog=run == "backlog"))
                        print(f"  MB written, before any compaction: {megabytes(broker, deployment)}", flush=True)
                        continue
                    rate = arguments.rate or rates["backlog"] / 2
                    waits = 1000 * np.array(latencies(deployment, detections, rate))
                    median, high = np.percentile(waits, [50, 99])
                    print(
                        f"live at {rate:.0f} detections a second: {len(waits):,} links, median {median:.0f} ms, "
                        f"99 % within {high:.0f} ms, {100 * np.mean(waits <= 500):.1f} % within 500 ms"
                    )


if __name__ == "__main__":
    main()

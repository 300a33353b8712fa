"""Time and memory of the feeds and of `reid send`, at one and ten times the input.

python -m benchmarks.feeds [--size 5000] [--bootstrap HOST:PORT]

It needs Java, for a broker, unless one is given, and Mosquitto. Times of commands include their start.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.processes import launch, measure, peak
from reid_services.publisher import Publisher
from tests.broker.deployment import Deployment
from tests.broker.server import temporary_broker
from tests.feeds.frigate_site import LOGIN, FrigateServer, Mosquitto, event
from tests.feeds.scenes import RED, record, walk

PEOPLE = 10  # In view at once.
TRACK_FRAMES = 100
START = ("--start", "2027-01-04T09:00:00Z", "--fps", "10")
BURST = 50  # Of Frigate's events. The feed drops what waits too long.
Row = tuple[str, int, float, float]  # what, how many, seconds, peak MB


def commands(folder: Path, size: int, bootstrap: str) -> Iterator[Row]:
    rows = [
        row
        for track in range(size // TRACK_FRAMES)
        for first in [track // PEOPLE * TRACK_FRAMES + 1]
        for row in walk(
            track, RED, range(first, first + TRACK_FRAMES), left=29 * track, top=track % PEOPLE * 15, step=2
        )
    ]
    video, frames = record(folder / "camera.mp4", rows), record(folder / "frames", rows)
    kafka = "--bootstrap", bootstrap, "--prefix", Deployment(bootstrap, folder).settings.prefix

    def timed(name: str, *arguments: object, out: str = "out") -> Row:
        with (folder / out).open("wb") as output:
            return name, len(rows), *measure(*arguments, stdout=output)

    yield timed("feed, video", "feed", video, *START, out="detections")
    yield timed("feed, frames", "feed", frames, *START)
    yield timed("feed, video to Kafka", "feed", video, *START, *kafka)
    yield timed("send", "send", folder / "detections", *kafka)
    timed("run", "run", folder / "detections", out="links")
    yield timed("annotate", "annotate", folder / "links", video, *START, "--out", folder / "results")
    yield timed("annotate --video", "annotate", folder / "links", video, *START, "--out", folder / "results", "--video")


def frigate(folder: Path, count: int) -> Row:
    """Every event has a new picture to fetch, and the clock starts once the feed is listening."""
    box = (20, 40, 60, 140)
    with ExitStack() as stack:
        server, mosquitto = stack.enter_context(FrigateServer()), Mosquitto(folder)
        stack.callback(mosquitto.stop)
        stack.callback(server.shutdown)
        server.show(100, box, RED)
        source = f"mqtt://{LOGIN['user']}@127.0.0.1:{mosquitto.port}"
        environment = os.environ | {"REID_MQTT_PASSWORD": LOGIN["password"], "REID_TRACK_GAP": "3600"}
        process = launch(folder, "feed", source, "--frigate-url", server.url, stdout=subprocess.PIPE, env=environment)
        stack.callback(process.terminate)
        mosquitto.await_subscriber()
        started = time.perf_counter()
        for first in range(0, count, BURST):
            events = [
                event("new", 100, box, 100, box, id=str(name)) for name in range(first, min(first + BURST, count))
            ]
            mosquitto.publish("frigate/events", *events)
            list(islice(process.stdout, len(events)))
        seconds = time.perf_counter() - started
        process.terminate()
        return "feed, Frigate", count, seconds, peak(folder, process)


def publisher(folder: Path, size: int, bootstrap: str) -> str:
    """Ten people in a 1080p frame at 25 frames a second."""
    frame = np.random.default_rng(0).integers(100, 140, (1080, 1920, 3), np.uint8)
    boxes, waits = np.array([(150.0 * place, 400, 150 * place + 100, 650) for place in range(PEOPLE)]), []
    with Publisher("camera", bootstrap=bootstrap, prefix=Deployment(bootstrap, folder).settings.prefix) as sender:
        for number in range(size // PEOPLE):
            tracks = np.arange(PEOPLE) + PEOPLE * (number // 250)
            started = time.perf_counter()
            sender.publish(frame, boxes + number % 250, tracks, time=1.8e9 + number / 25)
            waits.append(1000 * (time.perf_counter() - started))
    return (
        f"{np.median(waits):.2f} ms a frame, {np.percentile(waits, 99):.1f} ms at the 99th percentile; {sender.counts}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=5000, help="boxes in the smaller input")
    parser.add_argument("--bootstrap")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        bootstrap = arguments.bootstrap or stack.enter_context(temporary_broker()).bootstrap
        results = []
        for size in (arguments.size, 10 * arguments.size):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            results.append([*commands(folder, size, bootstrap), frigate(folder, size // 25)])
            print(f"publisher: {publisher(folder, size, bootstrap)}", flush=True)
    print("| command | boxes | seconds | peak MB | ten times the boxes: seconds | peak MB |\n" + "| --- " * 6 + "|")
    for (name, count, seconds, memory), (_, _, more_seconds, more_memory) in zip(*results, strict=True):
        print(f"| {name} | {count:,} | {seconds:.1f} | {memory:.0f} | {more_seconds:.1f} | {more_memory:.0f} |")


if __name__ == "__main__":
    main()

"""How right the links are: on Market-1501 replayed as a stream, and on simulated sites.

python -m benchmarks.links MARKET [--part test] [--osnet FILE.onnx] [--intel FILE.xml] [--only GROUP]...

Each row is one run of the three stages, scored by reid.evaluation.links. A crop is embedded once and remembered.
"""

import argparse
import hashlib
import json
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.market_streams import market_labels, market_stream
from benchmarks.peers import Peer
from reid.embedding.network import network_for
from reid.embedding.pictures import decode
from reid.evaluation.links import score_links
from reid.events import End, Raw
from reid.messages import Link, Question, Rejected
from reid.model import Model
from reid.settings import Settings
from reid.simulation import faults
from reid.simulation.site import Site
from reid.simulation.stream import START, simulate
from reid.stages.embedder import Embedder
from reid.stages.matcher import Matcher
from reid.stages.trainer import Trainer
from reid.store import Store
from reid.times import write_time

BATCH = 32
YEAR = 365 * 86400
FIGURES = "idf1", "precision", "recall", "calibration_error", "probability_auc", "linked", "links_per_sighting"


class Remembering:
    def __init__(self, network):
        self._network, self._vectors, self.space = network, {}, network.space

    def embed(self, pictures):
        keys = [hashlib.sha1(picture.tobytes()).digest() for picture in pictures]
        new = {key: picture for key, picture in zip(keys, pictures, strict=True) if key not in self._vectors}
        self._vectors.update(zip(new, self._network.embed(list(new.values())), strict=True))
        return np.array([self._vectors[key] for key in keys])


class Listed:
    """Gives each label at its time."""

    def __init__(self, labels):
        self.given, self._waiting = [], labels[::-1]

    def labels(self, now, outputs):
        first = len(self.given)
        while self._waiting and self._waiting[-1]["time"] <= now:
            self.given.append(self._waiting.pop())
        return self.given[first:]


class Answering:
    """Answers the open question of most worth, at even intervals through the first hour."""

    def __init__(self, stream, count):
        self._people = {(each["camera"], each["track"]): person for each, person in stream}
        self._times = [write_time(START + 3690 * (number + 1) / count) for number in range(count)]
        self._open, self.given = [], []

    def labels(self, now, outputs):
        self._open += [output for output in outputs if isinstance(output, Question)]
        first = len(self.given)
        while self._open and self._times and self._times[0] <= now:
            self._open.remove(question := max(self._open, key=lambda each: each.worth))
            a, b = (
                {"sighting": side.sighting, "camera": side.camera, "track": side.track}
                for side in (question.a, question.b)
            )
            same = self._people[a["camera"], a["track"]] == self._people[b["camera"], b["track"]]
            self.given.append({"time": self._times.pop(0), "a": a, "b": b, "same": same})
        return self.given[first:]


def play(stream, network, operator, settings):
    store = Store()
    embedder, trainer = Embedder(settings, store, lambda: network), Trainer(settings, store)
    matcher, links, outputs = Matcher(settings, store), [], []
    for start in range(0, len(stream), BATCH):
        detections = [detection for detection, _ in stream[start : start + BATCH]]
        messages = [("label", label) for label in operator.labels(detections[0]["time"], outputs)]
        messages += [("detection", detection) for detection in detections]
        events = embedder.handle([Raw(kind, msgspec.json.encode(each), "") for kind, each in messages])
        events = [event for event in events if not isinstance(event, Rejected)] + [End()] * (
            start + BATCH >= len(stream)
        )
        outputs = matcher.handle([model for model in trainer.handle(events) if isinstance(model, Model)] + events)
        links += [output for output in outputs if isinstance(output, Link)]
        if start % (16 * BATCH) == 0:
            store.flush()
    return json.loads(msgspec.json.encode(links))


class Table:
    def __init__(self, network):
        self._network = network
        print("| run | " + " | ".join(FIGURES) + " | labels obeyed |\n" + "| --- " * (len(FIGURES) + 2) + "|")

    def row(self, name, *streams, operator=None, without=(), **settings):
        """Means over the streams. `without` replaces parts of the product, by their dotted names."""
        operator = operator or Listed([])
        with ExitStack() as stack:
            for target, replacement in dict(without).items():
                stack.enter_context(patch(target, replacement))
            runs = [play(stream, self._network, operator, Settings(**settings)) for stream in streams]
        scores = list(map(score_links, runs, streams))
        columns = ([getattr(score, each) for score in scores] for each in FIGURES)
        figures = ["–" if None in column else f"{np.mean(column):.1f}" for column in columns]
        print(f"| {name} | {' | '.join(figures)} | {obeyed(operator.given, runs[0])} |", flush=True)


def obeyed(labels, links):
    first = {link["sighting"]: (link["camera"], link["track"]) for link in reversed(links) if link["revision"] == 1}
    by_sighting = {link["sighting"]: link["identity"] for link in links}
    by_track = {track: by_sighting[sighting] for sighting, track in first.items()}

    def identity(side):
        return by_sighting.get(side.get("sighting")) or by_track[side["camera"], side["track"]]

    kept = sum((identity(label["a"]) == identity(label["b"])) == label["same"] for label in labels)
    return f"{kept} of {len(labels)}" if labels else ""


def default(table, market, _):
    stream = market()
    table.row("default", stream)
    for least in (0.8, 0.95):
        table.row(f"`min_probability` {least}", stream, min_probability=least)
    table.row("with the data set's false detections", market(clutter=True))
    table.row("everybody appears once", market(once=True))
    table.row("two cameras, walks four times as long", market(cameras=("c1", "c3"), stretch=4))


def networks(table, market, arguments):
    paths = sorted((arguments.market / f"bounding_box_{arguments.part}").glob("[0-9]*.jpg"))
    for kind in ("intel", "osnet"):
        if model := getattr(arguments, kind):
            vectors = Peer(kind, model).embed(decode(path.read_bytes()) for path in paths)
            table.row(f"{kind} vectors", market(vectors=dict(zip((path.name for path in paths), vectors, strict=True))))


def labels(table, market, _):
    stream = market()
    table.row("200 labels", stream, operator=Listed(market_labels(stream, 200)))
    table.row("200 labels, a tenth wrong", stream, operator=Listed(market_labels(stream, 200, wrong=0.1)))
    for count in (0, 50, 200, 1000):
        given = Listed(market_labels(stream, count) if count else [])
        table.row(f"no self-teaching, {count} labels", stream, operator=given, self_teaching=False)
    table.row("no self-teaching, 100 of our questions", stream, operator=Answering(stream, 100), self_teaching=False)


def trackers(table, market, _):
    stream = market()
    table.row("swapped tracks", faults.swap_tracks(stream))
    table.row("broken tracks", faults.break_tracks(stream))
    table.row("restarts every five minutes, and duplicates", faults.duplicate(faults.restart_trackers(stream)))
    table.row("out of order", faults.disorder(stream))
    table.row(
        "a clock an hour fast, another a year slow",
        faults.shift_clock(faults.shift_clock(stream, "c2", 3600), "c5", -YEAR),
    )


def ablations(table, market, _):
    stream = market()
    for distance in ("kissme", "joint-bayesian", "cosine"):
        table.row(distance, stream, distance=distance)
    parts = {
        "no learned walking times": {"reid.learning.traffic._lean": _first_guess},
        "no crowds": {"reid.linking.gallery.Gallery._know_crowds": _usual_crowds},
        "no second look, merges or splits": {"reid.linking.site.SiteMatcher._look_again": _look_again},
    }
    for name, without in parts.items():
        table.row(name, stream, without=without)


def simulated(table, *_):
    def site(**changes):
        return list(
            simulate(Site(**{"embedding_width": 64, "difficulty": 0.6, "duration_s": 1800, "seed": 7} | changes))
        )

    dense = [site(fps=5, seed=seed) for seed in (7, 8, 9)]
    table.row("three simulated sites, 5 frames a second", *dense)
    table.row("… with no track numbers", *map(faults.drop_track_numbers, dense))
    table.row("… with swapped tracks", *map(faults.swap_tracks, dense))
    table.row("… with broken tracks", *map(faults.break_tracks, dense))
    table.row("… with a false track for every two", *(faults.add_false_detections(each, 0.025) for each in dense))
    table.row("simulated, 1 frame a second", site())
    table.row("… with four posters", site(posters=4))
    table.row("… with a fifth in one uniform", site(staff=0.2))
    table.row("… with dusk, a grey camera and a late one", site(grey_camera_s=900, late_camera_s=600, light_change=0.6))
    table.row("… with overlapping cameras", site(overlap=0.6))
    table.row(
        "… with two cameras four minutes apart", site(cameras=2, walk_s=240, duration_s=7200, arrivals_per_minute=3)
    )
    table.row("… with 200 cameras", site(cameras=200, duration_s=900, arrivals_per_minute=120))


def _first_guess(hits, pairs, expected):
    """The odds keep the shape that they have before anything is known: falling with the gap."""
    return expected + np.zeros_like(hits)


def _usual_crowds(gallery, rows):
    gallery.columns["level"][rows], gallery.columns["spread"][rows] = gallery.cohort.level, gallery.cohort.spread


def _look_again(matcher, id):
    pass


GROUPS = {group.__name__: group for group in (default, networks, labels, trackers, ablations, simulated)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("market", type=Path)
    parser.add_argument("--part", choices=("train", "test"), default="test")
    parser.add_argument("--network", default="resnet50")
    parser.add_argument("--osnet", type=Path)
    parser.add_argument("--intel", type=Path)
    parser.add_argument("--only", choices=GROUPS, action="append")
    arguments = parser.parse_args()
    threadpool_limits(1)
    table = Table(Remembering(network_for(Settings(network=arguments.network))))
    for name in arguments.only or GROUPS:
        GROUPS[name](table, lambda **options: market_stream(arguments.market, arguments.part, **options), arguments)


if __name__ == "__main__":
    main()

"""The trainer and the matcher at a large site, and over a long time.

python -m benchmarks.scale large    1,000 cameras and 100,000 sightings: memory, restoring, a link, a label, the search
python -m benchmarks.scale week     a simulated week, with the wall clock following the stream

The search is compared with FAISS where that is installed (pip install faiss-cpu).
"""

import argparse
import json
import multiprocessing
import sqlite3
import tempfile
import time
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.search import time_search
from reid.events import End, Observation, Raw, Target, Verdict, pack_vector
from reid.messages import Link
from reid.model import Model
from reid.settings import DAY, HOUR, Settings
from reid.simulation.site import Site
from reid.simulation.stream import START, simulate
from reid.stages.embedder import Embedder
from reid.stages.matcher import Matcher
from reid.stages.trainer import Trainer
from reid.store import Store
from reid.times import read_time

WIDTH, GALLERY = 2048, 100_000


def memory(field):
    """In MB: VmRSS now, or VmHWM at the most."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1000


def large_site():
    """One crop for each pass, widened to the default embedding's width."""
    site = Site(
        cameras=1000,
        arrivals_per_minute=640,
        duration_s=2 * HOUR,
        track_s=(0.1, 0.2),
        embedding_width=64,
        difficulty=0.6,
    )
    widen = np.random.default_rng(0).standard_normal((64, WIDTH), np.float32)
    for number, (each, _) in enumerate(simulate(site)):
        id, seen, vector = f"{number:024x}", read_time(each["time"], None), np.float32(each["embedding"]) @ widen
        yield Observation(
            id,
            "default",
            each["camera"],
            each["track"],
            id,
            seen,
            "external-2048",
            "",
            0.0,
            None,
            True,
            pack_vector(vector),
        )


def timed(stage, store, events):
    start = time.perf_counter()
    outputs = stage.handle(events)
    store.flush()
    store.connection.commit()
    return outputs, time.perf_counter() - start


def large(folder):
    """The trainer learns from the first 5,000 sightings. The gallery fills before it has a model, for speed."""
    events, settings = large_site(), Settings()
    first, store = list(islice(events, 5000)), Store()
    trainer = Trainer(settings, store)
    model = [output for output in timed(trainer, store, [*first, End()])[0] if isinstance(output, Model)][-1]
    for before in (0, 2000):
        pairs = [(Target(a.id), Target(b.id)) for a, b in zip(first[:2100], first[2100:], strict=False)]
        labels = [Verdict("default", a, b, True, None, None, "", 0.0) for a, b in pairs]
        timed(trainer, store, [*labels[100:before], End()])
        folding = timed(trainer, store, labels[before : before + 100])[1]
        fitting = timed(trainer, store, [End()])[1]
        print(f"after {before:,} labels: {10 * folding:.2f} ms for a label, {fitting:.1f} s for a model")

    store = Store(sqlite3.connect(folder / "matcher.db"))
    matcher = Matcher(settings, store)
    timed(matcher, store, first)
    for _ in range((GALLERY - 2000 - len(first)) // 1000):
        timed(matcher, store, list(islice(events, 1000)))
    timed(matcher, store, [End(), model, End()])
    store.connection.close()
    worker = multiprocessing.get_context("spawn").Process(target=restored, args=(folder, list(islice(events, 4000))))
    worker.start()
    worker.join()


def restored(folder, events):
    threadpool_limits(1)
    start, store = time.perf_counter(), Store(sqlite3.connect(folder / "matcher.db"))
    matcher = Matcher(Settings(), store)
    print(f"{matcher.status()[0].gallery:,} sightings restored in {time.perf_counter() - start:.1f} s")
    timed(matcher, store, events[:2000])
    seconds = timed(matcher, store, events[2000:])[1]
    print(f"{seconds / 2:.1f} ms for a sighting; {memory('VmHWM'):.0f} MB at the most")
    gallery = matcher._sites.followers["default"].gallery
    for size in (1000, len(gallery)):
        time_search(gallery.lens.scorer, gallery._index.prepared[:1000:5], gallery._index.prepared[:size])


def week(folder):
    """Links are kept for three days here, not thirty, so that the week shows the state's full size."""
    now, settings = START, Settings(keep_links=3 * DAY)
    store = Store(sqlite3.connect(folder / "state.db"), wall=lambda: now)
    embedder, trainer, matcher = Embedder(settings, store, list), Trainer(settings, store), Matcher(settings, store)
    stream = simulate(Site(duration_s=7 * DAY, arrivals_per_minute=0.7, embedding_width=64, difficulty=0.6))
    links, seconds = 0, 0.0
    for hour, (_, known) in enumerate(groupby(stream, lambda known: known[0]["time"][:13]), 1):
        raws = [Raw("detection", json.dumps(each).encode(), "") for each, _ in known]
        now, start = START + hour * HOUR, time.process_time()
        events = embedder.handle(raws)
        links += sum(isinstance(output, Link) for output in matcher.handle(trainer.handle(events) + events))
        store.flush()
        store.expire()
        seconds += time.process_time() - start
        if hour % 24 == 0:
            size = store.connection.execute("SELECT sum(length(key) + length(value)) FROM state").fetchone()[0]
            print(
                f"day {hour // 24}: {memory('VmRSS'):.0f} MB, state {size / 1e6:.1f} MB, "
                f"{1000 * seconds / links:.2f} ms for a link"
            )
            links, seconds = 0, 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("large", "week"))
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as folder:
        {"large": large, "week": week}[parser.parse_args().job](Path(folder))


if __name__ == "__main__":
    main()

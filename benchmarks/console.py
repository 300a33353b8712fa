"""The console's speed.

`python -m benchmarks.console pages` times each page with a million sightings stored.
`python -m benchmarks.console labels` times a label from the API to its effect on the links.
"""

import base64
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import urljoin

import httpx2
import numpy as np
import typer

from reid.embedding.network import network_for
from reid.events import Observation, Target, Verdict, pack_vector
from reid.messages import Link, Mention, Question
from reid.metric.scorer import Scorer
from reid.model import Model
from reid.model.lens import CameraMeans, Lens
from reid.model.travel import GAPS, Travel, camera_code, route_code
from reid.settings import Settings
from reid.simulation.site import Site
from reid.simulation.stream import simulate
from reid.times import write_time
from reid_services.console.view import View
from reid_services.embedded.folder import connect
from tests.broker.deployment import REID, Deployment
from tests.broker.server import temporary_broker
from tests.broker.tools import eventually
from tests.console.processes import printed_link, started

CAMERAS = [f"camera {number}" for number in range(100)]
CROPS, VISITS, DIRECTIONS = 3, 4, 128
SETTINGS = Settings()
app = typer.Typer(add_completion=False)


def name(kind: str, number: int) -> str:
    return random.Random(f"{kind} {number}").randbytes(12).hex()


def a_picture() -> bytes:
    return base64.b64decode(next(simulate(Site()))[0]["crop"])


def a_model(space: str, width: int, now: float) -> Model:
    """Random, and of a real one's size."""
    rng, zero = np.random.default_rng(0), np.zeros(width, np.float32)
    basis = rng.normal(size=(width, DIRECTIONS)).astype(np.float32)
    scorer = Scorer("gl", zero, basis, np.linspace(0.1, 0.9, DIRECTIONS), radius=DIRECTIONS**0.5)
    codes = np.array([camera_code(camera) for camera in CAMERAS])
    routes = np.sort(np.concatenate([route_code(codes, np.roll(codes, step)) for step in range(32)]))
    travel = Travel(np.append(routes, 2**63 - 1), rng.exponential(0.01, (len(routes) + 2, GAPS)).astype(np.float32))
    lens = Lens(1, CameraMeans(zero, dict.fromkeys(CAMERAS, zero)), scorer.to_arrays())
    return Model("default", 1, now, space, lens, None, travel, (0.01, 0.012))


def month(count: int, now: float) -> Iterator[tuple[list[object], float]]:
    """Evenly spread over the time for which links are kept, each with what default retention would still hold."""
    network, picture, rng = network_for(SETTINGS), a_picture(), np.random.default_rng(0)
    looks = rng.normal(size=(997, network.width)).astype(np.float32)
    model = a_model(network.space, network.width, now)
    for first in range(0, count, 1000):
        messages: list[object] = []
        for number in range(first, min(first + 1000, count)):
            seen = now - SETTINGS.keep_links * (1 - number / count)
            id, camera, track, when = name("crop 0", number), CAMERAS[number % 100], str(number), write_time(seen)
            crops = [id, name("crop 1", number), name("crop 2", number)]
            earlier = Mention(name("crop 0", number - 1), CAMERAS[(number - 1) % 100], str(number - 1))
            support = (earlier, 0.9, -40.0, "match") if number % VISITS else (None, None, None, "new")
            identity, box = name("person", number // VISITS)[:16], (10, 10, 90, 250)
            messages.append(
                Link("default", id, camera, track, when, when, identity, *support, 1, 1, when, box, box, crops)
            )
            if seen > now - SETTINGS.keep_sightings:
                for index, crop in enumerate(crops):
                    vector = pack_vector(looks[number // VISITS % 997] + looks[(CROPS * number + index) % 991])
                    where = "default", camera, track, id, seen, network.space, "", 0.0
                    messages.append(Observation(crop, *where, vector=vector, crop=picture))
                if number % 2:
                    messages.append(
                        Question("default", earlier, Mention(id, camera, track), rng.random(), rng.random(), when)
                    )
                if number % 20 == 1:
                    messages.append(
                        Verdict("default", Target(earlier.sighting), Target(id), True, seen, "ann", id, 0.0)
                    )
        model.version = first // 1000 + 1
        yield [*messages, model], now


def fill(state: Path, count: int) -> None:
    state.mkdir(parents=True, exist_ok=True)
    with closing(connect(state, create=True)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("PRAGMA cache_size = -500000")
        view = View(db, SETTINGS)
        db.execute("BEGIN")
        for batch, (messages, at) in enumerate(month(count, time.time())):
            view.take(messages, at)
            if batch % 50 == 49:
                db.execute("COMMIT")
                db.execute("BEGIN")
        db.execute("COMMIT")


def signed_in(link: str) -> httpx2.Client:
    client = httpx2.Client(base_url=urljoin(link, "/"), headers={"X-Requested-With": "-"}, timeout=600, trust_env=False)
    client.get(link)
    return client


def report(what: str, seconds: list[float]) -> None:
    median, slow, worst = 1000 * np.percentile(seconds, [50, 95, 100])
    print(f"{what:26} median {median:7.1f} ms   95th percentile {slow:7.1f} ms   worst {worst:7.1f} ms", flush=True)


@app.command()
def pages(sightings: int = 1_000_000, rounds: int = 100, state: Path | None = None) -> None:
    """A page's time is that of its frame and of each API call that it makes, one after another, over HTTP.

    `--state` keeps the filled folder for another run.
    """
    with tempfile.TemporaryDirectory() as scratch:
        state = (state or Path(scratch)).resolve()
        if not (state / "state.db").exists():
            fill(state, sightings)
        with closing(connect(state)) as db:
            stored, first, last = db.execute("SELECT count(*), min(start), max(start) FROM view_sightings").fetchone()
            (crops,) = db.execute("SELECT count(*) FROM view_crops").fetchone()
        print(f"{stored:,} sightings, {crops:,} crops, {(state / 'state.db').stat().st_size / 1e9:.1f} GB", flush=True)
        with started(Path(scratch), "console", "--state", state) as link, closing(signed_in(link)) as client:
            time_pages(client, stored, crops // CROPS, (first, last), rounds)


def time_pages(client: httpx2.Client, stored: int, recent: int, span: tuple[float, float], rounds: int) -> None:
    rng, picture = random.Random(0), a_picture()

    def get(path: str, **query: object) -> httpx2.Response:
        return client.get(path, params=query).raise_for_status()

    def sighting(among: int) -> str:
        return name("crop 0", stored - 1 - rng.randrange(among))

    def review() -> None:
        question = client.post("/api/review/next?count=4").json()["questions"][0]
        client.post("/api/review/skip", json={side: question[side]["sighting"] for side in "ab"}).raise_for_status()

    def by_time() -> None:
        since = rng.uniform(*span)
        get("/api/search", since=since, until=since + 3600, camera=rng.choice(["", rng.choice(CAMERAS)]))

    def by_photo() -> None:
        client.post("/api/search/photo", content=picture).raise_for_status()

    visits = {
        "review": ("/review", review),
        "live": ("/live", lambda: (get("/api/cameras"), get("/api/links", limit=36))),
        "identity": (
            "/identity",
            lambda: get(f"/api/identities/{get(f'/api/sightings/{sighting(stored)}').json()['identity']}"),
        ),
        "search by camera and time": ("/search", lambda: (get("/api/cameras"), by_time())),
        "search from a sighting": (
            "/search",
            lambda: (get("/api/cameras"), get(f"/api/search/like/{sighting(recent)}")),
        ),
        "search from a photo": ("/search", lambda: (get("/api/cameras"), by_photo())),
        "model": ("/model", lambda: get("/api/model")),
        "audit": ("/audit", lambda: get("/api/audit")),
        "one crop": (None, lambda: get(f"/api/crops/{sighting(recent)}")),
    }
    for what, (frame, calls) in visits.items():
        seconds = []
        for _ in range(rounds):
            began = time.perf_counter()
            if frame:
                get(frame)
                get("/api/status")
            calls()
            seconds.append(time.perf_counter() - began)
        report(what, seconds)


@app.command()
def labels(count: int = 20, minutes: int = 30, kafka: bool = True) -> None:
    """Labels come 0.5 to 5 s apart, so some of them meet a fit. Each parts a linked pair."""
    site = Site(cameras=6, duration_s=60 * minutes, embedding_width=2048, track_s=(1, 3))
    detections = [detection for detection, _ in simulate(site)]
    with tempfile.TemporaryDirectory() as scratch:
        folder, lines = Path(scratch), "".join(f"{json.dumps(each)}\n" for each in detections)
        subprocess.run(
            [REID, "run", "-", "--state", "state", "--out", "links"], cwd=folder, input=lines, text=True, check=True
        )
        with started(folder, "console", "--state", "state") as link:
            time_labels("console alone", link, count)
        with started(folder, "run", "-", "--state", "state", "--console", until="", stdin=subprocess.PIPE) as link:
            time_labels("beside an embedded worker", link, count)
        if kafka:
            with temporary_broker() as broker, Deployment(broker.bootstrap, folder) as deployment:
                deployment.send(detections)
                server = deployment.serve().ready()
                deployment.settle(seconds=600)
                time_labels("on Kafka", printed_link(server), count)


def time_labels(what: str, link: str, count: int) -> None:
    rng, seconds = random.Random(what), []
    with closing(signed_in(link)) as client:
        eventually(lambda: not client.get("/api/status").json()["problem"], "the console")
        links = client.get("/api/links?limit=500").json()["links"]
        pairs = {
            each["identity"]: (each["sighting"], each["previous"]["sighting"]) for each in links if each["previous"]
        }
        for a, b in rng.sample(sorted(pairs.values()), len(pairs)):
            if len(seconds) < count and client.get(f"/api/pairs/{a}/{b}").json()["linked"]:
                time.sleep(rng.uniform(0.5, 5))
                began = time.perf_counter()
                label = {"a": {"sighting": a}, "b": {"sighting": b}, "same": False}
                client.post("/api/labels", json=label).raise_for_status()
                while client.get(f"/api/pairs/{a}/{b}").json()["linked"]:
                    time.sleep(0.05)
                seconds.append(time.perf_counter() - began)
    report(what, seconds)


if __name__ == "__main__":
    app()

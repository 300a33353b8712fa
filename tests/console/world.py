"""A small simulated site, and consoles over it."""

import json
import shutil
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fastapi.testclient import TestClient
from threadpoolctl import threadpool_limits

from reid.events import Raw
from reid.simulation.site import Site
from reid.simulation.stream import simulate
from reid_services.console.app import make_app
from reid_services.console.core import Console
from reid_services.console.embedded import Attendant
from reid_services.embedded.folder import own
from reid_services.embedded.outbox import Outbox
from reid_services.embedded.worker import Worker
from reid_services.settings import ServiceSettings

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"
CAMERAS = {"c1": MARKUP, "c2": FORMULA, "c3": 'Café "Süd", 2'}
# So many wear one uniform that there is plenty to ask about.
SITE = Site(cameras=3, duration_s=200, arrivals_per_minute=8, track_s=(1, 2.5), walk_s=10, staff=0.5)


@cache
def stream():
    return [(detection | {"camera": CAMERAS[detection["camera"]]}, person) for detection, person in simulate(SITE)]


@cache
def _played(root):
    state = root / "played"
    with own(state, create=True) as db, threadpool_limits(1):
        worker = Worker(ServiceSettings(), db, Outbox(db, None))
        worker.step([Raw("detection", json.dumps(each).encode(), "") for each, _ in stream()], end=True)
        db.execute("DELETE FROM outbox")
    return state


def played_state(tmp_path_factory):
    """A copy of a state folder that has taken the site in."""
    return Path(shutil.copytree(_played(tmp_path_factory.getbasetemp()), tmp_path_factory.mktemp("site") / "state"))


@dataclass
class Served:
    console: Console
    attendant: Attendant
    app: object

    def client(self, role=None, name=None, address="127.0.0.1"):
        """With a role, it has a token."""
        headers = {"Authorization": f"Bearer {self.console.desk.grant('token', name or role, role)}"} if role else {}
        return TestClient(self.app, "http://localhost", headers=headers, client=(address, 1), follow_redirects=False)

    def browser(self, role, name=None):
        client = self.client()
        code = self.console.desk.grant("link", name or role, role)
        assert client.get("/sign-in", params={"code": code}).status_code == 303
        return client


@contextmanager
def serve(state, **settings):
    settings = ServiceSettings(**settings)
    with closing(Attendant(settings, state)) as attendant:
        console = Console(settings, state, attendant)
        with closing(console.desk):
            yield Served(console, attendant, make_app(console))


def identities(client):
    """Each identity's sightings in order of time, the largest first."""
    groups = {}
    for link in sorted(client.get("/api/links?limit=500").json()["links"], key=lambda link: link["start"]):
        groups.setdefault(link["identity"], []).append(link)
    return sorted(groups.values(), key=len, reverse=True)


def label(a, b, same):
    return {"a": {"sighting": a["sighting"]}, "b": {"sighting": b["sighting"]}, "same": same}


def bytes_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())

"""The embedded worker, driven from a test, and what must hold of any links."""

import json
from collections import defaultdict
from functools import cache
from itertools import combinations

import msgspec

from reid.evaluation.links import score_links
from reid.events import Raw
from reid.messages import Link, Rejected
from reid.model import Model
from reid.settings import Settings
from reid.simulation.site import Site
from reid.simulation.stream import simulate
from reid_services.embedded.folder import connect
from reid_services.embedded.outbox import Outbox
from reid_services.embedded.worker import Worker

# In IDF1. On a short stream, the least change in what was learned when moves the score by half of this.
CHANCE = 9


@cache
def simulated(**site):
    """A stream that sends vectors. It is shared, so leave it as it is."""
    return list(simulate(Site(**{"embedding_width": 64, "difficulty": 0.6} | site)))


def detections(stream):
    return [detection for detection, _ in stream]


def write_lines(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


class Pipeline:
    def __init__(self, **settings):
        self.settings = Settings(**settings)
        self.connection = connect(None)
        self.outputs = []
        self.restart()

    def restart(self):
        self.worker = Worker(self.settings, self.connection, Outbox(self.connection, None))

    def send(self, messages, kind="detection", batch=500, arrival=0.0):
        """Gives what came of them."""
        lines = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in messages]
        raws = [Raw(kind, line, f"line {number}", arrival) for number, line in enumerate(lines, 1)]
        first = len(self.outputs)
        for start in range(0, max(len(raws), 1), batch):
            self.outputs += self.worker.step(raws[start : start + batch], arrival)
        return self.outputs[first:]

    def play(self, stream, **options):
        self.send(detections(stream), **options)
        return self.end()

    def end(self):
        self.outputs += self.worker.step([], end=True)
        return self

    def label(self, a, b, same, **fields):
        return self.send([{"a": {"sighting": a}, "b": {"sighting": b}, "same": same, **fields}], "label")

    def command(self, action, **fields):
        return self.send([{"action": action, **fields}], "command")

    def of(self, kind):
        return [output for output in self.outputs if isinstance(output, kind)]

    @property
    def links(self):
        return msgspec.to_builtins(self.of(Link))

    @property
    def models(self):
        return self.of(Model)

    @property
    def rejected(self):
        return self.of(Rejected)

    def standing(self):
        return {link.sighting: link for link in self.of(Link)}

    def identities(self):
        groups = defaultdict(list)
        for link in sorted(self.standing().values(), key=lambda link: link.first_seen):
            groups[link.identity].append(link.sighting)
        return dict(groups)

    def score(self, stream):
        return score_links(self.links, stream)

    def stored(self):
        """Every key and value in the store, as one string of bytes."""
        return b"".join(key.encode() + value for key, value in self.connection.execute("SELECT key, value FROM state"))


def check_contract(pipeline):
    revisions = defaultdict(list)
    for link in pipeline.of(Link):
        revisions[link.sighting].append(link.revision)
        assert (link.previous is None) == (link.probability is None)
        assert link.probability is None or pipeline.settings.min_probability <= link.probability <= 1
    assert all(each == list(range(1, len(each) + 1)) for each in revisions.values())
    decided = [link.decided_at for link in pipeline.of(Link)]
    assert decided == sorted(decided)

    standing = pipeline.standing()
    for identity, ids in pipeline.identities().items():
        links = [standing[id] for id in ids]
        if identity is None:
            continue
        assert sum(link.previous is None for link in links) == 1
        assert all(standing[link.previous.sighting].identity == identity for link in links if link.previous)
        if not any(link.probability == 1 for link in links):  # An operator may overrule this.
            for a, b in combinations(links, 2):
                assert a.camera != b.camera or a.last_seen < b.first_seen or b.last_seen < a.first_seen

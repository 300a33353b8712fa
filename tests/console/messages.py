"""The stages' messages, made by hand."""

import numpy as np

from reid.events import Observation, Order, Target, Verdict, pack_vector
from reid.messages import Command, Link, Mention, Question
from reid.times import write_time

T = 1_800_000_000.0


def crop(id, root=None, time=T, camera="lobby", vector=(1.0, 0.0), site="default"):
    packed, jpeg = pack_vector(np.array(vector)), f"picture of {id}".encode()
    return Observation(id, site, camera, root or id, root or id, time, "space", "", 0.0, vector=packed, crop=jpeg)


def link(id, identity, crops=None, time=T, camera="lobby", lag=0.0, revision=1, track=None, seconds=0):
    reason = "new" if identity else "forgotten"
    seen, crops = (write_time(time), write_time(time + seconds)), (crops or [id]) if identity else []
    decided = write_time(time + seconds + lag)
    names = "default", id, camera, track or id
    return Link(*names, *seen, identity, None, None, None, reason, revision, 0, decided, None, None, crops)


def question(a, b, probability=0.4, worth=1.0):
    return Question("default", Mention(a, "lobby", a), Mention(b, "lobby", b), probability, worth, write_time(T))


def verdict(a, b, same, time=None, origin=None):
    a, b = (Target(side) if isinstance(side, str) else side for side in (a, b))
    return Verdict("default", a, b, same, time, "ann", origin or f"{a} {b} {same} {time}", 0.0)


def order(action, *sightings, site="default"):
    return Order(site, Command(action, site, sightings=list(sightings)), "", 0.0)

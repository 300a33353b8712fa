"""What passes between stages. Times are Unix seconds."""

from typing import Literal

import numpy as np
from msgspec import Struct

from reid.arrays import Floats
from reid.messages import Box, Command


class Raw(Struct, gc=False):
    """A user's message as it came, for the embedder."""

    kind: Literal["detection", "label", "command"]
    data: bytes
    origin: str
    arrival: float = 0.0  # By the wall clock. Files leave it at zero: their order is all there is.
    sent: float = 0.0  # The timestamp of a Kafka record that a camera wrote itself.


class Observation(Struct, tag=True, omit_defaults=True, gc=False):
    """A checked detection. Only a track's chosen few carry a vector, and a crop if they came with one."""

    id: str
    site: str
    camera: str
    track: str | None
    sighting: str  # The id of the track's first detection.
    time: float  # By the camera's clock.
    space: str
    origin: str
    arrival: float
    box: Box | None = None
    end: bool = False
    vector: bytes | None = None
    crop: bytes | None = None
    follows: str | None = None  # On a track's first detection: the sighting whose path through the frame it takes up.


class Target(Struct, omit_defaults=True):
    """A checked side of a label. A crop from outside the stream has a vector, and its digest as `sighting`."""

    sighting: str | None = None
    camera: str | None = None
    track: str | None = None
    time: float | None = None
    space: str | None = None
    vector: bytes | None = None


class Verdict(Struct, tag=True):
    """A checked label."""

    site: str
    a: Target
    b: Target
    same: bool | None
    time: float | None
    operator: str | None
    origin: str
    arrival: float


class Order(Struct, tag=True):
    """A checked command."""

    site: str
    command: Command
    origin: str
    arrival: float


class Tick(Struct, tag=True):
    """Everything that arrived up to this moment has been handed over. Live drivers send a few each second."""

    arrival: float


class End(Struct, tag=True):
    """The input is over, and so is every open track."""


SiteEvent = Observation | Verdict | Order
Event = SiteEvent | Tick | End


def pack_vector(vector: Floats) -> bytes:
    """Unit length, so that half precision is plenty whatever scale the sender's network has."""
    scaled = vector / np.abs(vector).max()
    return np.asarray(scaled / np.linalg.norm(scaled), "<f2").tobytes()


def unpack_vector(data: bytes) -> Floats:
    return np.frombuffer(data, "<f2").astype(np.float32)

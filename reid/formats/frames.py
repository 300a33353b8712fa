"""What the senders' formats have in common: a frame, with the objects that were found in it."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from msgspec import Struct

from reid.messages import Box


class Figure(Struct, gc=False):
    """One object, not yet checked."""

    classes: Collection[str]  # Whatever may be the name of its class. Empty if the sender names none.
    track: str | int | None
    box: Box | None
    score: float | None
    embedding: list[float] | None


class Frame(Struct):
    """The objects are read one by one, so that a bad one costs only itself."""

    camera: str
    time: str | float | None  # None if the sender gave only `elapsed`.
    objects: Sequence[Any]
    read_object: Callable[[Any], Figure]
    site: str | None = None
    elapsed: float = 0.0  # Seconds since the sender's stream began.

"""The JSON messages that users send and receive (docs/messages.md)."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from reid.errors import UnusableError

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_EMBEDDING_WIDTH = 4096

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Box = tuple[float, float, float, float]  # left, top, right, bottom
Embedding = Annotated[list[float], Meta(min_length=2, max_length=MAX_EMBEDDING_WIDTH)]
Reason = Literal["new", "match", "merge", "split", "operator", "forgotten"]
DEFAULT_SITE = "default"


class Detection(Struct):
    camera: Name
    time: str | float
    site: Name | None = None
    track: Name | int | float | None = None
    crop: str | None = None
    embedding: Embedding | None = None
    box: Box | None = None
    score: float | None = None
    end: bool | None = None


class Side(Struct, omit_defaults=True):
    """One side of a label: a sighting, a track at a time, or a crop from outside the stream."""

    sighting: Name | None = None
    camera: Name | None = None
    track: Name | int | float | None = None
    time: str | float | None = None
    crop: str | None = None
    embedding: Embedding | None = None


class Label(Struct, omit_defaults=True):
    a: Side
    b: Side
    same: bool | None
    time: str | float | None = None
    site: Name | None = None
    operator: Name | None = None


class Command(Struct, omit_defaults=True):
    """An order to a site.

    `forget` names an identity; the matcher answers with `erase`, which names its sightings for the other stages.
    `pin` holds the site to a model (by default the one in use) until `unpin`. `reset` drops what the site has learned.
    """

    action: Literal["forget", "erase", "pin", "unpin", "reset"]
    site: Name = DEFAULT_SITE
    identity: Name | None = None
    sightings: list[Name] = []
    model: int | None = None


class Mention(Struct, frozen=True):
    sighting: str
    camera: str
    track: str | None


class Link(Struct):
    site: str
    sighting: str
    camera: str
    track: str | None
    first_seen: str
    last_seen: str
    identity: str | None
    previous: Mention | None
    probability: float | None
    distance: float | None
    reason: Reason
    revision: int
    model: int
    decided_at: str
    first_box: Box | None
    box: Box | None
    crops: list[str]  # Ids of the detections that were embedded for this sighting.


class Question(Struct):
    """A pair worth an operator's time."""

    site: str
    a: Mention
    b: Mention
    probability: float
    worth: float  # Higher first.
    asked_at: str


class Rejected(Struct):
    origin: str  # A file and line, or a topic, partition and offset.
    reason: str
    detail: str


Message = TypeVar("Message")


def check_size(data: bytes) -> None:
    if len(data) > MAX_MESSAGE_BYTES:
        raise UnusableError("size", f"the message is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB")


def parse(data: bytes, kind: type[Message]) -> Message:
    """Read one message. The error never quotes it, since it may hold a picture of a person."""
    check_size(data)
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as error:
        raise UnusableError("field", str(error)[:200]) from None
    except RecursionError:
        raise UnusableError("json", "the JSON is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        hint = "; NaN and Infinity are not numbers in JSON" if b"NaN" in data or b"Infinity" in data else ""
        raise UnusableError("json", f"not one UTF-8 JSON object ({error}){hint}") from None

"""NVIDIA DeepStream's three payloads: full JSON (one object), minimal JSON and protobuf (one frame each)."""

import re
from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from msgspec import Raw, Struct, field

from reid.errors import UnusableError
from reid.formats.deepstream_schema import FrameMessage
from reid.formats.frames import Figure, Frame
from reid.formats.framing import is_binary
from reid.messages import Box, check_size, parse

UNTRACKED = {str(2**64 - 1), ""}
NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


class _Sensor(Struct):
    id: str | int


class _Payload(Struct, rename={"time": "@timestamp", "sensor_id": "sensorId"}):
    time: str | float
    sensor: _Sensor | str | None = None
    object: Raw = Raw()
    sensor_id: str | int | None = None
    objects: list[Raw] | None = None


class _Corners(Struct):
    topleftx: float
    toplefty: float
    bottomrightx: float
    bottomrighty: float


class _Embedding(Struct):
    embedding_vector: list[float]


class _Attributes(Struct):
    confidence: float | None = None


class _Object(Struct):
    id: str | int = ""
    bbox: _Corners | None = None
    embedding: _Embedding | None = None
    signature: list[float] | None = None  # Where an application puts a vector of its own.
    person: _Attributes = field(default_factory=_Attributes)


def read_frame(data: bytes) -> Frame:
    if is_binary(data):
        return _read_protobuf(data)
    payload = parse(data, _Payload)
    sensor = payload.sensor.id if isinstance(payload.sensor, _Sensor) else payload.sensor
    camera = sensor if payload.sensor_id is None else payload.sensor_id
    if camera is None:
        raise UnusableError(
            "field", "missing field: a DeepStream message names its camera in `sensor.id` or `sensorId`"
        )
    if payload.object:
        return Frame(str(camera), payload.time, [payload.object], _read_full_object)
    if payload.objects is None:
        raise UnusableError("field", "missing field: a DeepStream message has `object` or `objects`")
    return Frame(str(camera), payload.time, payload.objects, _read_minimal_object)


def _read_full_object(data: Raw) -> Figure:
    """The class is one of the keys."""
    found, keys = parse(bytes(data), _Object), parse(bytes(data), dict[str, Raw])
    box = msgspec.structs.astuple(found.bbox) if found.bbox else None
    embedding = found.embedding.embedding_vector if found.embedding else found.signature
    return _figure(list(keys), found.id, box, found.person.confidence, embedding)


def _read_minimal_object(data: Raw) -> Figure:
    """`id|left|top|right|bottom|class`, and then optional parts, each after `|#|`."""
    head, *parts = parse(bytes(data), str).split("|#|")
    try:
        track, left, top, right, bottom, kind, *rest = head.split("|")
        box = float(left), float(top), float(right), float(bottom)
    except ValueError:
        raise UnusableError("field", "an entry of `objects` must begin id|left|top|right|bottom|class") from None
    score = embedding = None
    last = rest[-1] if rest else ""
    for part in parts:
        marker, _, values = part.partition("|")
        if marker == "embedding":
            embedding = _read_numbers(values.partition("|")[0])
        elif marker != "SV3DT":  # The confidence ends the attributes or, if there is one, the pose.
            last = part.rpartition("|")[2]
    if NUMBER.fullmatch(last):
        score = float(last)
    return _figure([kind], track, box, score, embedding)


def _read_numbers(text: str) -> list[float]:
    try:
        return msgspec.json.decode(f"[{text}]", type=list[float])
    except msgspec.DecodeError:
        raise UnusableError("embedding", "the embedding is not finite numbers with commas between them") from None


def _read_protobuf(data: bytes) -> Frame:
    check_size(data)
    try:
        frame = FrameMessage.FromString(data)
    except DecodeError:
        raise UnusableError("field", "neither UTF-8 JSON nor a whole nv.Frame in protobuf") from None
    if not (frame.sensorId and frame.HasField("timestamp")):
        raise UnusableError("field", "missing field: an nv.Frame in protobuf needs `sensorId` and `timestamp`")
    return Frame(frame.sensorId, frame.timestamp.seconds + frame.timestamp.nanos / 1e9, frame.objects, _read_message)


def _read_message(found: Any) -> Figure:
    box = found.bbox.leftX, found.bbox.topY, found.bbox.rightX, found.bbox.bottomY
    return _figure([found.type], found.id, box, found.confidence, found.embedding.vector[:])


def _figure(
    classes: list[str], track: str | int, box: Box | None, score: float | None, embedding: list[float] | None
) -> Figure:
    """DeepStream leaves zeros where it has no value, and gives a score of -0.1 to what only its tracker sees."""
    return Figure(
        classes,
        None if str(track) in UNTRACKED else track,
        box if box and any(box) else None,
        score if score and score > 0 else None,
        embedding,
    )

"""Intel DL Streamer's messages, as `gvametaconvert` writes them: one frame each."""

import hashlib
import re
from functools import partial

from msgspec import Raw, Struct, field

from reid.errors import UnusableError
from reid.formats.frames import Figure, Frame
from reid.messages import parse
from reid.times import read_time

NANOSECOND = 1e-9
# No stream has run for twenty years, so a larger `timestamp` counts from 1970.
UNIX_FROM_S = 6e8
# In local time, `system_timestamp` has a colon before its offset: 09:00:14.040:+0100.
STRAY_COLON = re.compile(r":(?=[-+]\d{4}$)")
# A camera's address often holds its password, and a camera's name goes into links, logs and metrics.
LOGIN = re.compile(r"(?<=://)[^/]*@")
SECRET = re.compile(r"((?:pass|pwd|token|secret|key|auth|sig)\w{0,20}=)([^&]*)", re.IGNORECASE)
MAX_SOURCE = 2000


class _Tags(Struct):
    camera: str | int | None = None
    camera_id: str | int | None = None
    site: str | None = None
    start: str | float | None = None


class _Rtp(Struct):
    sender_ntp_unix_timestamp_ns: float | None = None


class _Resolution(Struct):
    width: float = 0
    height: float = 0


class _Message(Struct):
    objects: list[Raw] = []
    timestamp: float | None = None
    system_timestamp: str | None = None
    source: str | None = None
    rtp: _Rtp = field(default_factory=_Rtp)
    tags: _Tags = field(default_factory=_Tags)
    resolution: _Resolution = field(default_factory=_Resolution)


class _Detection(Struct):
    label: str = ""
    confidence: float | None = None


class _Tensor(Struct):
    data: list[float] = []
    dims: list[int] = []
    name: str = ""
    label: str = ""
    format: str = ""
    type: str = ""

    def could_be_embedding(self) -> bool:
        """Detectors, classifiers, poses and masks leave tensors too."""
        other = self.label or self.name == "detection" or re.search("keypoint|segment", self.format + self.type)
        return not other and sum(size > 1 for size in self.dims) <= 1


class _Object(Struct):
    x: float
    y: float
    w: float
    h: float
    id: int | str | None = None
    roi_type: str = ""
    detection: _Detection | None = None
    tensors: list[_Tensor] = []


def read_frame(data: bytes) -> Frame:
    message = parse(data, _Message)
    read_object = partial(_read_object, message.resolution)
    time, elapsed = _time(message), (message.timestamp or 0) * NANOSECOND
    return Frame(_camera(message), time, message.objects, read_object, message.tags.site, elapsed)


def _camera(message: _Message) -> str:
    for name in (message.tags.camera, message.tags.camera_id):
        if name is not None:
            return str(name)
    if not message.source:
        raise UnusableError("field", """the message names no camera: give gvametaconvert tags='{"camera": "NAME"}'""")
    return SECRET.sub(_masked, LOGIN.sub("", message.source[:MAX_SOURCE]))


def _masked(secret: re.Match[str]) -> str:
    """A stream's key may be all that tells two cameras apart, so a little of its hash stays."""
    return f"{secret[1]}~{hashlib.sha256(secret[2].encode()).hexdigest()[:4]}"


def _time(message: _Message) -> str | float | None:
    if message.tags.start is not None and message.timestamp is not None:
        return read_time(message.tags.start, None) + message.timestamp * NANOSECOND
    if message.system_timestamp:
        return STRAY_COLON.sub("", message.system_timestamp)
    if taken := message.rtp.sender_ntp_unix_timestamp_ns:
        return taken * NANOSECOND
    if message.timestamp is None:
        raise UnusableError("time", "missing field: the message has neither `timestamp` nor `system_timestamp`")
    return message.timestamp * NANOSECOND if message.timestamp * NANOSECOND >= UNIX_FROM_S else None


def _read_object(resolution: _Resolution, data: Raw) -> Figure:
    found = parse(bytes(data), _Object)
    detection = found.detection or _Detection()
    name = found.roi_type or detection.label
    if found.detection is None and found.id is None and (found.w, found.h) == (resolution.width, resolution.height):
        name = name or "frame"  # A classification of the whole picture is listed among the objects.
    tensors = [tensor for tensor in found.tensors if tensor.could_be_embedding()]
    best = max(tensors, key=lambda tensor: (tensor.format == "cosine_distance", len(tensor.data)), default=_Tensor())
    box = found.x, found.y, found.x + found.w, found.y + found.h
    return Figure([name] if name else [], found.id, box, detection.confidence, best.data)

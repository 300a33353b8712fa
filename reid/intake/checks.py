"""Everything that can be known of a detection without decoding its picture."""

import binascii
import hashlib
import unicodedata
from datetime import tzinfo
from functools import lru_cache

import numpy as np
from msgspec import Struct, msgpack

from reid.arrays import Floats
from reid.embedding.pictures import measure
from reid.errors import UnusableError
from reid.messages import DEFAULT_SITE, Box, Detection, Side, parse
from reid.settings import CameraRules
from reid.times import read_time

ID_BYTES = 12
UNTRACKED = "-1"  # What most trackers call a detection that they could not follow.
FORMAT_MARKS = ((b'"@timestamp"', "deepstream"), (b"\n\x034.0\x12", "deepstream"), (b'"resolution"', "dlstreamer"))


class Look(Struct, gc=False):
    """How a person looks: a picture, or the sender's own embedding."""

    crop: bytes = b""
    size: tuple[int, int] | None = None
    embedding: Floats | None = None

    def content(self) -> bytes:
        return self.crop if self.embedding is None else self.embedding.tobytes()


class Checked(Struct, gc=False):
    digest: bytes
    site: str
    camera: str
    track: str | None
    time: float
    box: Box | None
    score: float | None
    end: bool
    look: Look


def check_detection(data: bytes, zone: tzinfo | None) -> Checked:
    try:
        detection = parse(data, Detection)
    except UnusableError as error:
        hints = (f"; is this a message for --format {format}?" for mark, format in FORMAT_MARKS if mark in data)
        raise UnusableError(error.reason, f"{error}{next(hints, '')}") from None
    return check_fields(detection, zone)


def check_fields(detection: Detection, zone: tzinfo | None) -> Checked:
    box = detection.box
    if box and (box[2] <= box[0] or box[3] <= box[1]):
        raise UnusableError("box", f"the box {list(box)} has no size; the order is left, top, right, bottom")
    look = check_look(detection)
    fields = (
        plain_name(detection.site or DEFAULT_SITE),
        plain_name(detection.camera),
        track_name(detection.track),
        read_time(detection.time, zone),
        box,
        detection.score,
        bool(detection.end),
    )
    return Checked(digest(msgpack.encode(fields) + look.content()), *fields, look)


def check_look(message: Detection | Side) -> Look:
    if message.embedding is not None:
        embedding = np.array(message.embedding)
        if not embedding.any():
            raise UnusableError("embedding", "the embedding is all zeros")
        return Look(embedding=embedding)
    if message.crop is None:
        raise UnusableError("field", "missing field: give `crop` or `embedding`")
    try:
        crop = binascii.a2b_base64(message.crop.rpartition(",")[2])  # A data: URL has its base64 after a comma.
    except ValueError:
        raise UnusableError("picture", "the picture in `crop` is not base64") from None
    return Look(crop, measure(crop))


@lru_cache(4096)
def plain_name(name: str) -> str:
    """Names that look the same are the same, however their accents and spaces were typed."""
    return unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ").strip() or name


@lru_cache(4096)
def track_name(track: str | float | None) -> str | None:
    if isinstance(track, float):  # As data frames and tensors hold whole numbers.
        if not track.is_integer():
            raise UnusableError("field", f"`track` is {track}; it must be text or a whole number")
        track = int(track)
    return None if track is None or str(track) == UNTRACKED else plain_name(str(track))


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:ID_BYTES]


def is_wanted(detection: Checked, rules: CameraRules) -> bool:
    if rules.min_score is not None and detection.score is not None and detection.score < rules.min_score:
        return False
    size: tuple[float, float] | None = detection.look.size
    if detection.box:
        left, top, right, bottom = detection.box
        x, y = (left + right) / 2, (top + bottom) / 2
        if any(zone[0] <= x <= zone[2] and zone[1] <= y <= zone[3] for zone in rules.ignore):
            return False
        size = right - left, bottom - top
    return size is None or (size[0] >= rules.min_width and size[1] >= rules.min_height)

"""From a frame and a box to a detection's message."""

import base64
import math
from collections.abc import Sequence

import cv2
import msgspec
import numpy as np
import simplejpeg

from reid.arrays import Picture
from reid.embedding.pictures import MIN_SIDE
from reid.errors import ReidError
from reid.messages import Detection, Name

MAX_SIDE = 384  # No re-identification network takes more.
JPEG_QUALITY = 90

Pixels = tuple[int, int, int, int]  # left, top, right, bottom


def clip(box: Sequence[float], frame: Picture) -> Pixels | None:
    """The part of the box that is in the frame, unless that is too small to be a picture."""
    if not math.isfinite(sum(box)):
        return None
    height, width = frame.shape[:2]
    left, top = max(round(box[0]), 0), max(round(box[1]), 0)
    right, bottom = min(round(box[2]), width), min(round(box[3]), height)
    return (left, top, right, bottom) if min(right - left, bottom - top) >= MIN_SIDE else None


def cut(frame: Picture, box: Pixels) -> Picture:
    left, top, right, bottom = box
    crop = frame[top:bottom, left:right]
    scale = MAX_SIDE / max(crop.shape[:2])
    if scale >= 1:
        return crop
    size = [max(round(side * scale), MIN_SIDE) for side in (right - left, bottom - top)]
    return np.asarray(cv2.resize(np.ascontiguousarray(crop), size, interpolation=cv2.INTER_AREA), np.uint8)


def as_base64(crop: Picture, channels: str = "BGR") -> str:
    if crop.ndim == 2 or crop.shape[2] == 1:
        crop = np.dstack([crop] * 3)
    jpeg = simplejpeg.encode_jpeg(np.ascontiguousarray(crop[..., :3]), JPEG_QUALITY, channels, "420")
    return base64.b64encode(jpeg).decode()


def as_message(detection: Detection) -> bytes:
    fields = msgspec.structs.asdict(detection)
    return msgspec.json.encode({name: value for name, value in fields.items() if value is not None})


def check_names(*names: str | None) -> None:
    """Of cameras and sites. The worker would reject every detection with a bad one."""
    try:
        msgspec.convert(names, list[Name | None])
    except msgspec.ValidationError:
        raise ReidError("the name of a camera or a site must be text of 1 to 200 characters") from None

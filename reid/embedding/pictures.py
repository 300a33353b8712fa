"""Checking and decoding crops."""

import io
import struct

import numpy as np
import simplejpeg
from PIL import Image

from reid.arrays import Picture
from reid.errors import UnusableError

MIN_SIDE = 4
MAX_SIDE = 4096
KEPT_BYTES = 24_000
KEPT_SIZE = (128, 256)

JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
PNG_START, PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"IEND"


def measure(data: bytes) -> tuple[int, int]:
    """Width and height from the header, without decoding. Refuses what is cut short or out of bounds."""
    if not data:
        raise UnusableError("picture", "the picture is empty")
    try:
        if data.startswith(JPEG_START):
            height, width, *_ = simplejpeg.decode_jpeg_header(data)
            whole = data.rfind(JPEG_END) > 0
        elif data.startswith(PNG_START):
            width, height = struct.unpack_from(">II", data, len(PNG_START))
            whole = data.rfind(PNG_END) > 0
        else:
            raise UnusableError("picture", "the picture is neither JPEG nor PNG")
    except (ValueError, KeyError, struct.error):
        raise UnusableError("picture", "the picture's header is broken") from None
    if min(width, height) < MIN_SIDE or max(width, height) > MAX_SIDE:
        raise UnusableError("picture", f"the picture is {width}×{height}; each side must be {MIN_SIDE} to {MAX_SIDE}")
    if not whole:
        raise UnusableError("picture", "the picture is broken: it is cut short")
    return int(width), int(height)


def decode(data: bytes) -> Picture:
    """RGB from a JPEG or PNG in colour, grey or with alpha."""
    measure(data)
    try:
        if data.startswith(JPEG_START):
            return np.asarray(simplejpeg.decode_jpeg(data))
        image = Image.open(io.BytesIO(data), formats=["PNG"])
        if image.mode == "I;16":  # Pillow would clip these values, not scale them.
            return np.dstack([np.asarray(image) >> 8] * 3).astype(np.uint8)
        return np.asarray(image.convert("RGBA"))[..., :3].copy()
    except (ValueError, OSError, SyntaxError) as error:
        raise UnusableError("picture", f"the picture is broken: {error}") from None


def keepsake(data: bytes, picture: Picture) -> bytes:
    """The crop as a small JPEG, for operators to look at."""
    if data.startswith(JPEG_START) and len(data) <= KEPT_BYTES:
        return data
    image = Image.fromarray(picture)
    image.thumbnail(KEPT_SIZE)
    return bytes(simplejpeg.encode_jpeg(np.array(image), quality=90, colorsubsampling="420"))

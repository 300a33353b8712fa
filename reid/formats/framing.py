"""Cutting a file into messages. None over the size limit is ever held whole: it is cut just past the limit."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from io import BufferedReader

import msgspec

from reid.errors import ReidError
from reid.messages import MAX_MESSAGE_BYTES

# JSON never holds these bytes, and a protobuf frame's first few tags and lengths always do.
CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1f]")
SNIFFED_BYTES = 64
OPENING = (b"{", b"[{")
MAX_VARINT_BYTES = 5


def is_binary(data: bytes) -> bool:
    return CONTROL.search(data, 0, SNIFFED_BYTES) is not None


def split_json(file: BufferedReader) -> Iterator[tuple[bytes, int]]:
    """Each message, with its first line's number. They may be one to a line or indented, and inside an array.

    Indentation delimits a message, not its brackets, so one that is cut short cannot swallow those after it.
    """
    held, first, margin = bytearray(), 0, 0
    for number, line in _lines(file):
        text = line.strip() if len(line) <= MAX_MESSAGE_BYTES + 2 else line
        if held and text:
            if _indent(line) > margin:
                if len(held) <= MAX_MESSAGE_BYTES:
                    held += text
                continue
            if text.startswith(b"}"):
                held += b"}"
                text = text[1:].lstrip(b", ]")
            yield bytes(held), first
            held.clear()
        if text[:1] == b"{" and text[-1:] == b"}":
            yield text, number
        elif text in OPENING:
            held, first, margin = bytearray(b"{"), number, _indent(line)
        elif text not in (b"", b"[", b"]"):
            yield from ((message, number) for message in _array_members(text))
    if held:
        yield bytes(held), first


def split_protobuf(file: BufferedReader) -> Iterator[tuple[bytes, int]]:
    """Each message, with its number. Its length goes before it, as a varint or in four bytes, big-endian."""
    first = file.peek(1)[:1]
    if first == b"\n":  # The tag that a frame begins with.
        raise ReidError("in a file, each protobuf message needs its length before it (docs/cameras.md, DeepStream)")
    number = 0
    while file.peek(1):
        number += 1
        size = int.from_bytes(file.read(4)) if first == b"\0" else _varint(file)
        data = file.read(min(size, MAX_MESSAGE_BYTES + 1))
        # Protobuf that is cut between two fields is still valid, so it is given an end that never is.
        yield data if len(data) >= size else data + b"\x07", number
        if size > MAX_MESSAGE_BYTES:
            raise ReidError(f"message {number} claims {size:,} bytes; the rest of the file cannot be cut into messages")


def _lines(file: BufferedReader) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_MESSAGE_BYTES + 3), b""), 1):
        if number == 1 and line.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise ReidError("the file is UTF-16; save it as UTF-8")
        rest = line
        while len(rest) > MAX_MESSAGE_BYTES and not rest.endswith(b"\n"):
            rest = file.readline(MAX_MESSAGE_BYTES + 3)
        yield number, line.removeprefix(BOM_UTF8) if rest is line else line


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _array_members(text: bytes) -> list[bytes]:
    """The objects on a line of an array, or else the line itself, for its reader to say what is wrong with it."""
    inner = text.removeprefix(b"[").removesuffix(b",").removesuffix(b"]")
    if not inner.startswith(b"{") or len(text) > MAX_MESSAGE_BYTES:
        return [text]
    try:
        return [bytes(member) for member in msgspec.json.decode(b"[%s]" % inner, type=list[msgspec.Raw])]
    except (msgspec.DecodeError, RecursionError):
        return [text]


def _varint(file: BufferedReader) -> int:
    value = 0
    for place in range(MAX_VARINT_BYTES):
        byte = int.from_bytes(file.read(1))
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    return value

"""Values of any size as checked records. A broker takes about 1 MiB at a time, and sums and models are larger."""

import zlib
from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Struct, msgpack

from reid.errors import ReidError
from reid.store import FORMAT
from reid_services.kafka.clients import Record

PART_BYTES = 2**19


class Part(Struct, array_like=True, gc=False):
    """Part 0 is written last, and stands for the whole."""

    format: int
    count: int
    checksum: int  # Of the format, the name and the whole value.
    data: bytes


class DamagedError(Exception):
    def __init__(self, name: str) -> None:
        self.name = name


def check_format(found: int, topic: str) -> None:
    if found > FORMAT:
        raise ReidError(f"{topic} has format {found}, and this release reads up to {FORMAT}: upgrade reid-worker")


def split(topic: str, partition: int, name: str, value: bytes | None, parts_before: int = 1) -> list[Record]:
    """The records that replace a value, or delete it."""
    count = part_count(value)
    parts: list[bytes | None] = [None] * max(count, parts_before)
    if value is not None:
        checksum = _checksum(FORMAT, name, value)
        for index in range(count):
            data = value[index * PART_BYTES : (index + 1) * PART_BYTES]
            parts[index] = msgpack.encode(Part(FORMAT, count, checksum, data))
    keyed = [Record(topic, part, f"{index} {name}".encode(), partition=partition) for index, part in enumerate(parts)]
    return keyed[::-1]


def part_count(value: bytes | None) -> int:
    return 0 if value is None else len(value) // PART_BYTES + 1


class Joiner:
    """Puts one partition's records together again."""

    def __init__(self) -> None:
        self._waiting: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        self._decoder = msgpack.Decoder(Part)

    def add(self, record: Any) -> tuple[str, bytes | None] | None:
        """The name and value that this record completes, if any."""
        index, _, name = (record.key or b"").decode(errors="replace").partition(" ")
        if record.value is None:
            return (name, None) if index == "0" else None
        try:
            part = self._decoder.decode(record.value)
        except msgspec.DecodeError:
            raise DamagedError(name) from None
        if index != "0":
            self._waiting[name][index] = part.data
            return None
        rest = self._waiting.pop(name, {})
        value = b"".join([part.data, *(rest.get(str(n), b"") for n in range(1, min(part.count, len(rest) + 1)))])
        if _checksum(part.format, name, value) != part.checksum:
            raise DamagedError(name)
        check_format(part.format, record.topic)
        return name, value


def _checksum(format: int, name: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(f"{format} {name}".encode()))

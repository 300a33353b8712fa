import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reid.errors import ReidError
from reid.formats.framing import split_json, split_protobuf
from reid.messages import MAX_MESSAGE_BYTES
from tests.formats.senders import varint

LAYOUTS = {
    "lines": lambda messages: "\n".join(map(json.dumps, messages)),
    "windows": lambda messages: "\ufeff" + "".join(f" {json.dumps(each)} \r\n\r\n" for each in messages),
    "indented": lambda messages: "\n".join(json.dumps(each, indent=2) for each in messages),
    "indented, end to end": lambda messages: "".join(json.dumps(each, indent="\t") for each in messages),
    "array on a line": json.dumps,
    "array of lines": lambda messages: "[" + ",\n".join(map(json.dumps, messages)) + "]",
    "array of indented": lambda messages: "[" + ",\n".join(json.dumps(each, indent=4) for each in messages) + "]",
    "indented array": lambda messages: json.dumps(messages, indent=2),
}
TEXT = st.text('{}[],"\\ \na', max_size=5)
VALUES = st.recursive(TEXT, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2))


def split(splitter, data):
    return list(splitter(io.BufferedReader(io.BytesIO(data))))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(TEXT, VALUES, min_size=1, max_size=2), min_size=1, max_size=3))
def test_every_layout_gives_the_same_messages(messages):
    for layout in LAYOUTS.values():
        assert [json.loads(data) for data, _ in split(split_json, layout(messages).encode())] == messages


def test_a_broken_message_does_not_take_its_neighbours_with_it():
    lines = [b'{"a": ', b"nonsense", b'{"b": 1}', b"{", b'  "c": [', b"{", b'  "d": 1', b"}", b"[1]", b"{", b' "e"']
    assert split(split_json, b"\n".join(lines)) == [
        (b'{"a":', 1),
        (b"nonsense", 2),
        (b'{"b": 1}', 3),
        (b'{"c": [', 4),
        (b'{"d": 1}', 6),
        (b"[1]", 9),
        (b'{"e"', 10),
    ]


@pytest.mark.parametrize(("start", "piece"), [(b'{"a": "', b"x" * 2**20), (b"{\n", b" " + b"1," * 2**19 + b"\n")])
def test_an_oversized_message_is_not_held_whole(start, piece):
    (large, _), (small, _) = split(split_json, start + piece * 20 + b'\n{"b": 1}\n')
    assert MAX_MESSAGE_BYTES < len(large) < MAX_MESSAGE_BYTES + 2**21
    assert small == b'{"b": 1}'


def test_utf_16_is_named():
    with pytest.raises(ReidError, match="UTF-16"):
        split(split_json, '{"a": 1}\n'.encode("utf-16"))


@pytest.mark.parametrize("prefix", [varint, lambda size: size.to_bytes(4)])
def test_protobuf_is_cut_by_its_lengths(prefix):
    messages = [b"\n" * 123, b"x" * 300, b"y" * 20_000]
    data = b"".join(prefix(len(each)) + each for each in messages)
    assert split(split_protobuf, data) == list(zip(messages, (1, 2, 3), strict=True))
    assert split(split_protobuf, data[:-5])[-1][0].endswith(b"y\x07")


@pytest.mark.parametrize(("data", "cause"), [(b"\n\x034.0", "length before it"), (varint(2**30) + b"x", "claims")])
def test_protobuf_without_sound_lengths_is_refused(data, cause):
    with pytest.raises(ReidError, match=cause):
        split(split_protobuf, data)

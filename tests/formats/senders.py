"""Detections of our own format, written again as other senders write them. The benchmarks use this too."""

import json
import struct
from datetime import datetime, timedelta, timezone
from itertools import groupby

UNTRACKED = 2**64 - 1
POSE = "|#|pose2D|nose,1.000000,2.000000,0.500000|neck,3.000000,4.000000,0.250000|"
GROUND = "#|SV3DT|0.900000|10.000000,20.000000|1.000000,2.000000|1,2,3,4|"


def frames(detections):
    return [list(frame) for _, frame in groupby(detections, lambda each: (each["camera"], each["time"]))]


def full(detection, kind="person"):
    corners = dict(zip(("topleftx", "toplefty", "bottomrightx", "bottomrighty"), _box(detection), strict=True))
    found = {"id": _id(detection), "speed": 0.0, kind: {"age": 0, "confidence": _score(detection)}, "bbox": corners}
    if vector := detection.get("embedding"):
        found["embedding"] = {"embedding_length": len(vector), "embedding_vector": vector}
    message = {"mdsversion": "1.0", "@timestamp": detection["time"], "sensor": {"id": detection["camera"]}}
    return message | {"object": found | {"pose": {}}, "event": {"type": "moving"}, "videoPath": ""}


def minimal_object(detection, kind="Person", attributes="|#||||||", ground=""):
    text = "|".join(map(str, [_id(detection), *_box(detection), kind])) + f"{attributes}|{_score(detection)}"
    if vector := detection.get("embedding"):
        text += f"|#|embedding|{','.join(map(repr, vector))}|"
    return text + ground


def minimal(frame, objects=None):
    message = {"version": "4.0", "id": "7", "@timestamp": frame[0]["time"], "sensorId": frame[0]["camera"]}
    return message | {"objects": objects or [minimal_object(each) for each in frame]}


def protobuf(frame, kind="Person"):
    """Encoded here byte by byte, so that the product's schema is checked against something other than itself."""
    moment = datetime.fromisoformat(frame[0]["time"])
    stamp = b"\x08" + varint(int(moment.timestamp())) + b"\x10" + varint(moment.microsecond * 1000)
    data = _field(1, b"4.0") + _field(2, b"7") + _field(3, stamp) + _field(4, frame[0]["camera"].encode())
    for each in frame:
        box = b"".join(_float(number, edge) for number, edge in enumerate(_box(each), 1))
        found = _field(1, _id(each).encode()) + _field(2, box) + _field(3, kind.encode()) + _float(4, _score(each))
        found += _field(5, _field(1, b"age") + _field(2, b"0"))
        if vector := each.get("embedding"):
            found += _field(6, _field(1, struct.pack(f"<{len(vector)}f", *vector)))
        data += _field(5, found)
    return data


def dlstreamer_object(detection, kind="person"):
    left, top, right, bottom = _box(detection)
    tensors = [{"name": "detection", "layer_name": "boxes", "precision": "UNSPECIFIED", "confidence": 0.9}]
    if vector := detection.get("embedding"):
        tensors.append({"name": "inference_layer_name:output", "dims": [1, len(vector)], "data": vector})
    found = {"x": left, "y": top, "w": right - left, "h": bottom - top, "region_id": 3, "roi_type": kind}
    found["detection"] = {"label": kind, "label_id": 0, "confidence": detection.get("score")}
    return found | {"tensors": tensors} | ({"id": int(detection["track"])} if "track" in detection else {})


def dlstreamer(frame):
    local = datetime.fromisoformat(frame[0]["time"]).astimezone(timezone(timedelta(hours=1)))
    return {
        "objects": [dlstreamer_object(each) for each in frame],
        "resolution": {"height": 1080, "width": 1920},
        "system_timestamp": f"{local:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + f":{local:%z}",
        "tags": {"camera": frame[0]["camera"]},
        "timestamp": 40_000_000,
    }


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def json_lines(messages, **style):
    return "".join(json.dumps(message, **style) + "\n" for message in messages).encode()


# Each gives a file's content, as its sender writes it, and the format that reads it.
FILES = {
    "full": ("deepstream", lambda stream: json_lines(map(full, stream), indent=2)),
    "minimal": ("deepstream", lambda stream: json_lines(map(minimal, frames(stream)))),
    "protobuf": ("deepstream", lambda stream: b"".join(varint(len(m)) + m for m in map(protobuf, frames(stream)))),
    "dlstreamer": (
        "dlstreamer",
        lambda stream: ("[" + ",\n".join(json.dumps(dlstreamer(frame)) for frame in frames(stream)) + "]\n").encode(),
    ),
}


def _id(detection):
    return str(detection.get("track", UNTRACKED))


def _box(detection):
    return detection.get("box", [0, 0, 0, 0])


def _score(detection):
    return detection.get("score", -0.1)


def _field(number, data):
    return bytes([number << 3 | 2]) + varint(len(data)) + data


def _float(number, value):
    return bytes([number << 3 | 5]) + struct.pack("<f", value)

import base64
import io
import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from reid.embedding.pictures import decode
from reid.errors import UnusableError
from reid.messages import MAX_MESSAGE_BYTES
from reid.settings import CameraRules
from reid.times import read_time
from tests.pipeline import Pipeline, detections, simulated

STREAM = simulated(duration_s=120)
GOOD = STREAM[5][0]


def picture(mode="RGB", format="JPEG", size=(32, 64)):
    file = io.BytesIO()
    Image.new("RGB", size, (200, 200, 200)).convert(mode).save(file, format)
    return file.getvalue()


def with_crop(data):
    return {key: value for key, value in GOOD.items() if key != "embedding"} | {"crop": base64.b64encode(data).decode()}


PNG = picture(format="PNG")
BAD = [
    (b"not json", "json", "JSON"),
    (b"\xff\xfe{\0", "json", "UTF-8"),
    (b'{"extra":' + b"[" * 100_000, "json", "nested"),
    (b"[1, 2]", "field", "object"),
    (b" " * MAX_MESSAGE_BYTES + b"{}", "size", "8 MiB"),
    ({"time": GOOD["time"], "embedding": GOOD["embedding"]}, "field", "camera"),
    ({"camera": "c1", "time": GOOD["time"]}, "field", "`crop` or `embedding`"),
    (GOOD | {"camera": "x" * 201}, "field", "camera"),
    (GOOD | {"time": "yesterday"}, "time", "RFC 3339"),
    (GOOD | {"time": "2027-01-04T09:00:00"}, "time", "timezone"),
    (GOOD | {"time": 1e300}, "time", "range"),
    (GOOD | {"box": [5, 5, 5, 50]}, "box", "no size"),
    (GOOD | {"embedding": [0.0] * 64}, "embedding", "zeros"),
    (GOOD | {"embedding": [1.0] * 63}, "embedding", "length 63"),
    (json.dumps(GOOD | {"embedding": [float("nan")] * 64}).encode(), "json", "NaN"),
    (with_crop(b""), "picture", "empty"),
    (with_crop(b"GIF89a"), "picture", "neither JPEG nor PNG"),
    (with_crop(picture()[:-40]), "picture", "broken"),
    (with_crop(PNG[:16] + struct.pack(">II", 60_000, 60_000) + PNG[24:]), "picture", "60000"),
    (with_crop(b"") | {"crop": "a"}, "picture", "base64"),
]


@pytest.mark.parametrize("place", [0, 100])
def test_each_bad_line_is_rejected_alone_with_its_cause(place):
    lines = detections(STREAM)
    lines[place:place] = [line for line, _, _ in BAD]
    pipeline = Pipeline()
    pipeline.send(lines)
    rejected = {rejection.origin: rejection for rejection in pipeline.end().rejected}
    assert len(rejected) == len(BAD)
    for number, (_, reason, cause) in enumerate(BAD, place + 1):
        assert rejected[f"line {number}"].reason == reason
        assert cause in rejected[f"line {number}"].detail
    assert pipeline.links == Pipeline().play(STREAM).links


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=5,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([*GOOD, "site", "crop"]), VALUES), min_size=1, max_size=8))
def test_no_value_in_any_field_stops_the_worker(changes):
    pipeline, lines = Pipeline(), detections(STREAM[:30])
    pipeline.send(lines[:15] + [GOOD | {field: value} for field, value in changes] + lines[15:])
    tracks = {(link.camera, link.track) for link in pipeline.end().standing().values()}
    assert tracks >= {(line["camera"], line["track"]) for line in lines}


@pytest.mark.parametrize(
    "time", ["2027-01-04T09:00:14.040Z", "2027-01-04 10:00:14.04+01:00", 1799053214.04, 1799053214040, "1799053214.04"]
)
def test_every_form_of_a_time_is_the_same_moment(time):
    assert read_time(time, None) == 1799053214.04


@pytest.mark.parametrize(
    ("mode", "format"), [("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("LA", "PNG"), ("P", "PNG")]
)
def test_every_kind_of_picture_decodes_to_rgb(mode, format):
    np.testing.assert_allclose(decode(picture(mode, format)), np.full((64, 32, 3), 200), atol=55 if mode == "P" else 3)


def test_a_picture_that_is_broken_inside_is_refused():
    with pytest.raises(UnusableError, match="broken"):
        decode(PNG[:45] + bytes(20) + PNG[65:])


@pytest.mark.parametrize(
    "rules", [CameraRules(ignore=((0, 0, 5000, 5000),)), CameraRules(min_height=5000), CameraRules(min_score=0.999)]
)
def test_a_camera_s_rules_pass_over_its_detections(rules):
    pipeline = Pipeline(cameras={"c1": rules}).play(STREAM)
    assert {link["camera"] for link in pipeline.links} == {"c2", "c3", "c4"}
    assert pipeline.worker.take_counts()["ignored"] == sum(each["camera"] == "c1" for each in detections(STREAM))


def test_cameras_and_sites_are_limited():
    pipeline = Pipeline(max_cameras=3, max_sites=1).play(STREAM)
    assert len({link["camera"] for link in pipeline.links}) == 3
    pipeline.send([GOOD | {"site": "another"}])
    assert {rejection.detail.split("`")[1] for rejection in pipeline.rejected} == {"max_cameras", "max_sites"}

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reid.events import Observation, Raw
from reid.messages import Rejected
from reid.settings import Settings
from reid.stages.embedder import Embedder
from reid.store import Store
from tests.formats import senders

TIME = "2027-01-04T09:00:14.040Z"
ANNA = {
    "camera": "lobby",
    "time": TIME,
    "track": "17",
    "box": [4, 8, 50, 130],
    "score": 0.75,
    "embedding": [1, -2.5, 3],
}
BEN = ANNA | {"track": "18", "box": [300, 8, 350, 130], "embedding": [2**-20, 2, 1]}
WRITERS = {
    "full": ("deepstream", lambda frame: [senders.full(each) for each in frame]),
    "minimal": ("deepstream", lambda frame: [senders.minimal(frame)]),
    "protobuf": ("deepstream", lambda frame: [senders.protobuf(frame)]),
    "dlstreamer": ("dlstreamer", lambda frame: [senders.dlstreamer(frame)]),
}
each_writer = pytest.mark.parametrize(("format", "write"), WRITERS.values(), ids=WRITERS)


def embedder(format, store=None, **values):
    return Embedder(Settings(format=format, **values), store or Store(), network=pytest.fail)


def raw(message, sent=0.0):
    return Raw("detection", message if isinstance(message, bytes) else json.dumps(message).encode(), "here", sent=sent)


def read(format, *messages, **values):
    return embedder(format, **values).handle([raw(message) for message in messages])


def without(message, *keys):
    return {key: value for key, value in message.items() if key not in keys}


@each_writer
@pytest.mark.parametrize("frame", [[ANNA, BEN], [without(ANNA, "track")], [without(ANNA, "score")]])
def test_a_frame_gives_what_our_own_format_gives(format, write, frame):
    expected = read("reid", *frame)
    assert [type(each) for each in expected] == [Observation] * len(frame)
    assert read(format, *write(frame)) == expected


@each_writer
def test_a_bad_person_costs_only_themselves(format, write):
    for fault in ({"embedding": [0, 0, 0]}, {"box": [50, 8, 4, 130]}, {"embedding": [1] * 5000}):
        bad, good = read(format, *write([ANNA | fault, BEN]))
        assert isinstance(bad, Rejected)
        assert good.track == "18"


@pytest.mark.parametrize("write", [senders.minimal, senders.protobuf])
@pytest.mark.parametrize("fault", [{"embedding": [1, math.nan, 2]}, {"box": [0, 0, math.inf, 9]}])
def test_numbers_that_json_could_not_hold_are_rejected(write, fault):
    bad, good = read("deepstream", write([ANNA | fault, BEN]))
    assert (bad.reason, good.track) == (*fault, "18")


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("deepstream", senders.full(ANNA, "vehicle")),
        ("deepstream", senders.minimal([ANNA], [senders.minimal_object(ANNA, "Vehicle")])),
        ("deepstream", senders.protobuf([ANNA], "Vehicle")),
        ("dlstreamer", senders.dlstreamer([ANNA]) | {"objects": [senders.dlstreamer_object(ANNA, "vehicle")]}),
    ],
)
def test_other_classes_are_counted_unless_they_are_named_as_people(format, message):
    stage = embedder(format)
    assert stage.handle([raw(message)]) == []
    assert stage.counts == {"other_objects": 1}
    assert read(format, message, person_classes=("VEHICLE",))[0].track == "17"


@each_writer
def test_only_a_camera_that_begins_without_embeddings_is_reported_and_only_once(format, write):
    bare = without(BEN, "embedding")
    stage = embedder(format)
    (rejected,) = stage.handle([raw(each) for each in write([bare]) * 3])
    assert "no embedding" in rejected.detail
    assert stage.counts == {"without_embedding": 3}
    assert [each.track for each in read(format, *write([ANNA, bare]))] == ["17"]


@pytest.mark.parametrize(
    "parts",
    [
        {"attributes": "|#|female|30|black|none|formal"},
        {"attributes": "|#|female|30|black|none|formal" + senders.POSE},
        {"ground": senders.GROUND},
        {"attributes": "|#|||||" + senders.POSE, "ground": senders.GROUND},
    ],
)
def test_the_minimal_payloads_parts_are_found_by_their_markers(parts):
    assert read("deepstream", senders.minimal([ANNA], [senders.minimal_object(ANNA, **parts)])) == read("reid", ANNA)


def test_a_signature_serves_as_the_embedding():
    message = senders.full(without(ANNA, "embedding"))
    message["object"]["signature"] = ANNA["embedding"]
    assert read("deepstream", message) == read("reid", ANNA)


def test_the_embedding_is_found_among_other_tensors():
    message = senders.dlstreamer([ANNA])
    message["objects"][0]["tensors"] += [
        {"name": "colour", "label": "red", "data": [0.5] * 12},
        {"name": "pose", "format": "keypoints", "data": [0.5] * 34},
        {"name": "mask", "dims": [8, 8], "data": [0.5] * 64},
        {"name": "age", "data": [0.3]},
    ]
    message["objects"].append({"x": 0, "y": 0, "w": 1920, "h": 1080, "tensors": [{"data": [1.0, 2.0, 3.0]}]})
    assert read("dlstreamer", message) == read("reid", ANNA)


@pytest.mark.parametrize(
    "clock",
    [
        {"system_timestamp": "2027-01-04T09:00:14.040000Z"},
        {"system_timestamp": "2027-01-04T03:30:14.040:-0530"},
        {"rtp": {"sender_ntp_unix_timestamp_ns": 1799053214_040_000_000}},
        {"timestamp": 1799053214_040_000_000},
        {"tags": {"camera": "lobby", "start": "2027-01-04T09:00:14Z"}},
    ],
)
def test_each_of_dl_streamers_clocks(clock):
    assert read("dlstreamer", without(senders.dlstreamer([ANNA]), "system_timestamp") | clock) == read("reid", ANNA)


def test_a_stream_with_no_clock_is_dated_by_its_first_record_and_again_when_it_restarts():
    def time(elapsed, sent):
        message = without(senders.dlstreamer([ANNA]), "system_timestamp") | {"timestamp": elapsed * 10**9}
        return embedder("dlstreamer", store).handle([raw(message, sent)])[0].time

    store = Store()
    assert time(50, sent=0) == 50
    assert [time(60, 10_000), time(61, 10_009), time(1, 20_000), time(3, 20_007)] == [10_000, 10_001, 20_000, 20_002]


@pytest.mark.parametrize(
    ("source", "camera"),
    [
        ("rtsp://admin:p@ss@cam/live?channel=2", "rtsp://cam/live?channel=2"),
        ("http://cam/video?Password=hunter2&channel=2", "http://cam/video?Password=~f52f&channel=2"),
        ("rtsp://cam/live?user=a@b", "rtsp://cam/live?user=a@b"),
        ("file:///videos/passage.mp4", "file:///videos/passage.mp4"),
    ],
)
def test_a_source_names_its_camera_without_its_password(source, camera):
    assert read("dlstreamer", without(senders.dlstreamer([ANNA]), "tags") | {"source": source})[0].camera == camera


@pytest.mark.parametrize(
    ("format", "message", "cause"),
    [
        ("dlstreamer", without(senders.dlstreamer([ANNA]), "tags"), "tags="),
        ("dlstreamer", without(senders.dlstreamer([ANNA]), "timestamp", "system_timestamp"), "timestamp"),
        ("dlstreamer", senders.dlstreamer([ANNA]) | {"objects": [{}] * 1001}, "1,000 objects"),
        ("deepstream", ANNA, "@timestamp"),
        ("deepstream", without(senders.full(ANNA), "sensor"), "sensor.id"),
        ("deepstream", senders.minimal([ANNA], ["17|4|8"]), "id|left"),
        ("deepstream", senders.protobuf([ANNA])[:-3], "nv.Frame"),
        ("reid", senders.full(ANNA), "--format deepstream"),
        ("reid", senders.dlstreamer([ANNA]), "--format dlstreamer"),
    ],
)
def test_a_rejection_names_its_cause(format, message, cause):
    (rejected,) = read(format, message)
    assert cause in rejected.detail


@each_writer
@settings(max_examples=60, derandomize=True, deadline=None)
@given(data=st.data())
def test_a_damaged_message_never_fails_the_stage(format, write, data):
    damaged = bytearray(raw(write([ANNA, BEN])[0]).data)
    for _ in range(3):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.sampled_from(b'09e-|#,"\x00\x7f\xff'))
    for output in read(format, bytes(damaged)):
        assert isinstance(output, Rejected) or np.isfinite(np.frombuffer(output.vector or b"", "<f2")).all()

import json

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from reid.errors import ReidError
from reid.intake.checks import check_detection
from reid.messages import Link
from reid.times import read_time, write_time
from reid_services.cli.main import app
from reid_services.feeds.footage import Video
from tests.feeds.scenes import BLUE, RED, record, shows, walk

START = "2027-01-04T09:00:00.000Z"
PEOPLE = walk(1, RED, range(1, 13)) + walk(2, BLUE, range(5, 13), top=140)


def reid(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def feed(*arguments):
    return [json.loads(line) for line in reid("feed", *arguments).stdout.splitlines()]


def seconds(detection):
    return round(read_time(detection["time"], None) - read_time(START, None), 3)


@pytest.mark.parametrize("name", ["lobby.mp4", "lobby"])
def test_each_box_is_cut_from_its_own_frame(tmp_path, name):
    detections = feed(record(tmp_path / name, PEOPLE), "--start", START, "--fps", 10)
    expected = sorted(PEOPLE)
    assert [(seconds(each), each["track"], tuple(each["box"])) for each in detections] == [
        ((frame - 1) / 10, str(track), box) for frame, track, box, _ in expected
    ]
    assert all(shows(each["crop"], row[3]) for each, row in zip(detections, expected, strict=True))
    assert [each.get("end") for each in detections] == [None] * 18 + [True] * 2
    assert {check_detection(json.dumps(each).encode(), None).camera for each in detections} == {"lobby"}


def test_cameras_are_merged_by_time_each_at_its_own_rate(tmp_path):
    sources = record(tmp_path / "a.mp4", PEOPLE, fps=10), record(tmp_path / "b.mp4", PEOPLE, fps=4)
    detections = feed(*sources, "--start", START, "--start", "2027-01-04T10:00:00.5+01:00", "--site", "shop")
    assert list(map(seconds, detections)) == sorted(map(seconds, detections))
    assert {each["camera"]: (seconds(each), each["site"]) for each in detections} == {
        "a": (1.1, "shop"),
        "b": (3.25, "shop"),
    }


def test_boxes_are_clipped_and_those_with_nothing_to_show_are_counted(tmp_path):
    rows = [(1, -1, (-10, 200, 30, 300), RED), (2, 5, (400, 0, 450, 90), RED), (10**9, 6, (0, 0, 50, 90), RED)]
    result = reid("feed", record(tmp_path / "a.mp4", rows, length=3))
    (detection,) = map(json.loads, result.stdout.splitlines())
    assert detection["box"] == [0, 200, 30, 240]
    assert "track" not in detection
    assert "1 boxes outside the frame, 1 boxes without a frame" in result.stderr


def test_a_missing_or_broken_picture_does_not_shift_the_others(tmp_path):
    folder = record(tmp_path / "a", walk(1, RED, range(1, 13)))
    (folder / "frame3.jpg").unlink()
    (folder / "frame6.jpg").write_bytes(b"")
    (folder / "._frame1.jpg").write_bytes(b"resource fork")
    detections = feed(folder, "--fps", 1, "--start", START)
    assert list(map(seconds, detections)) == [0, 1, 2, 4, 5, 7, 8, 9, 10, 11]
    assert all(shows(each["crop"], RED) for each in detections)


def test_a_motchallenge_sequence_needs_no_options_and_always_gives_the_same(tmp_path):
    (tmp_path / "MOT-01/gt").mkdir(parents=True)
    record(tmp_path / "MOT-01/img1", PEOPLE).with_suffix(".txt").rename(tmp_path / "MOT-01/gt/gt.txt")
    (tmp_path / "MOT-01/seqinfo.ini").write_text("[Sequence]\nname=MOT-01\nframeRate=25\n")
    detections = feed(tmp_path / "MOT-01")
    assert seconds(detections[1]) - seconds(detections[0]) == pytest.approx(0.04)
    assert detections == feed(tmp_path / "MOT-01")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frames"], "--fps"),
        (["a.mp4", "--fps", "0"], "--fps"),
        (["a.txt"], "as a video"),
        (["a.mp4", "a.mp4"], "same name"),
        (["a.mp4", "frames", "--tracks", "a.txt"], "once for each"),
        (["a.mp4", "--camera", ""], "1 to 200"),
        (["a.mp4", "--start", "2027-01-04 09:00"], "no offset"),
        (["a.mp4", "--tracks", "late.txt"], "belong to this footage"),
        (["rtsp://127.0.0.1/live"], "publisher"),
        (["mqtt://127.0.0.1"], "--frigate-url"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "a.mp4", PEOPLE[:2]), record(tmp_path / "frames", PEOPLE[:2])
    (tmp_path / "late.txt").write_text("900,1,5,5,20,40\n")
    with pytest.raises(ReidError, match=cause):
        feed(*arguments)


def link(sighting, camera, track, frames, identity, revision=1):
    first, last = (write_time(read_time(START, None) + (frame - 1) / 10) for frame in frames)
    fields = dict.fromkeys(Link.__struct_fields__) | {"site": "default", "reason": "new", "model": 0, "crops": []}
    fields |= {"sighting": sighting, "camera": camera, "track": track, "identity": identity, "revision": revision}
    return msgspec.json.encode(fields | {"first_seen": first, "last_seen": last, "decided_at": last}) + b"\n"


@pytest.fixture
def annotate(tmp_path):
    sources = record(tmp_path / "a.mp4", PEOPLE), record(tmp_path / "b.mp4", PEOPLE)
    links = [
        link("s1", "a", "1", (1, 12), "anna", revision=2),
        link("s1", "a", "1", (1, 1), "outdated"),
        link("s2", "a", "2", (5, 12), None),
        link("s3", "../b", "1", (1, 6), "ben"),
        link("s4", "../b", "1", (7, 12), "cleo"),
        link("s5", "../b", "2", (5, 12), "anna"),
    ]
    (tmp_path / "links.jsonl").write_bytes(b"".join(links))
    return lambda *more: reid(
        "annotate", tmp_path / "links.jsonl", *sources, "--camera", "a", "--camera", "../b", *more
    )


def test_identities_are_written_back_with_one_numbering_for_the_site(tmp_path, annotate):
    annotate("--start", START, "--out", tmp_path / "out", "--video")
    assert json.loads((tmp_path / "out/identities.json").read_text()) == {"1": "anna", "2": "ben", "3": "cleo"}
    a, b = (np.loadtxt(tmp_path / f"out/{name}.txt", delimiter=",") for name in ("a", "___b"))
    assert a[:, :2].tolist() == [[frame, 1] for frame in range(1, 13)]
    assert b[b[:, 3] == 40, 1].tolist() == [2] * 6 + [3] * 6
    assert b[b[:, 3] == 140, 1].tolist() == [1] * 8

    drawn = dict(Video(tmp_path / "out/a.mp4").frames())
    assert len(drawn) == 12
    # A number's tag stands above the box, except for the person who was forgotten.
    above_anna, above_forgotten = drawn[5][30:38, 68:76].astype(int), drawn[5][130:138, 20:28].astype(int)
    assert np.abs(above_anna - 128).mean() > 30 > 10 > np.abs(above_forgotten - 128).mean()


def test_writing_back_refuses_other_times_and_spares_the_input(tmp_path, annotate):
    with pytest.raises(ReidError, match="no link fits"):
        annotate("--start", "2026-01-01T00:00:00Z", "--out", tmp_path / "out")
    with pytest.raises(ReidError, match="overwrite"):
        annotate("--start", START, "--out", tmp_path)

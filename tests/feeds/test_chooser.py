from itertools import pairwise

import numpy as np
import pytest

from reid.intake.checks import check_detection
from reid.times import read_time
from reid_services.feeds.chooser import Chooser
from reid_services.feeds.crops import as_message
from tests.feeds.scenes import BLUE, RED, frame_with, shows

BOX = [20, 40, 50, 120]


def test_a_track_costs_few_crops_and_is_never_silent_for_long():
    chooser, frame, sent = Chooser("lobby", None, "BGR", 15), frame_with((BOX, RED)), []
    for number in range(25 * 35):
        sent += chooser.choose(frame, number / 25, [(BOX, "7", 0.9)] * (number <= 25 * 32))
    times = [read_time(each.time, None) for each in sent]
    assert (times[0], times[-1]) == (0, 32)
    assert len(times) <= 12
    assert all(0 < later - earlier <= 4 for earlier, later in pairwise(times))
    assert chooser.finish() == []


def test_a_crop_is_sent_once_a_crossing_is_over():
    def times_sent(other_top):
        chooser, sent = Chooser("lobby", None, "BGR", 15), []
        for number in range(80):
            other = [([22, other_top, 52, other_top + 80], "8", 0.9)] * (50 <= number < 55)
            sent += chooser.choose(frame_with(), number / 10, [(BOX, "7", 0.9), *other])
        return {read_time(each.time, None) for each in sent if each.track == "7"}

    (extra,) = times_sent(other_top=42) - times_sent(other_top=150)
    assert 5.5 <= extra < 6


def test_the_last_box_comes_with_a_crop_from_before_the_person_was_hidden():
    chooser, moved = Chooser("lobby", None, "BGR", 15), (25, 40, 55, 120)
    chooser.choose(frame_with((BOX, RED)), 0, [(BOX, "7", None)])
    chooser.choose(frame_with((moved, BLUE)), 0.1, [(moved, "7", None)])
    assert [(each.box, shows(each.crop, RED)) for each in chooser.finish()] == [(moved, True)]


@pytest.mark.parametrize(
    ("channels", "convert", "colour"),
    [
        ("RGB", lambda frame: frame[..., ::-1], RED),
        ("BGR", lambda frame: np.dstack([frame, frame[..., 0]]), RED),
        ("BGR", lambda frame: frame[..., 2], RED[:1] * 3),
    ],
)
def test_rgb_alpha_and_grey_frames(channels, convert, colour):
    (sent,) = Chooser("lobby", None, channels, 15).choose(convert(frame_with((BOX, RED))), 0, [(BOX, "7", None)])
    assert shows(sent.crop, colour)


def test_whatever_the_boxes_the_worker_can_use_what_is_sent():
    rng, frame, chooser = np.random.default_rng(0), frame_with(size=(900, 700)), Chooser("lobby", "shop", "BGR", 15)
    edges = [-1e30, -50, 0, 1.5, 4, 300, 699, 700, 899, 2000, np.nan, np.inf]
    people = [(rng.choice(edges, 4).tolist(), str(track), None) for track in range(600)]
    sent = [check_detection(as_message(each), None) for each in chooser.choose(frame, 0, people)]
    assert 20 < len(sent) == 600 - chooser.counts["unusable"]
    assert all(min(each.box) >= 0 and each.box[2] <= 900 and max(each.look.size) <= 384 for each in sent)

import json
from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest

from reid.evaluation.streams import times_of
from reid.intake.checks import check_detection
from reid.simulation import faults
from reid.simulation.site import Site
from reid.simulation.stream import simulate

STREAM = list(simulate(Site(duration_s=400, arrivals_per_minute=30, embedding_width=8)))
CROPS = list(simulate(Site(duration_s=40)))
# The least that a sender may write: no box, score or end, a number for a track, and Unix seconds.
BARE = [
    ({"camera": each["camera"], "time": time, "track": int(each["track"]), "embedding": each["embedding"]}, person)
    for (each, person), time in zip(STREAM[:500], times_of(STREAM), strict=False)
]


def by_number(stream):
    numbered = defaultdict(list)
    for known in stream:
        numbered[known[0]["camera"], known[0]["track"]].append(known)
    return list(numbered.values())


def people(track):
    return {person for _, person in track}


def but_for(stream, *fields):
    return [({key: value for key, value in each.items() if key not in fields}, person) for each, person in stream]


@pytest.mark.parametrize("stream", [CROPS, BARE])
def test_faults_combine_into_valid_messages_and_leave_their_input_alone(stream):
    for fault in (
        faults.swap_tracks,
        faults.break_tracks,
        faults.add_false_detections,
        faults.restart_trackers,
        faults.drop_track_numbers,
        faults.duplicate,
        faults.disorder,
        lambda stream: faults.shift_clock(stream, "c1", -3600),
    ):
        before, faulty = deepcopy(stream), fault(stream)
        assert stream == before
        assert faulty == fault(stream)
        stream = faulty
    assert all(check_detection(json.dumps(each).encode(), None).track is None for each, _ in stream)


def test_swapped_tracks_begin_with_one_person_and_end_with_another():
    swapped = faults.swap_tracks(STREAM, share=1)
    mixed = [track for track in by_number(swapped) if len(people(track)) > 1]
    assert len(mixed) > 100
    assert {track[0][1] for track in mixed} == {track[-1][1] for track in mixed}
    assert all(len(set(times_of(track))) == len(track) for track in mixed)
    assert but_for(swapped, "track") == but_for(STREAM, "track")


def test_broken_tracks_are_more_and_still_hold_one_person_each():
    broken = faults.break_tracks(STREAM, share=1)
    assert 2 <= len(by_number(broken)) / len(by_number(STREAM)) <= 3
    assert all(len(people(track)) == 1 for track in by_number(broken))
    assert but_for(broken, "track") == but_for(STREAM, "track")


def test_numbers_come_back_after_a_restart_but_never_twice_in_a_frame():
    restarted = by_number(faults.restart_trackers(STREAM, every_s=100))
    assert max(len(people(track)) for track in restarted) == 4
    assert all(len(set(times_of(track))) == len(track) for track in restarted)


def test_false_detections_are_nobody_and_have_tracks_of_their_own():
    faulty = faults.add_false_detections(STREAM, share=0.2)
    assert [known for known in faulty if known[1]] == STREAM
    assert len(faulty) / len(STREAM) == pytest.approx(1.2, abs=0.03)
    assert {len(track) for track in by_number(faulty) if None in people(track)} == {1}


def test_duplicates_follow_their_originals():
    faulty = faults.duplicate(STREAM, share=0.2)
    assert len(faulty) / len(STREAM) == pytest.approx(1.2, abs=0.03)
    assert list({repr(known): known for known in faulty}.values()) == STREAM


def test_disorder_is_bounded_and_loses_nothing():
    faulty = faults.disorder(STREAM, within_s=5)
    times = times_of(faulty)
    assert 3 <= (np.maximum.accumulate(times) - times).max() <= 5
    assert sorted(faulty, key=repr) == sorted(STREAM, key=repr)


def test_a_wrong_clock_moves_one_cameras_times_and_no_lines():
    shifted = faults.shift_clock(STREAM, "c2", 3600)
    moved = np.subtract(times_of(shifted), times_of(STREAM))
    assert moved.tolist() == [3600 * (each["camera"] == "c2") for each, _ in STREAM]
    assert but_for(shifted, "time") == but_for(STREAM, "time")

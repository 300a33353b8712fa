import json
import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score

from reid.errors import ReidError
from reid.evaluation.links import score_links
from reid.evaluation.streams import runs, times_of, tracks
from reid.intake.checks import check_detection
from reid.simulation import faults
from reid.simulation.site import Site
from reid.simulation.stream import simulate
from reid.times import read_time, write_time

STREAM = list(simulate(Site(duration_s=200, arrivals_per_minute=30, fps=2, embedding_width=4)))


def link(stream, lines, identity, late_s=0, **fields):
    first, last = stream[lines[0]][0], stream[lines[-1]][0]
    return {
        "sighting": f"s{lines[0]}",
        "camera": first["camera"],
        "track": first.get("track"),
        "first_seen": first["time"],
        "last_seen": last["time"],
        "first_box": first.get("box"),
        "box": last.get("box"),
        "identity": f"i{identity}",
        "decided_at": write_time(read_time(last["time"], None) + late_s),
    } | fields


def pure_sightings(stream):
    return runs(((each["camera"], each.get("track"), person) for each, person in stream), times_of(stream))


def perfect_links(stream, late_s=0):
    return [link(stream, lines, stream[lines[0]][1], late_s) for lines in pure_sightings(stream)]


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_those_counted_the_slow_way(seed):
    rng, found = random.Random(seed), tracks(STREAM, times_of(STREAM))
    people = [STREAM[track[0]][1] for track in found]
    identities = [person if rng.random() < 0.6 else rng.randrange(150) for person in people]
    links, latest, claims = [], {}, []
    for track, person, identity in zip(found, people, identities, strict=True):
        links.append(link(STREAM, track, identity))
        if identity in latest:
            claims.append((rng.random(), latest[identity][1] == person))
            links[-1] |= {"previous": {"sighting": latest[identity][0]}, "probability": claims[-1][0]}
        latest[identity] = links[-1]["sighting"], person

    overlap = np.zeros((150, 150))
    np.add.at(overlap, (people, identities), [len(track) for track in found])
    pairs = Counter(
        (identities[a] == identities[b], people[a] == people[b])
        for a, b in combinations(range(len(found)), 2)
        if links[a]["camera"] != links[b]["camera"]
    )
    gaps = [sum(p - right for p, right in claims if int(10 * p) == tenth) for tenth in range(10)]

    score = score_links(links, STREAM)
    assert score.idf1 == pytest.approx(100 * overlap[linear_sum_assignment(-overlap)].sum() / len(STREAM))
    assert score.precision == pytest.approx(100 * pairs[True, True] / (pairs[True, True] + pairs[True, False]))
    assert score.recall == pytest.approx(100 * pairs[True, True] / (pairs[True, True] + pairs[False, True]))
    assert score.calibration_error == pytest.approx(100 * sum(map(abs, gaps)) / len(claims))
    assert score.probability_auc == pytest.approx(100 * roc_auc_score(*reversed(list(zip(*claims, strict=True)))))
    assert score.linked == pytest.approx(100 * np.mean([identities.count(each) > 1 for each in identities]))
    assert (score.sightings, score.links_per_sighting) == (len(found), 1)


@pytest.mark.parametrize(
    "fault", [list, faults.swap_tracks, faults.break_tracks, lambda stream: faults.restart_trackers(stream, 40)]
)
def test_perfect_links_score_100_whatever_the_tracker_did(fault):
    stream = fault(STREAM)
    score = score_links(perfect_links(stream), faults.disorder(stream))
    assert (score.idf1, score.precision, score.recall) == pytest.approx((100, 100, 100))


def test_trusting_swapped_tracks_is_punished():
    stream = faults.swap_tracks(STREAM, share=1)
    score = score_links([link(stream, each, stream[each[0]][1]) for each in tracks(stream, times_of(stream))], stream)
    assert max(score.idf1, score.precision) < 90


def test_duplicates_count_once():
    links = perfect_links(STREAM)[::2]
    assert score_links(links, faults.duplicate(STREAM, share=0.5)) == score_links(links, STREAM)


def test_untracked_detections_are_told_apart_by_their_boxes():
    stream = faults.drop_track_numbers(STREAM)
    links = perfect_links(stream)
    assert score_links(links, stream).idf1 > 99
    assert score_links([each | {"box": None} for each in links], stream[::-1]).idf1 < 95


def test_untracked_detections_with_no_box_are_told_apart_by_the_crops_that_links_name():
    stream = [(each | {"box": None}, person) for each, person in faults.drop_track_numbers(STREAM)]
    names = [check_detection(json.dumps(each).encode(), None).digest.hex() for each, _ in stream]
    links = [
        link(stream, lines, stream[lines[0]][1], crops=[names[line] for line in lines])
        for lines in pure_sightings(stream)
    ]
    assert score_links(links, stream[::-1]).idf1 == 100


def test_no_links_means_that_every_track_is_a_stranger():
    strangers = [each | {"identity": each["sighting"]} for each in perfect_links(STREAM)]
    score = score_links([], STREAM)
    assert score.idf1 == score_links(strangers, STREAM).idf1 < 70
    assert (score.precision, score.recall, score.linked, score.in_time) == (None, 0, 0, 0)


def test_the_last_link_by_the_deadline_stands():
    early = [each | {"identity": "everybody"} for each in perfect_links(STREAM)]
    assert score_links(early + perfect_links(STREAM, late_s=60), STREAM).idf1 == 100
    late = early + perfect_links(STREAM, late_s=61)
    assert score_links(late, STREAM).idf1 < 10
    assert score_links(late, STREAM, deadline_s=None).idf1 == 100
    assert score_links(late, STREAM).links_per_sighting == 2


@pytest.mark.parametrize("late_s", [-600, 600])
def test_links_that_are_all_late_or_dated_before_the_event_are_not_excused(late_s):
    assert score_links(perfect_links(STREAM, late_s), STREAM).in_time == 0


@pytest.mark.parametrize("offset_s", [-365 * 86400, -3600, -40, 40, 3600])
def test_a_wrong_camera_clock_does_not_change_the_score(offset_s):
    links = [each | {"identity": "everybody"} for each in perfect_links(STREAM)]
    links += perfect_links(STREAM, late_s=50)[::2] + perfect_links(STREAM, late_s=70)
    shifted = [
        each | {end: write_time(read_time(each[end], None) + offset_s) for end in ("first_seen", "last_seen")}
        if each["camera"] == "c2"
        else each
        for each in links
    ]
    assert score_links(shifted, faults.shift_clock(STREAM, "c2", offset_s)) == score_links(links, STREAM)


def test_prompt_counts_first_links_within_three_seconds():
    found = pure_sightings(STREAM)
    links = [link(STREAM, lines[:1], 0, late_s=3 + index % 2) for index, lines in enumerate(found)]
    score = score_links(links + perfect_links(STREAM, late_s=5), STREAM)
    assert score.prompt == pytest.approx(100 * len(found[::2]) / len(found))


def test_false_detections_are_not_scored_but_people_linked_to_them_are_counted():
    stream = faults.add_false_detections(STREAM)
    links = perfect_links(stream)
    assert score_links(links, stream) == score_links(perfect_links(STREAM), STREAM)
    swallowed = score_links(
        [each | {"identity": "i1"} if each["identity"] == "iNone" else each for each in links], stream
    )
    assert swallowed.linked_to_nobody == 100 * sum(each["identity"] == "i1" for each in links) / swallowed.sightings


def test_a_stream_of_nobody_is_refused():
    with pytest.raises(ReidError, match="no person"):
        score_links([], [])

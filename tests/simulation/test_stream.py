import base64
import json
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice, pairwise

import cv2
import numpy as np
import pytest
from scipy.linalg import eigh

from reid.errors import ReidError
from reid.evaluation.streams import times_of, tracks
from reid.intake.checks import check_detection
from reid.simulation.site import Site, journeys
from reid.simulation.stream import START, simulate

QUICK = Site(duration_s=300, embedding_width=8)


def picture(detection):
    return cv2.imdecode(np.frombuffer(base64.b64decode(detection["crop"]), np.uint8), cv2.IMREAD_COLOR).astype(float)


@pytest.mark.parametrize(
    "site",
    [
        Site(duration_s=40, staff=0.5, posters=1, grey_camera_s=20, light_change=0.5),
        replace(QUICK, cameras=2, overlap=1, walk_s=1, visits=6),
        replace(QUICK, cameras=7, fps=0.2, late_camera_s=100, posters=9),
        replace(QUICK, fps=10, track_s=(5, 30), duration_s=60),
    ],
)
def test_a_stream_is_valid_ordered_and_cleanly_tracked(site):
    stream = list(simulate(site))
    times = times_of(stream)
    assert times == sorted(times)
    assert START <= times[0] < times[-1] < START + site.duration_s
    assert len({check_detection(json.dumps(each).encode(), None).digest for each, _ in stream}) == len(stream)
    boxes = Counter((each["camera"], each["time"], person) for each, person in stream if person)
    assert set(boxes.values()) == {1}
    numbers = Counter()
    for track in tracks(stream, times):
        first = stream[track[0]][0]
        numbers[first["camera"]] += 1
        assert first["track"] == str(numbers[first["camera"]])
        assert len({stream[line][1] for line in track}) == 1
        assert [line for line in track if stream[line][0].get("end")] == [track[-1]]


@pytest.mark.parametrize("site", [QUICK, Site(duration_s=30)])
def test_the_seed_decides_the_stream(site):
    assert list(simulate(site)) == list(simulate(site)) != list(simulate(replace(site, seed=1)))


def test_a_huge_site_starts_without_being_simulated_to_its_end():
    site = replace(QUICK, cameras=1000, duration_s=1e9, arrivals_per_minute=6000)
    assert len({each["camera"] for each, _ in islice(simulate(site), 2000)}) > 200


@pytest.mark.parametrize(("visits", "walk_s"), [(2, 5), (4, 200)])
def test_traffic_follows_the_settings(visits, walk_s):
    people = list(journeys(replace(QUICK, cameras=25, arrivals_per_minute=200, visits=visits, walk_s=walk_s)))
    assert len(people) == pytest.approx(1000, rel=0.1)
    assert np.mean([len(journey) for journey in people]) == pytest.approx(visits, rel=0.1)
    walks = [b.start - a.end for journey in people for a, b in pairwise(journey)]
    assert np.median(walks) == pytest.approx(walk_s, rel=0.2)


def test_everybody_can_appear_once():
    assert {len(journey) for journey in journeys(replace(QUICK, visits=1))} == {1}


@pytest.mark.parametrize("overlap", [0, 1])
def test_only_overlapping_cameras_see_a_person_at_once(overlap):
    seen = Counter((each["time"], person) for each, person in simulate(replace(QUICK, overlap=overlap)))
    assert (max(seen.values()) > 1) == bool(overlap)


def test_a_late_camera_is_silent_until_it_joins():
    late = [known for known in simulate(replace(QUICK, late_camera_s=150)) if known[0]["camera"] == "c4"]
    assert 150 <= min(times_of(late)) - START < 200


def test_one_camera_turns_grey():
    stream = list(simulate(Site(cameras=2, duration_s=60, grey_camera_s=30)))
    grey = [np.ptp(picture(each), axis=2).max() <= 2 for each, _ in stream]
    assert any(grey)
    assert grey == [
        each["camera"] == "c1" and time >= START + 30 for (each, _), time in zip(stream, times_of(stream), strict=True)
    ]


def test_a_poster_stays_put_while_the_light_fades():
    site = Site(duration_s=300, fps=0.2, posters=1, light_change=0.6, arrivals_per_minute=1)
    poster = [each for each, person in simulate(site) if person is None]
    assert len({each["track"] for each in poster}) > 1
    assert np.ptp([each["box"] for each in poster], axis=0).max() <= 4
    first, last = picture(poster[0]), picture(poster[-1])
    assert np.corrcoef(first.ravel(), last.ravel())[0, 1] > 0.8
    assert last.mean() < 0.75 * first.mean()


@pytest.mark.parametrize("width", [None, 64])
def test_staff_look_alike(width):
    def spread(staff):
        site = Site(duration_s=60, arrivals_per_minute=120, visits=1, staff=staff, embedding_width=width)
        looks = defaultdict(list)
        for each, person in simulate(site):
            if each["camera"] == "c1":
                looks[person].append(each["embedding"] if width else picture(each)[35:85, 26:38].mean(axis=(0, 1)))
        return np.var([np.mean(each, axis=0) for each in looks.values()], axis=0).sum()

    assert spread(1) < 0.8 * spread(0)


def test_cosine_on_vectors_is_mediocre_and_learning_the_site_helps():
    stream = list(simulate(Site(duration_s=1200, embedding_width=64)))
    found = tracks(stream, times_of(stream))
    vectors = np.array([np.mean([stream[line][0]["embedding"] for line in track], axis=0) for track in found])
    people = np.array([stream[track[0]][1] for track in found])
    cameras = np.array([stream[track[0]][0]["camera"] for track in found])
    taught, tested = people % 2 == 0, people % 2 == 1

    def rank1(points):
        points = points[tested] / np.linalg.norm(points[tested], axis=1, keepdims=True)
        elsewhere = cameras[tested, None] != cameras[tested]
        right = (people[tested, None] == people[tested]) & elsewhere
        nearest = np.where(elsewhere, points @ points.T, -1).argmax(axis=1)
        return right[np.arange(len(points)), nearest].sum() / right.any(axis=1).sum()

    within = np.cov(np.vstack([vectors[people == p] - vectors[people == p].mean(0) for p in set(people[taught])]).T)
    directions = eigh(np.cov(vectors[taught].T), within + 0.01 * np.eye(64))[1][:, -24:]
    assert 0.2 < rank1(vectors) < 0.7
    assert rank1((vectors - vectors[taught].mean(axis=0)) @ directions) > 0.85


@pytest.mark.parametrize("setting", [{"cameras": 1}, {"visits": 0.5}, {"fps": 0}, {"arrivals_per_minute": -1}])
def test_an_impossible_site_is_refused(setting):
    with pytest.raises(ReidError, match="simulated site"):
        Site(**setting)

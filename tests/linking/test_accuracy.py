"""Seeded accuracy on simulated sites. The floors are a few points below what each site scores."""

from functools import cache

import pytest

from reid.simulation import faults
from tests.pipeline import Pipeline, check_contract, simulated

BUSY = {"duration_s": 900}
# Shorter streams are all cold start, where a shift of a fifth of a second moves the score by five points.
DENSE = {"duration_s": 900, "fps": 5, "arrivals_per_minute": 16}


def score(stream, **settings):
    pipeline = Pipeline(**settings).play(stream)
    check_contract(pipeline)
    return pipeline.score(stream)


@cache
def clean_score(**site):
    return score(simulated(**site))


def test_a_site_is_learned_with_no_labels():
    result = clean_score(**BUSY)
    assert result.idf1 > 85
    assert result.precision > 85
    assert result.calibration_error < 8
    assert result.prompt > 99
    assert result.links_per_sighting < 4


@pytest.mark.parametrize(
    "site",
    [
        {"duration_s": 300},
        {"cameras": 2, "walk_s": 240, "duration_s": 3600, "arrivals_per_minute": 3},
        {"cameras": 50, "duration_s": 400, "arrivals_per_minute": 50},
        {"duration_s": 20_000, "arrivals_per_minute": 0.3},
        BUSY | {"overlap": 0.6},
        BUSY | {"staff": 0.2},
        BUSY | {"grey_camera_s": 450, "late_camera_s": 300, "light_change": 0.6},
    ],
    ids=["first minutes", "long walk", "many cameras", "quiet", "overlapping", "uniforms", "changing light"],
)
def test_the_defaults_suit_other_sites(site):
    result = clean_score(**site)
    assert result.idf1 > 65
    assert result.precision > 72


def test_strangers_are_left_alone():
    assert clean_score(visits=1, duration_s=2400).linked < 3


def test_posters_swallow_nobody():
    result = clean_score(**BUSY, posters=4)
    assert result.linked_to_nobody < 1
    assert result.idf1 > clean_score(**BUSY).idf1 - 3


@pytest.mark.parametrize(
    "fault",
    [
        faults.break_tracks,
        lambda stream: faults.add_false_detections(stream, share=0.025),
        lambda stream: faults.restart_trackers(stream, 120),
        faults.drop_track_numbers,
        faults.disorder,
        lambda stream: faults.shift_clock(stream, "c2", 3600),
        lambda stream: faults.shift_clock(stream, "c2", -365 * 86400),
    ],
    ids=["breaks", "false", "restarts", "untracked", "disorder", "an hour fast", "a year slow"],
)
def test_a_tracker_fault_costs_little(fault):
    assert score(fault(simulated(**DENSE))).idf1 > clean_score(**DENSE).idf1 - 7


def test_swapped_tracks_are_cut_in_two():
    stream = simulated(**DENSE)
    swapped = faults.swap_tracks(stream)
    tracks = {
        (each["camera"], each["track"]) for (each, _), (was, _) in zip(swapped, stream, strict=True) if each != was
    }
    result = score(swapped)
    assert result.sightings - clean_score(**DENSE).sightings > 0.7 * len(tracks)
    assert result.idf1 > 70


def test_a_higher_least_probability_gives_fewer_wrong_links():
    stream = simulated(**BUSY, difficulty=1)
    bold, careful = (score(stream, min_probability=least) for least in (0.2, 0.9))
    assert careful.precision > bold.precision + 5
    assert careful.recall < bold.recall


@pytest.mark.parametrize("distance", ["kissme", "joint-bayesian", "cosine"])
def test_each_distance_links(distance):
    assert score(simulated(**BUSY), distance=distance).idf1 > 78

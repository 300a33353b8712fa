"""A home or an office: a few people, who are easy to tell apart."""

import numpy as np
import pytest

from reid.simulation.stream import START
from tests.pipeline import Pipeline, check_contract


def passes(visits, seconds):
    """Each visit is a person and a camera."""
    rng, stream = np.random.default_rng(0), []
    looks = rng.normal(size=(100, 128))
    for track, (person, camera) in enumerate(visits):
        of_pass = rng.normal(looks[person], 0.3)
        for frame in range(3):
            fields = {"camera": f"c{camera}", "track": track, "time": START + seconds * track + frame}
            stream.append((fields | {"embedding": rng.normal(of_pass, 0.3).tolist()}, person))
    return stream


@pytest.mark.parametrize("people", [3, 6, 40])
def test_people_who_pass_two_cameras_are_all_found(people):
    pipeline = Pipeline().play(passes([(person, camera) for camera in (0, 1) for person in range(people)], 12))
    assert sorted(map(len, pipeline.identities().values())) == [2] * people


@pytest.mark.parametrize("people", [3, 5, 12])
def test_regulars_are_not_their_own_crowd(people):
    stream = passes(np.random.default_rng(1).integers((people, 3), size=(200, 2)).tolist(), 30)
    pipeline = Pipeline().play(stream)
    check_contract(pipeline)
    assert pipeline.score(stream).idf1 > 85


def test_a_site_with_one_camera_learns_as_it_goes():
    pipeline = Pipeline().play(passes([(person, 0) for person in range(60)], 12))
    assert len(pipeline.models) > 5
    assert len(pipeline.identities()) >= 58

import json
from collections import Counter

import pytest

from reid.events import Raw
from reid.settings import Settings
from reid.simulation.faults import break_tracks, drop_track_numbers, swap_tracks
from reid.stages.embedder import Embedder
from reid.store import Store
from tests.pipeline import detections, simulated

DENSE = simulated(duration_s=90, fps=10, track_s=(5, 30), embedding_width=8)


def observe(lines, thrift=1.0):
    embedder = Embedder(Settings(), Store(), network=list)
    embedder.thrift = thrift
    return embedder.handle([Raw("detection", json.dumps(line).encode(), "") for line in lines])


def crops_by_sighting(observations):
    return Counter(observation.sighting for observation in observations if observation.vector)


def test_a_dense_track_gives_a_few_crops_and_its_first_at_once():
    observations = observe(detections(DENSE))
    assert sum(crops_by_sighting(observations).values()) < len(observations) / 20
    assert all(observation.vector for observation in observations if observation.id == observation.sighting)


def test_thrift_takes_fewer_crops_and_drops_nobody():
    usual, thrifty = (crops_by_sighting(observe(detections(DENSE), thrift)) for thrift in (1, 8))
    assert thrifty.keys() == usual.keys()
    assert thrifty.total() < 0.6 * usual.total()


def test_a_number_that_comes_back_after_a_gap_or_an_end_is_a_new_sighting():
    line = {"camera": "a", "track": 7, "embedding": [1, 2]}
    lines = [line | {"time": 100}, line | {"time": 101}, line | {"time": 200, "end": True}, line | {"time": 201}]
    first, second, third, fourth = (observation.sighting for observation in observe(lines))
    assert first == second
    assert len({second, third, fourth}) == 3


def test_detections_with_no_numbers_are_joined_by_their_boxes():
    tracked, untracked = (observe(detections(stream)) for stream in (DENSE, drop_track_numbers(DENSE)))
    pairs = Counter((a.sighting, b.sighting) for a, b in zip(tracked, untracked, strict=True))
    assert len(pairs) < 1.3 * len(crops_by_sighting(tracked))


@pytest.mark.parametrize("fault", [break_tracks, swap_tracks])
def test_a_piece_of_a_pass_names_the_piece_that_it_follows(fault):
    latest, right = {}, []
    for whole, piece in zip(observe(detections(DENSE)), observe(detections(fault(DENSE))), strict=True):
        before, latest[whole.sighting] = latest.get(whole.sighting, piece.sighting), piece.sighting
        if before != piece.sighting:
            right.append(piece.follows == before)
    assert len(right) > 5
    assert sum(right) > 0.85 * len(right)

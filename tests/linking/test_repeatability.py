"""The links depend on the input so far, and on nothing else."""

from functools import cache

import pytest

from reid.simulation import faults
from tests.pipeline import CHANCE, Pipeline, check_contract, detections, simulated

STREAM = simulated(duration_s=420, seed=3)


@cache
def whole():
    return Pipeline().play(STREAM)


@pytest.mark.parametrize("batch", [1, 37])
def test_batches_make_no_difference(batch):
    assert Pipeline().play(STREAM, batch=batch).links == whole().links


def test_a_first_part_gives_the_same_links_up_to_the_cut():
    part = Pipeline()
    part.send(detections(STREAM[:600]))
    assert len(part.links) > 200
    assert part.links == whole().links[: len(part.links)]


def test_duplicates_change_nothing():
    assert Pipeline().play(faults.duplicate(STREAM)).links == whole().links


def test_a_replay_changes_nothing():
    pipeline = Pipeline().play(STREAM)
    pipeline.restart()
    assert pipeline.play(STREAM).links == whole().links


def test_restarts_lose_no_identity():
    pipeline = Pipeline()
    for start in range(0, len(STREAM), 97):
        pipeline.send(detections(STREAM[start : start + 97]))
        pipeline.restart()
    check_contract(pipeline.end())
    assert pipeline.standing().keys() == whole().standing().keys()
    assert [model.version for model in pipeline.models] == [model.version for model in whole().models]
    assert pipeline.score(STREAM).idf1 > whole().score(STREAM).idf1 - CHANCE


def test_sites_do_not_meet():
    both = [each | {"site": site} for each in detections(STREAM) for site in ("north", "south")]
    pipeline = Pipeline()
    pipeline.send(both)
    sites = {id: link.site for id, link in pipeline.end().standing().items()}
    assert set(sites.values()) == {"north", "south"}
    assert all(len({sites[id] for id in ids}) == 1 for ids in pipeline.identities().values())

import random

import pytest

from reid.linking import questions
from reid.messages import Link, Question
from reid.simulation.labels import operator_labels
from tests.pipeline import Pipeline, check_contract, detections, simulated

STREAM = simulated(duration_s=300, seed=1)


@pytest.fixture
def pipeline():
    return Pipeline().play(STREAM)


def groups(pipeline, least=2):
    return [ids for ids in pipeline.identities().values() if len(ids) >= least]


def identity(pipeline, id):
    return pipeline.standing()[id].identity


def test_same_joins_at_once_and_withdrawing_puts_back(pipeline):
    before = pipeline.identities()
    a, b = groups(pipeline)[0][0], groups(pipeline)[-1][-1]
    links = pipeline.label(a, b, True)
    assert identity(pipeline, a) == identity(pipeline, b)
    assert {link.reason for link in links if link.sighting == b} == {"operator"}
    assert (pipeline.standing()[b].previous.sighting, pipeline.standing()[b].probability) == (a, 1)
    assert pipeline.label(b, a, True) == []

    pipeline.label(a, b, None)
    assert pipeline.identities() == before
    assert all(link.probability != 1 for link in pipeline.standing().values())
    check_contract(pipeline)


def test_different_parts_an_identity_for_good(pipeline):
    a, *_, b = groups(pipeline, 3)[0]
    pipeline.label(a, b, False)
    pipeline.end()
    assert identity(pipeline, a) != identity(pipeline, b)
    pipeline.label(a, b, True)
    assert identity(pipeline, a) == identity(pipeline, b)
    check_contract(pipeline)


@pytest.mark.parametrize("order", [1, -1])
def test_several_labels_are_withdrawn_in_any_order(pipeline, order):
    before = pipeline.identities()
    *others, last = groups(pipeline, 4)[0]
    for other in others:
        pipeline.label(other, last, False)
    for other in others[::order]:
        pipeline.label(other, last, None)
    assert pipeline.identities() == before


def test_labels_are_transitive_and_a_contradiction_is_refused(pipeline):
    a, b, c = (ids[0] for ids in groups(pipeline)[:3])
    pipeline.label(a, b, True)
    pipeline.label(b, c, True)
    (refusal,) = pipeline.label(a, c, False)
    assert refusal.reason == "contradiction"
    assert identity(pipeline, a) == identity(pipeline, c)


def test_an_older_label_does_not_replace_a_newer(pipeline):
    a, b = (ids[0] for ids in groups(pipeline)[:2])
    pipeline.label(a, b, True, time="2027-01-04T10:00:00Z")
    assert pipeline.label(a, b, False, time="2027-01-04T09:59:00Z") == []


@pytest.mark.parametrize("seed", range(6))
def test_random_labels_are_all_obeyed(seed):
    """Among them labels on open tracks, and on sightings that have left the gallery."""
    rng, rulings = random.Random(seed), {}
    pipeline = Pipeline(gallery_size=rng.choice([25, 1000]))
    for start in range(0, len(STREAM), 40):
        pipeline.send(detections(STREAM[start : start + 40]))
        for _ in range(3):
            pool = rng.choice([list(pipeline.standing())[-12:], list(pipeline.standing()), *groups(pipeline)[-1:]])
            pair = rng.choice(list(rulings)) if rulings and rng.random() < 0.25 else tuple(sorted(rng.sample(pool, 2)))
            same = rng.choice([True, True, False, False, None])
            if all(isinstance(output, Link) for output in pipeline.label(*pair, same)):
                rulings[pair] = same
        if rng.random() < 0.2:
            pipeline.restart()
        now = {id: link.identity for id, link in pipeline.standing().items()}
        assert all((now[a] == now[b]) == same for (a, b), same in rulings.items() if same is not None)
    assert {rejection.reason for rejection in pipeline.rejected} <= {"contradiction"}
    check_contract(pipeline.end())


def test_a_label_waits_for_its_tracks():
    label = operator_labels(STREAM, 2)[0]
    pipeline = Pipeline()
    pipeline.send([label | {"same": True}], "label")
    assert pipeline.worker.matcher.status()[0].waiting_labels == 1
    pipeline.play(STREAM)
    tracks = {(link.camera, link.track): link.identity for link in pipeline.standing().values()}
    assert tracks[label["a"]["camera"], label["a"]["track"]] == tracks[label["b"]["camera"], label["b"]["track"]]
    assert pipeline.models[-1].labelled_pairs == 1


def test_a_label_on_a_track_that_never_was_is_rejected():
    pipeline = Pipeline().play(simulated(duration_s=420, seed=3))
    side = {"camera": "c1", "track": "nobody", "time": STREAM[0][0]["time"]}
    (rejection,) = pipeline.send([{"a": side, "b": side | {"track": "1"}, "same": True}], "label")
    assert rejection.reason == "expired"


def test_answers_to_questions_recalibrate():
    stream = simulated(duration_s=600, difficulty=1)
    bold, careful = Pipeline(), Pipeline()
    for pipeline, same in ((bold, True), (careful, False)):
        pipeline.send(detections(stream[:1000]))
        asked = pipeline.of(Question)
        assert len(asked) > 10
        for question in asked:
            pipeline.label(question.a.sighting, question.b.sighting, same)
        pipeline.play(stream[1000:])
    cut = stream[1000][0]["time"]
    linked = [
        sum(bool(link.previous) for link in each.standing().values() if link.first_seen > cut)
        for each in (bold, careful)
    ]
    assert linked[0] > linked[1]


def test_a_site_with_few_pairs_asks_about_matches_and_a_taught_one_only_about_doubts(monkeypatch):
    stream = simulated(duration_s=600)
    people = {(each["camera"], each["track"]): person for each, person in stream}
    lacking = Pipeline(self_teaching=False).play(stream).of(Question)
    monkeypatch.setattr(questions, "ENOUGH_PAIRS", 1)
    taught = [each for each in Pipeline().play(stream).of(Question) if each.asked_at > stream[500][0]["time"]]
    assert taught
    assert all(0.05 <= question.probability <= 0.95 for question in taught)
    best = sorted(lacking, key=lambda question: -question.worth)[:30]
    assert sum(people[each.a.camera, each.a.track] == people[each.b.camera, each.b.track] for each in best) > 20
    assert any(question.probability > 0.95 for question in lacking)

"""The trainer: what it learns, when it publishes, and what an operator can do about it."""

import numpy as np
import pytest

from reid.errors import ReidError
from reid.learning import site as training
from reid.learning.backup import export_statistics, restore_backup, save_backup
from reid.learning.fitting import fit_scorer
from reid.metric.scorer import Scorer
from reid.metric.statistics import Statistics
from reid.model import Model
from reid.model.travel import GAP_EDGES, camera_code
from reid.settings import Settings
from reid.simulation.labels import operator_labels
from reid.store import Store
from tests.pipeline import Pipeline, detections, simulated

STREAM = simulated(duration_s=900)
HALF = len(STREAM) // 2


def statistics_of(pipeline):
    return pipeline.worker.trainer.sites.followers["default"].sums.statistics(64, settle=False)


def test_models_are_numbered_and_take_effect_in_order():
    pipeline = Pipeline().play(STREAM)
    versions = [model.version for model in pipeline.models]
    assert versions == list(range(1, len(versions) + 1))
    used = [link["model"] for link in pipeline.links]
    assert used == sorted(used)
    assert (used[0], used[-1]) == (0, versions[-2])


def test_the_walk_between_two_cameras_is_found():
    stream = simulated(cameras=2, walk_s=240, duration_s=3600, arrivals_per_minute=3)
    left, walks = {}, []
    for index, (detection, person) in enumerate(stream):
        if person in left and stream[left[person]][0]["camera"] != detection["camera"]:
            walks.append(np.datetime64(detection["time"][:-1]) - np.datetime64(stream[left[person]][0]["time"][:-1]))
        left[person] = index
    travel = Pipeline().play(stream).models[-1].travel
    odds = travel.look_up(np.array(camera_code("c1")), np.array(camera_code("c2")), np.arange(len(GAP_EDGES)))
    assert GAP_EDGES[odds.argmax()] == pytest.approx(np.median(walks) / np.timedelta64(1, "s"), rel=0.3)


@pytest.mark.parametrize("same", [True, False])
def test_a_withdrawn_label_leaves_the_sums_as_they_were(same):
    pipeline = Pipeline().play(STREAM[:HALF])
    before, (a, *_, b) = statistics_of(pipeline), pipeline.standing()
    pipeline.label(a, b, same)
    assert pipeline.end().models[-1].labelled_pairs <= same
    during = statistics_of(pipeline)
    pipeline.label(a, b, None)
    after = statistics_of(pipeline.end())
    changed = "within" if same else "total"
    assert not np.allclose(getattr(during, changed), getattr(before, changed), rtol=0, atol=1e-8)
    np.testing.assert_allclose(getattr(after, changed), getattr(before, changed), rtol=0, atol=1e-8)


def test_a_live_label_gives_a_model_within_seconds():
    pipeline = Pipeline()
    pipeline.send(detections(STREAM[:HALF]), arrival=1000.0)
    a, b = next(ids for ids in pipeline.identities().values() if len(ids) > 1)[:2]
    pipeline.send([{"a": {"sighting": a}, "b": {"sighting": b}, "same": True}], "label", arrival=1000.5)
    pipeline.send([], arrival=1003.0)
    assert pipeline.models[-1].labelled_pairs == 1
    pipeline.send([], arrival=1003.2)
    assert pipeline.worker.matcher.status()[0].model == pipeline.models[-1].version


def test_a_label_outlives_its_sightings_at_a_site_that_falls_quiet():
    pipeline = Pipeline()
    pipeline.send(detections(STREAM[:300]), arrival=1000.0)
    a, *_, b = pipeline.standing()
    pipeline.send([{"a": {"sighting": a}, "b": {"sighting": b}, "same": True}], "label", arrival=1000.5)
    for later in (10, 100, 1000, 86400):
        pipeline.send([], arrival=1000.0 + later)
    pipeline.connection.execute("DELETE FROM state WHERE expires IS NOT NULL")
    pipeline.restart()
    assert pipeline.worker.trainer.sites.followers["default"].sums.weights()["labelled"] > 0


def test_labels_teach_the_distance_even_with_a_tenth_wrong():
    """They are on another day's people, so only the model can help."""
    teaching = simulated(duration_s=900)
    scores = {}
    for count, wrong in ((0, 0), (300, 0), (300, 0.1)):
        pipeline = Pipeline(self_teaching=False)
        pipeline.send(detections(teaching[:HALF]))
        pipeline.send(operator_labels(teaching[:HALF], count, wrong=wrong) if count else [], "label")
        pipeline.end().outputs.clear()
        scores[count, wrong] = pipeline.play(teaching[HALF:]).score(teaching[HALF:]).idf1
    assert scores[300, 0] > scores[0, 0] + 3
    assert scores[300, 0.1] > scores[300, 0] - 3


def test_crops_from_outside_the_stream_teach():
    pipeline = Pipeline().play(STREAM[:HALF])
    a, b = ({"camera": each["camera"], "embedding": each["embedding"]} for each in detections(STREAM[:2]))
    pipeline.send([{"a": a, "b": b, "same": False}], "label")
    people = statistics_of(pipeline).people
    pipeline.send([{"a": a, "b": b, "same": None}], "label")
    assert statistics_of(pipeline).people == pytest.approx(people - 1)


def test_a_lens_that_fails_its_check_is_refused(monkeypatch):
    pipeline = Pipeline()
    pipeline.send(detections(STREAM[:HALF]))
    good = pipeline.models[-1].lens.scorer_arrays
    monkeypatch.setattr(training, "fit_scorer", lambda *_: Scorer.euclidean(np.zeros(64), np.eye(64)[:, :2]))
    pipeline.play(STREAM[HALF:])
    assert pipeline.worker.take_counts()["refused_models"] > 0
    np.testing.assert_array_equal(pipeline.models[-1].lens.scorer_arrays["basis"], good["basis"])


def test_a_pinned_model_stays_until_it_is_unpinned():
    pipeline = Pipeline()
    pipeline.send(detections(STREAM[:HALF]))
    earlier = pipeline.models[-1].lens.version - 1
    assert pipeline.command("pin", model=10_000)[0].reason == "command"
    (pinned,) = pipeline.command("pin", model=earlier)
    assert (pinned.version, pinned.pinned) == (earlier, True)
    pipeline.restart()
    outputs = pipeline.send(detections(STREAM[HALF:-100]))
    assert not any(isinstance(output, Model) for output in outputs)
    assert pipeline.links[-1]["model"] == earlier
    (latest,) = pipeline.command("unpin")
    assert latest.version > max(model.version for model in pipeline.models[:-1])
    assert pipeline.play(STREAM[-100:]).links[-1]["model"] >= latest.version


def test_a_reset_lets_another_network_in_and_keeps_links_and_labels():
    pipeline = Pipeline().play(STREAM[:HALF])
    a, *_, b = pipeline.standing()
    pipeline.label(a, b, True)
    narrow = [(each | {"embedding": each["embedding"][:48]}, who) for each, who in STREAM[HALF:]]
    assert "length 48" in pipeline.send(detections(narrow[:1]))[0].detail
    pipeline.command("reset")
    pipeline.restart()
    assert pipeline.play(narrow[1:]).models[-1].space == "external-48"
    assert pipeline.standing()[a].identity == pipeline.standing()[b].identity
    pipeline.label(a, b, False)
    assert pipeline.standing()[a].identity != pipeline.standing()[b].identity
    assert pipeline.score(STREAM).idf1 > 70


def test_a_backup_or_a_prior_gives_a_new_worker_a_head_start(tmp_path):
    old, rest = Pipeline(), STREAM[-300:]
    old.send(detections(STREAM[:-300]))
    save_backup(Store(old.connection), "default", tmp_path / "backup")
    export_statistics(Store(old.connection), "default", old.settings).save(tmp_path / "prior")
    assert not any(id.encode() in (tmp_path / "backup").read_bytes() for id in old.standing())

    restored = Pipeline()
    restore_backup(store := Store(restored.connection), "default", tmp_path / "backup")
    store.flush()
    restored.restart()
    np.testing.assert_allclose(statistics_of(restored.play(rest[:3])).within, statistics_of(old).within, atol=1e-4)
    cold = Pipeline().play(rest).score(rest).idf1
    assert restored.play(rest).score(rest).idf1 > cold
    assert Pipeline(prior=tmp_path / "prior").play(rest).score(rest).idf1 > cold

    (refusal,) = Pipeline(prior=tmp_path / "prior").play(simulated(duration_s=60, embedding_width=32)).rejected
    assert "embedding space" in refusal.detail
    (tmp_path / "backup").write_bytes((tmp_path / "backup").read_bytes()[:-9])
    with pytest.raises(ReidError, match="damaged"):
        restore_backup(store, "default", tmp_path / "backup")


@pytest.mark.parametrize("vector", [lambda step: [1.0, 2.0], lambda step: [1.0, step % 2, 0.0, 0.0]])
def test_a_stream_with_nothing_to_learn_gives_finite_models(vector):
    pipeline = Pipeline().play(
        [(each | {"embedding": vector(step)}, who) for step, (each, who) in enumerate(STREAM[:900])]
    )
    assert all(np.isfinite(model.calibration.log_ratios).all() for model in pipeline.models)
    assert all(np.isfinite(link["distance"]) for link in pipeline.links if link["previous"])
    assert len(pipeline.standing()) > 150


@pytest.mark.parametrize(("pairs", "trusted"), [(500, False), (5000, True)])
def test_a_change_that_few_pairs_could_have_shown_does_not_pass_for_identity(pairs, trusted):
    """The first direction has never differed within a pair, and differs widely over the site."""
    within, total = np.eye(16), 3 * np.eye(16)
    within[0, 0], total[0, 0] = 0, 30
    scorer = fit_scorer(Settings(), 16, Statistics(np.zeros(16), total, within, 5000, pairs), None)
    assert (1 / scorer.ratios.min() > 20) == trusted

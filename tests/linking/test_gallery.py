"""The gallery's bounds, forgetting, and its arrays against plain loops."""

import numpy as np
import pytest

from reid.linking import site as matching
from reid.messages import Link
from reid.simulation.stream import START
from reid.times import read_time, write_time
from tests.pipeline import CHANCE, Pipeline, check_contract, detections, simulated

STREAM = simulated(duration_s=420, seed=3)


def visit_again(link, later):
    """The track of a link, as if at the same camera that long after the stream."""
    track = [each for each in detections(STREAM) if (each["camera"], each["track"]) == (link.camera, link.track)]
    shift = START + 420 + later - read_time(track[0]["time"], None)
    return [each | {"track": "again", "time": write_time(read_time(each["time"], None) + shift)} for each in track]


def gallery_of(pipeline):
    return pipeline.worker.matcher._sites.followers["default"].gallery


@pytest.mark.parametrize(("window", "linked"), [(3600, True), (100, False)])
def test_nobody_is_recognised_after_the_window(window, linked):
    pipeline = Pipeline(gallery_window=window).play(STREAM)
    last = list(pipeline.standing().values())[-1]
    pipeline.send(visit_again(last, 200))
    again = next(link for link in pipeline.end().standing().values() if link.track == "again")
    assert (again.identity == pipeline.standing()[last.sighting].identity) == linked


def test_the_gallery_is_bounded_by_count():
    pipeline = Pipeline(gallery_size=40).play(STREAM)
    assert 30 < len(gallery_of(pipeline)) <= 40
    looks = pipeline.connection.execute("SELECT count(*) FROM state WHERE name LIKE 'matcher/%/looks'").fetchone()[0]
    assert looks <= 40
    check_contract(pipeline)


def test_a_large_gallery_takes_up_a_lens_in_steps(monkeypatch):
    at_once = Pipeline().play(STREAM).score(STREAM).idf1
    monkeypatch.setattr(matching, "REFOCUS_STEP", 10)
    pipeline = Pipeline().play(STREAM)
    check_contract(pipeline)
    assert pipeline.links[-1]["model"] >= pipeline.models[-3].version
    assert pipeline.score(STREAM).idf1 > at_once - CHANCE


def test_somebody_who_stands_for_an_hour_is_linked_at_once_and_seldom():
    pipeline, first = Pipeline().play(STREAM), STREAM[0][0]
    stay = [first | {"track": "stay", "end": False, "time": write_time(START + 430 + 5 * step)} for step in range(720)]
    pipeline.send(stay)
    links = [link for link in pipeline.end().of(Link) if link.track == "stay"]
    assert links[0].decided_at == stay[0]["time"]
    assert links[-1].last_seen == stay[-1]["time"]
    assert len(links) <= 5


def test_forgetting_leaves_nothing_and_holds_after_a_replay():
    pipeline = Pipeline().play(STREAM)
    identity, ids = max(pipeline.identities().items(), key=lambda each: len(each[1]))
    pipeline.label(ids[0], ids[1], True)
    looks = [
        pipeline.worker.trainer.sites.followers["default"].sightings.look(id).astype("<f2").tobytes() for id in ids
    ]
    assert all(look in pipeline.stored() for look in looks)

    links = [output for output in pipeline.command("forget", identity=identity) if isinstance(output, Link)]
    assert [(link.sighting, link.identity, link.reason) for link in links] == [(id, None, "forgotten") for id in ids]
    assert not any(look in pipeline.stored() for look in looks)
    assert identity.encode() not in pipeline.stored()

    pipeline.connection.execute("DELETE FROM state WHERE name IN ('seen', 'cameras')")
    pipeline.restart()
    assert {pipeline.play(STREAM).standing()[id].reason for id in ids} == {"forgotten"}
    assert pipeline.label(ids[0], ids[1], True)[0].reason == "expired"
    assert pipeline.command("forget", identity=identity)[0].reason == "command"


def test_everything_about_people_expires():
    pipeline = Pipeline().play(STREAM)
    a, b = list(pipeline.standing())[:2]
    pipeline.label(a, b, True)
    pipeline.end()
    pipeline.connection.execute("UPDATE state SET expires = expires - 31 * 86400")
    pipeline.restart()
    assert not any(id.encode() in pipeline.stored() for id in pipeline.standing())
    later = [(each | {"time": write_time(read_time(each["time"], None) + 31 * 86400)}, who) for each, who in STREAM]
    pipeline.outputs.clear()
    assert pipeline.play(later).links[0]["model"] > 0
    assert pipeline.score(later).idf1 > 80


def test_comparisons_agree_with_plain_loops():
    pipeline = Pipeline().play(STREAM)
    gallery, sightings = gallery_of(pipeline), pipeline.worker.matcher._sites.followers["default"].sightings
    rows = np.arange(0, len(gallery), 7)
    distances, passages = gallery.distances(rows, rows), gallery.passages(rows, rows)
    records = [sightings.get(gallery.ids[row]) for row in rows]
    prepared = [gallery.lens.prepare(sightings.look(each.id)[None], [each.camera]) for each in records]
    for i, a in enumerate(records):
        for j, b in enumerate(records[:i]):
            early, late = sorted((a, b), key=lambda each: each.start)
            assert distances[i, j] == pytest.approx(
                gallery.lens.scorer.pair_distances(prepared[i], prepared[j])[0], abs=0.05
            )
            assert passages.seconds[i, j] == late.start - early.stop
            assert passages.together[i, j] == (a.camera == b.camera and late.start <= early.stop)


def test_a_broken_track_weighs_as_one_sighting():
    """Here the pieces have the very same look, so that only their number differs."""
    pipeline = Pipeline().play(STREAM)
    first, second, third = (pipeline.standing()[id] for id in max(pipeline.identities().values(), key=len)[:3])
    line = visit_again(second, 0)[0] | {"end": True, "box": None}
    start = read_time(line["time"], None)
    pipeline.send([line | {"track": f"piece {n}", "time": write_time(start + 2 * n)} for n in range(3)])
    pieces = [id for id, link in pipeline.standing().items() if link.track.startswith("piece")]
    weigh = pipeline.worker.matcher._sites.followers["default"]._evidence.weigh
    one, three = weigh([third.sighting], [[first.sighting, pieces[0]], [first.sighting, *pieces]])
    assert three.likeness == pytest.approx(one.likeness, abs=0.02)


def test_a_question_s_partner_is_the_best_for_its_own_sighting_in_a_long_identity():
    matcher = Pipeline().play(STREAM).worker.matcher._sites.followers["default"]
    ids = sorted(matcher.gallery.ids, key=matcher.gallery.order)
    for start in range(20, 60, 5):
        ours, theirs = ids[start : start + 15], ids[:10]
        assert matcher._evidence.weigh(ours, [theirs])[0].best == matcher._evidence.weigh(ours[-1:], [theirs])[0].best

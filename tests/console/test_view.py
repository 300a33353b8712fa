import random
import sqlite3
from pathlib import Path

import pytest

from reid.errors import ReidError
from reid.events import Target
from reid.messages import Rejected
from reid.settings import DAY, Settings
from reid_services.console import overview, sightings
from reid_services.console.view import View, schema
from reid_services.console.view.labels import ruling
from tests.console.messages import T, crop, link, order, question, verdict


@pytest.fixture
def db():
    return sqlite3.connect(":memory:", isolation_level=None)


def column(db, query):
    return sorted(value for (value,) in db.execute(query))


def interleaved(seed, *topics):
    """Each topic keeps its own order."""
    turns = [index for index, topic in enumerate(topics) for _ in topic]
    random.Random(seed).shuffle(turns)
    remaining = [iter(topic) for topic in topics]
    return [next(remaining[turn]) for turn in turns]


@pytest.mark.parametrize("seed", range(40))
def test_a_forgotten_person_is_gone_in_whatever_order_the_topics_are_read(db, seed):
    # "gone" has a crop that no link lists, and one that comes after the erasure. Track "swap" passes to her midway.
    events = [crop("kept"), crop("gone"), crop("unlisted", "gone"), crop("swap"), crop("hers", "swap")]
    events += [crop("hers too", "swap"), verdict("kept", "gone", False), verdict("kept", "swap", True)]
    events += [order("erase", "gone", "hers"), crop("late", "gone"), crop("later", "swap")]
    links = [link("kept", "A"), link("swap", "C"), link("gone", "B"), link("hers", "B")]
    links += [link("gone", None), link("hers", None)]
    questions = [question("kept", "gone"), question("kept", "swap")]
    View(db, Settings()).take(interleaved(seed, events, links, questions, [order("erase", "gone", "hers")]), T)

    assert column(db, "SELECT jpeg FROM view_crop_data") == [b"picture of kept"]
    assert column(db, "SELECT id FROM view_sightings") == ["kept", "swap"]
    assert column(db, "SELECT b FROM view_labels") == column(db, "SELECT b FROM view_questions") == ["swap"]


def test_a_replay_does_not_bring_a_forgotten_person_back(db):
    view, person = View(db, Settings()), [crop("a"), link("a", "A")]
    view.take([*person, link("a", None)], T)
    view.expire(T + 29 * DAY)
    view.take(person, T + 29 * DAY)
    assert column(db, "SELECT id FROM view_crops UNION SELECT id FROM view_sightings") == []


def test_one_site_cannot_erase_at_another(db):
    View(db, Settings()).take([crop("a"), link("a", "A"), order("erase", "a", site="other")], T)
    assert sightings.get_sighting(db, "a").pictures == ["a"]


def test_crops_expire_first_and_then_everything(db):
    view = View(db, Settings())
    view.take([crop("a"), crop("b"), link("a", "A"), question("a", "b"), verdict("a", "b", True)], T)
    view.expire(T + 3 * DAY - 1)
    assert sightings.get_sighting(db, "a").pictures == ["a"]
    view.expire(T + 3 * DAY)
    assert sightings.get_sighting(db, "a").pictures == []
    assert column(db, "SELECT number FROM view_crop_data") == []
    view.expire(T + 30 * DAY)
    assert not [name for name in schema.EXPIRING if column(db, f"SELECT 1 FROM view_{name}")]


def test_a_crop_does_not_outlive_the_link_by_which_it_could_be_erased(db):
    view = View(db, Settings(keep_links=60))
    view.take([crop("a"), link("a", "A")], T)
    view.expire(T + 60)
    assert column(db, "SELECT number FROM view_crop_data") == []


@pytest.mark.parametrize("seed", range(20))
def test_labels_stand_as_in_the_stages_in_whatever_order_the_topics_are_read(db, seed):
    by_track = Target(camera="lobby", track="7", time=T + 3)
    labels = [verdict(by_track, "b", True), verdict("b", "c", True, T + 9), verdict("c", "b", False, T + 1)]
    labels += [verdict("c", "d", True), verdict("c", "d", False, origin="refused")]
    labels += [verdict("d", "e", True), verdict("d", "e", None)]
    links = [link("earlier", "X", time=T - 99, track="7"), link("a", "A", track="7")]
    links.append(link("a", "A", track="7", revision=2, seconds=5))
    questions = [question(*pair) for pair in ("ab", "bc", "cd", "de")]
    refusals = [Rejected("refused", "contradiction", "because")]
    View(db, Settings()).take(interleaved(seed, labels, links, questions, refusals), T)

    assert [ruling(db, "default", *pair).same for pair in ("ab", "bc", "cd", "de")] == [True, True, True, None]
    assert ruling(db, "default", "c", "d").refusal == "because"
    assert column(db, "SELECT a || b FROM view_questions WHERE open") == ["de"]


def test_a_slow_clock_is_reported_and_its_sightings_are_put_in_their_place(db):
    view = View(db, Settings())
    view.take([crop("a", time=T + 10), link("a", "A", time=T + 10, lag=1.5)], T)
    view.take([crop("b", camera="slow", time=T - 580), link("b", "A", camera="slow", time=T - 580, lag=600)], T)
    assert {each.camera: each.offset for each in overview.cameras(db, "default", T)} == {"lobby": 0, "slow": 600}
    assert [each.sighting for each in sightings.get_identity(db, "A").sightings] == ["a", "b"]
    found = sightings.within(db, sightings.Scope("default", since=T + 15, until=T + 25), 10, 0)
    assert [each.sighting for each in found] == ["b"]


def test_a_camera_has_its_rate_until_it_falls_silent(db):
    View(db, Settings()).take([crop(str(second), time=T + second) for second in range(0, 3000, 2)], T)
    (busy,), (silent,) = (overview.cameras(db, "default", now) for now in (T, T + 600))
    assert busy.rate == pytest.approx(30, abs=0.5)
    assert (silent.rate, silent.silence) == (0, 600)


def test_a_view_of_the_first_format_still_opens(db):
    db.executescript(Path(__file__).with_name("view-format-1.sql").read_text())
    view = View(db, Settings())
    view.take([crop("c"), link("c", "A", time=T + 9)], T)
    assert [each.pictures for each in sightings.get_identity(db, "A").sightings] == [["a"], ["b"], ["c"]]
    assert ruling(db, "default", "a", "b").same
    assert [each.counts[-1] for each in overview.cameras(db, "default", T)] == [3]


def test_a_view_from_a_later_release_is_refused(db):
    View(db, Settings())
    db.execute("UPDATE view_format SET format = format + 1")
    with pytest.raises(ReidError, match="upgrade"):
        View(db, Settings())

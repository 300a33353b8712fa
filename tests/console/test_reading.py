import base64
import csv
import io
import sqlite3

import numpy as np
import pytest

from reid.metric.scorer import Scorer
from reid.model.lens import CameraMeans, Lens
from reid.model.travel import GAP_EDGES, GAPS, Travel, camera_code, route_code
from reid.settings import Settings
from reid.store import encode
from reid_services.console import likeness, overview
from reid_services.console.sightings import Scope
from reid_services.console.view import View
from tests.console.messages import T, crop, link, question, verdict
from tests.console.world import CAMERAS, FORMULA, identities, stream


def names(answer):
    return [each["sighting"] for each in answer.json()["sightings"]]


def test_a_search_by_camera_and_time_agrees_with_a_plain_filter(admin):
    every = sorted((each for group in identities(admin) for each in group), key=lambda each: each["start"])
    since, until = every[10]["stop"], every[-10]["start"]
    for camera in (*CAMERAS.values(), None):
        query = {"since": since, "until": until, "limit": 7} | ({"camera": camera} if camera else {})
        found, more = [], True
        while more:
            page = admin.get("/api/search", params=query | {"skip": len(found)})
            found, more = found + names(page), page.json()["more"]
        wanted = [each for each in every if camera in (None, each["camera"])]
        wanted = [each["sighting"] for each in wanted if each["stop"] >= since and each["start"] <= until]
        assert wanted and sorted(found) == sorted(wanted)
    assert names(admin.get("/api/search", params={"camera": "' OR 1 --"})) == []
    assert names(admin.get("/api/search", params={"site": "elsewhere"})) == []


@pytest.mark.parametrize(
    "query", ["since=noon", "since=2027-01-04T09:00", "since=9&until=8", "limit=0", f"skip={2**64}"]
)
def test_a_bad_search_is_refused(admin, query):
    assert admin.get(f"/api/search?{query}").status_code == 422


def test_the_cursor_gives_each_sighting_once(admin):
    found, cursor = [], 0
    while (page := admin.get(f"/api/links?after={cursor}&limit=9").json())["links"]:
        found, cursor = found + page["links"], page["cursor"]
    assert len({each["sighting"] for each in found}) == len(found) == sum(map(len, identities(admin)))


def test_a_photo_finds_its_person(admin):
    detection = stream()[40][0]
    photo = base64.b64decode(detection["crop"])
    best = admin.post("/api/search/photo", content=photo).json()["sightings"][:3]
    assert (detection["camera"], detection["track"]) in {(each["camera"], each["track"]) for each in best}
    assert "cut short" in admin.post("/api/search/photo", content=photo[:-200]).json()["detail"]


def test_an_export_is_the_whole_path_and_holds_no_formula(admin):
    group = next(each for each in identities(admin) if {one["camera"] for one in each} == set(CAMERAS.values()))
    text = admin.get(f"/api/identities/{group[0]['identity']}/export").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["sighting"] for row in rows} == {each["sighting"] for each in group}
    assert {row["camera"] for row in rows} == set(CAMERAS.values()) - {FORMULA} | {f"'{FORMULA}"}


@pytest.fixture
def crowd(monkeypatch):
    """300 sightings of two crops each, in many small blocks, under plain cosine distance."""
    monkeypatch.setattr(likeness, "BLOCK", 32)
    db, rng = sqlite3.connect(":memory:", isolation_level=None), np.random.default_rng(0)
    view, looks = View(db, Settings()), rng.normal(size=(300, 16))
    lens = Lens(1, CameraMeans(np.zeros(16), {}), Scorer("cosine", np.zeros(16), None, np.ones(16)).to_arrays())
    db.execute("INSERT INTO view_lenses VALUES ('default', 1, 'space', ?)", (encode(lens),))

    def add(numbers):
        for number in numbers:
            id, where = str(number), {"time": T + number, "camera": f"c{number % 3}"}
            crops = [crop(id + tail, id, vector=looks[number] + rng.normal(0, 0.2, 16), **where) for tail in ("", "b")]
            view.take([*crops, link(id, id, [id, id + "b"], **where)], T)

    return db, add, looks


def test_a_search_by_likeness_agrees_with_comparing_every_sighting(crowd):
    db, add, looks = crowd
    search = likeness.Likeness().search
    for known in (100, 110, 300):  # The index grows between searches.
        add(range(db.execute("SELECT count(*) FROM view_sightings").fetchone()[0], known))
        means = np.array([likeness.look_of(db, str(number), "space") for number in range(known)])
        ranking = np.argsort(-(means @ looks[7]) / np.linalg.norm(means, axis=1)).tolist()
        for scope, wanted in [
            (Scope("default"), ranking),
            (
                Scope("default", "c2", T + 50, T + 250),
                [each for each in ranking if each % 3 == 2 and 50 <= each <= 250],
            ),
            (Scope("default", "nowhere"), []),
            (Scope("default", until=T - 1), []),
        ]:
            found = search(db, scope, looks[7].astype(np.float32), "", 8)
            assert ([int(each.sighting) for each in found.sightings], found.reached) == (wanted[:8], None)


def test_a_search_by_likeness_says_where_it_stopped(crowd, monkeypatch):
    db, add, looks = crowd
    add(range(300))
    monkeypatch.setattr(likeness, "MOST_BLOCKS", 4)
    found = likeness.Likeness().search(db, Scope("default"), looks[7].astype(np.float32), "", 100)
    assert found.reached == min(each.start for each in found.sightings)
    assert 48 <= len(found.sightings) <= 65


def test_routes_give_the_walks_that_the_model_holds():
    codes = {route_code(camera_code(a), camera_code(b)): (a, b) for a, b in ("ab", "ba", "aa", "bc")}
    gaps = {("a", "b"): GAP_EDGES.searchsorted(40), ("b", "a"): 0, ("a", "a"): 9, ("b", "c"): 0}
    odds = np.full((2 + len(codes), GAPS), 0.001)
    for row, code in enumerate(sorted(codes)):
        odds[2 + row, gaps[codes[code]]] = 0.002 if codes[code] == ("b", "c") else 0.3
    odds[2:] += 0.05 * odds[2:].max(axis=1, keepdims=True)  # A tail, wider than any peak.
    found = overview.routes(Travel(np.array([*sorted(codes), 2**63 - 1]), odds), list("abc"))
    walks = {each.origin + each.destination: each.seconds for each in found}
    assert walks == {"ab": pytest.approx(40, abs=4), "ba": 0, "bc": 0}


def test_calibration_sets_answers_against_what_we_said():
    db = sqlite3.connect(":memory:", isolation_level=None)
    answers = [(0.1, False)] * 3 + [(0.1, True), (0.9, True), (1.0, False), (0.5, None)]
    for number, (probability, same) in enumerate(answers):
        View(db, Settings()).take([question("a", str(number), probability), verdict("a", str(number), same)], T)
    learning = overview.learning(db, "default")
    bins = [(each.probability, each.share, each.answers) for each in learning.calibration]
    assert bins == [pytest.approx((0.1, 0.25, 4)), pytest.approx((0.95, 0.5, 2))]
    assert (learning.labels, learning.answers, learning.overruled) == (6, 6, 2)

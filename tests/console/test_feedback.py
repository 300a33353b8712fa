import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec import json

from reid.events import Raw
from reid_services.console import review
from reid_services.console.examples import read_examples
from reid_services.console.view import View
from reid_services.embedded.folder import own
from reid_services.embedded.outbox import Outbox
from reid_services.embedded.worker import Worker, drain_inbox
from tests.console.messages import crop, link, question
from tests.console.world import bytes_in, identities, label


def dealt(client, count=1):
    questions = client.post(f"/api/review/next?count={count}").json()["questions"]
    return [(each["a"]["sighting"], each["b"]["sighting"]) for each in questions]


def pair(client, a, b):
    return client.get(f"/api/pairs/{a['sighting']}/{b['sighting']}").json()


def ids(group):
    return {each["sighting"] for each in group}


def group_of(client, sighting):
    return next(ids(group) for group in identities(client) if sighting["sighting"] in ids(group))


@pytest.fixture
def asked(served):
    """Replaces the site's questions with twenty of known worth."""
    pairs = [(f"a{number:02}", f"b{number:02}") for number in range(20)]
    with served.console.reading() as db:
        db.execute("DELETE FROM view_questions")
        messages = [each for ids in pairs for id in ids for each in (crop(id), link(id, id))]
        messages += [question(*ids, worth=-rank) for rank, ids in enumerate(pairs)]
        messages.append(question("a00", "b01", worth=-0.5))
        View(db, served.console.settings).take(messages, time.time())
    return pairs


def test_the_worthiest_pairs_come_first_and_stay_with_their_operator(served, asked):
    ann, bob = served.client("operator", "ann"), served.client("operator", "bob")
    assert dealt(ann, 2) == dealt(ann, 2) == asked[:2]  # The second worthiest shares a sighting, so it waits.
    assert dealt(bob) == [asked[2]]
    assert dealt(ann, 20) == [*asked[:2], *asked[3:], ("a00", "b01")]


def test_operators_who_ask_at_once_never_get_the_same_pair(served, asked):
    clients = [served.client("operator", "one name") for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        hands = list(pool.map(lambda client: dealt(client, 3), clients))
    assert len({pair for hand in hands for pair in hand}) == 18


def test_a_pair_goes_to_another_once_skipped_or_abandoned(served, asked, monkeypatch):
    ann, bob = served.client("operator", "ann"), served.client("operator", "bob")
    (first,) = dealt(ann)
    skip = dict(zip("ab", first, strict=True))
    ann.post("/api/review/skip", json=skip)
    assert first not in dealt(ann, 20)
    ann.post("/api/review/skip", json=skip | {"skipped": False})
    assert dealt(ann) == [first]
    ann.post("/api/review/skip", json=skip)
    monkeypatch.setattr(review, "LEASE_S", -1)
    assert dealt(bob) == dealt(served.client("operator", "cat")) == [first]


def test_an_answered_pair_is_not_dealt_while_its_label_is_on_its_way(served, asked, admin):
    (first,) = dealt(admin)
    admin.post("/api/labels", json=label(*({"sighting": id} for id in first), True))
    assert first not in dealt(admin, 20) + dealt(served.client("operator"), 20)


def test_a_label_changes_the_links_and_withdrawing_it_restores_them(served, admin, state):
    before = identities(admin)
    a, b = before[0][:2]
    # An earlier label on the pair, by a clock far ahead, must not outrank the operator's.
    earlier = label(a, b, True) | {"time": "2090-01-01T00:00:00Z"}
    served.attendant.send("label", [json.encode(earlier)])
    served.attendant.attend()
    cursor = admin.get("/api/links").json()["cursor"]

    by_track = {name: a[name] for name in ("camera", "track")} | {"time": a["last_seen"]}
    assert admin.post("/api/labels", json=label(a, b, False) | {"a": by_track}).status_code == 202
    served.attendant.attend()
    assert pair(admin, a, b).items() >= {"same": False, "linked": False}.items()
    assert "operator" in {each["reason"] for each in admin.get(f"/api/links?after={cursor}").json()["links"]}
    assert admin.get("/api/model").json()["moved"] > 0
    examples = read_examples(served.console.settings, state)
    assert examples.labels == [(*sorted(ids([a, b])), False)]
    assert len(examples.sightings) == sum(map(len, before))

    admin.post("/api/labels", json=label(a, b, None))
    served.attendant.attend()
    assert group_of(admin, a) == ids(before[0])
    assert read_examples(served.console.settings, state).labels == []


def test_a_label_that_contradicts_the_others_comes_back_with_the_reason(served, admin):
    a, b, c = identities(admin)[0][:3]
    for each in (label(a, b, True), label(b, c, True), label(a, c, False)):
        admin.post("/api/labels", json=each)
    served.attendant.attend()
    assert pair(admin, a, c)["same"] is None
    assert "cannot differ" in pair(admin, a, c)["refusal"]


def test_joining_moves_every_sighting_and_one_can_then_be_taken_out(served, admin):
    groups = identities(admin)
    # One person cannot be twice in a frame, so take two who are never in view together.
    ours, theirs = next(
        (one, other)
        for one in groups
        for other in groups
        if min(len(one), len(other)) > 1 and one[-1]["stop"] < other[0]["start"]
    )
    sent = admin.post(f"/api/identities/{ours[0]['identity']}/join", json={"other": theirs[0]["identity"]}).json()
    served.attendant.attend()
    assert group_of(admin, ours[0]) == ids(ours + theirs)

    anchor = {"sighting": sent["labels"][-1]["a"]}  # The most labels tie this one.
    admin.post(f"/api/sightings/{anchor['sighting']}/take-out")
    served.attendant.attend()
    assert group_of(admin, anchor) < ids(ours + theirs)
    with served.console.reading() as db:
        assert not db.execute("SELECT refusal FROM view_labels WHERE refusal IS NOT NULL").fetchall()


def test_erasing_leaves_no_byte_of_a_crop_or_vector_in_the_folder(served, admin, state):
    person, other, *_ = identities(admin)
    crops = [id for each in person for id in each["pictures"]]
    with served.console.reading() as db:
        query = (
            "SELECT substr(vector, 100, 64), substr(jpeg, -100, 64) FROM view_crops JOIN view_crop_data USING (number)"
        )
        traces = [trace for id in crops for trace in db.execute(f"{query} WHERE id = ?", (id,)).fetchone()]
    assert sum(trace in bytes_in(state) for trace in traces) > len(crops)
    admin.get(f"/api/search/like/{other[0]['sighting']}")
    held = served.console.likeness._indexes["default"].blocks[0]
    before = len(held.prepared)

    assert admin.delete(f"/api/identities/{person[0]['identity']}").status_code == 202
    served.attendant.attend()
    served.console.keep_house()
    assert {admin.get(f"/api/crops/{id}").status_code for id in crops} == {404}
    assert admin.get(f"/api/identities/{person[0]['identity']}").status_code == 404
    assert len(held.prepared) <= before - len(crops)
    stored = bytes_in(state)
    assert not [trace for trace in traces if trace in stored]
    assert group_of(admin, other[0]) == ids(other)


def test_a_site_is_rolled_back_and_released(served, admin):
    latest = admin.get("/api/model").json()
    earlier = [each["version"] for each in latest["versions"] if each["kept"]][-1]
    assert admin.put("/api/model/pin", json={"version": 9999}).status_code == 409
    admin.put("/api/model/pin", json={"version": earlier})
    served.attendant.attend()
    assert admin.get("/api/model").json().items() >= {"version": earlier, "pinned": True}.items()
    admin.delete("/api/model/pin")
    served.attendant.attend()
    assert admin.get("/api/model").json().items() >= {"version": latest["version"], "pinned": False}.items()


def test_a_refused_command_and_a_reset_show(served, admin):
    served.attendant.send("command", [b'{"action": "forget", "identity": "nobody"}', b'{"action": "reset"}'])
    served.attendant.attend()
    status = admin.get("/api/status").json()
    assert "no identity 'nobody'" in status["refusal"]["detail"]
    assert status["sites"] == {"default": None}


def test_the_console_gives_way_to_a_worker_and_takes_up_what_it_did(served, admin, state):
    first, second, third, *_ = identities(admin)
    settings = served.console.settings
    admin.post("/api/labels", json=label(*first[:2], False))
    served.attendant.attend()
    with own(state) as db:
        admin.post("/api/labels", json=label(*second[:2], False))
        served.attendant.attend()
        assert pair(admin, *second[:2])["linked"]
        Worker(settings, db, Outbox(db, None)).step([Raw("label", json.encode(label(*third[:2], False)), "")])
    assert not pair(admin, *second[:2])["linked"]

    # Stages that had stayed loaded would not know of the worker's label, and could not withdraw it.
    admin.post("/api/labels", json=label(*third[:2], None))
    served.attendant.attend()
    assert pair(admin, *third[:2])["linked"]
    assert drain_inbox(settings, state) == []


def test_what_cannot_be_a_label_is_refused_with_its_cause(served, admin):
    a, b = identities(admin)[0][:2]
    good = label(a, b, True)
    for body, status, cause in [
        (good | {"same": "no"}, 422, "same"),
        ({"a": good["a"], "b": good["b"]}, 422, "same"),
        (good | {"b": {}}, 422, "Each side"),
        (good | {"b": {"camera": "c", "track": 1, "time": "noon"}}, 422, "RFC 3339"),
        (good | {"b": {"sighting": "gone"}}, 404, "expired"),
        (label(a, a, True), 409, "same sighting"),
    ]:
        answer = admin.post("/api/labels", json=body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
    for text in (b"{", b"[" * 8000, b"\xff", b'{"a": {"sighting": "\\ud800"}, "b": {}, "same": NaN}'):
        assert admin.post("/api/labels", content=text, headers={"Content-Type": "application/json"}).status_code < 500
    served.attendant.attend()
    assert admin.get("/api/model").json()["labels"] == 0

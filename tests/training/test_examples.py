from typing import NamedTuple

import numpy as np
import pytest
import simplejpeg
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from reid.errors import ReidError
from reid.training.batches import CROPS, PEOPLE, Sampler, varied
from reid.training.examples import Examples, evenly, labelled_examples
from reid.training.found import found_examples, obeying


class Sighting(NamedTuple):
    sighting: str
    identity: str
    camera: str = "door"
    crops: tuple = (simplejpeg.encode_jpeg(np.zeros((20, 10, 3), np.uint8)),) * 2


def sightings(identities):
    return [Sighting(str(at), str(identity)) for at, identity in enumerate(identities)]


def examples(people):
    return Examples(np.zeros(len(people)), np.array(people, str), np.zeros(len(people)), np.arange(len(people)))


def test_a_folder_is_read_without_its_broken_crops(tmp_path):
    for name, shade in (("ann/1.png", 10), ("ann/3.png", 30), ("bo/1.bmp", 50)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (30, 70), (shade, 0, 0)).save(tmp_path / name)
    (tmp_path / "ann/2.jpg").write_bytes(b"broken")
    found = labelled_examples(tmp_path, (skipped := []).append)
    assert found.pictures.shape == (3, 128, 64, 3)
    assert (found.people.tolist(), found.pictures[:, 0, 0, 0].tolist()) == (["ann", "ann", "bo"], [10, 30, 50])
    assert ["2.jpg" in message for message in skipped] == [True]


def test_held_out_people_are_not_trained_on_and_mostly_stay_when_more_come():
    training, held = examples([*range(500), *range(400)]).split()
    assert len(set(held.people)) == 20 == len(held.people) / 2
    assert not set(held.people) & set(training.people)
    assert len(set(held.people) & set(examples([*range(420)] * 2).split()[1].people)) >= 18


@pytest.mark.parametrize("people", [[], [1] * 50, range(50), [*range(7)] * 3])
def test_too_few_people_are_refused(people):
    with pytest.raises(ReidError, match="at least 8 people"):
        examples(list(people)).split()


def test_thinning_takes_from_those_who_have_most():
    people = np.array(list("abcbcccccc"))
    assert sorted(people[evenly(people, 6)]) == list("abbccc")
    assert evenly(people, 99).tolist() == list(range(10))


def test_labels_join_and_part_the_workers_identities():
    people = obeying(sightings("aaabbc"), [("2", "5", True), ("0", "2", False), ("1", "3", True)])
    assert np.unique(people, return_inverse=True)[1].tolist() == [0, 0, 1, 0, 0, 1]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=12), st.data())
@settings(derandomize=True, deadline=None)
def test_every_consistent_label_is_obeyed(found_and_true, data):
    found, truth = zip(*found_and_true, strict=True)
    rows = st.integers(0, len(found) - 1)
    pairs = data.draw(st.lists(st.tuples(rows, rows), max_size=12))
    people = obeying(sightings(found), [(str(a), str(b), truth[a] == truth[b]) for a, b in pairs])
    assert [people[a] == people[b] for a, b in pairs] == [truth[a] == truth[b] for a, b in pairs]


def test_people_seen_once_are_left_out():
    found = found_examples(sightings("aba"), [])
    assert (found.people.tolist(), found.visits.tolist()) == (["a"] * 4, [0, 0, 2, 2])


@pytest.mark.parametrize("count", [3, 40])
def test_a_batch_has_a_few_crops_each_of_different_people(count):
    rng = np.random.default_rng(0)
    people = rng.permutation(np.repeat(np.arange(count), rng.integers(1, 9, count)))
    batch = people[Sampler(people, rng.integers(3, size=len(people))).draw(rng)]
    assert np.unique(batch, return_counts=True)[1].tolist() == [CROPS] * min(count, PEOPLE)


def test_varied_crops_stay_upright_and_are_mirrored_half_the_time():
    picture, rng = np.zeros((128, 64, 3), np.uint8), np.random.default_rng(0)
    picture[:64, :32] = 200
    copies = np.array([varied(picture, (96, 48), rng) for _ in range(200)])
    quarters = copies.reshape(200, 2, 48, 2, 24, 3).mean(axis=(2, 4, 5)).reshape(200, 4).argmax(axis=1)
    assert np.bincount(quarters, minlength=4) == pytest.approx([100, 100, 0, 0], abs=20)

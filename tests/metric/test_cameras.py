import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from reid.metric.cameras import CameraOffsets, stress_camera_changes
from reid.metric.discriminant import Discriminant
from tests.metric.population import Population


def test_without_people_an_offset_is_the_cameras_shrunk_mean_and_an_unknown_camera_has_none():
    vectors, cameras = Population().draw(40, 1)[0], np.repeat(["dock", "gate"], [30, 10])
    offsets = CameraOffsets().fit(vectors, cameras)
    expected = vectors[30:] - (vectors[30:].mean(axis=0) - vectors.mean(axis=0)) / 2
    assert_allclose(offsets.transform(vectors, cameras)[30:], expected)
    assert_array_equal(offsets.transform(vectors[:1], ["roof"]), vectors[:1])


def test_with_people_a_camera_is_not_blamed_for_who_lingers_before_it():
    random, people = np.random.default_rng(0), np.repeat(np.arange(200), 10)
    identities = random.standard_normal(200)[people]
    cameras = (random.random(2000) < np.where(identities > 0, 0.8, 0.2)).astype(int)
    vectors = (identities + 3 * cameras + 0.3 * random.standard_normal(2000))[:, None]
    knowing, blind = (CameraOffsets().fit(vectors, cameras, labels).offsets_ for labels in (people, None))
    assert_allclose(knowing[1] - knowing[0], 3, atol=0.07)
    assert blind[1] - blind[0] > 3.7


def test_stress_stretches_only_the_change_between_cameras_of_people_with_repeats():
    vectors = np.array([[0.0], [2], [8], [10], [1], [5], [3], [7]])
    stressed = stress_camera_changes(vectors, list("aaaabbcc"), [1, 1, 2, 2, 1, 2, 1, 1])
    shift = 4 * np.sqrt(1.5) - 4
    assert_allclose(stressed.ravel(), [-shift, 2 - shift, 8 + shift, 10 + shift, 1, 5, 3, 7])
    given = Discriminant().fit(vectors, list("aaaabbcc"), [1, 1, 2, 2, 1, 2, 1, 1])
    assert_allclose(given.statistics_.within, Discriminant().fit(stressed, list("aaaabbcc")).statistics_.within)

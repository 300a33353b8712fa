import numpy as np

from reid.simulation.crops import photograph, random_scene, varied_crops
from reid.simulation.pedestrians import random_pedestrian


def test_varied_crops_depend_on_the_seed_alone():
    crops = np.array(list(varied_crops(20, seed=1)))
    assert (crops.shape, crops.dtype) == ((20, 128, 64, 3), np.uint8)
    assert np.array_equal(crops[:10], list(varied_crops(10, seed=1)))
    assert not np.array_equal(crops, list(varied_crops(20, seed=2)))


def test_tops_run_from_black_to_white_and_through_every_hue():
    chests = np.array([crop[35:55, 24:40].mean(axis=(0, 1)) for crop in varied_crops(400)])
    assert (chests.max(axis=1) < 60).mean() > 0.05
    assert (chests.min(axis=1) > 160).mean() > 0.05
    vivid = chests[np.ptp(chests, axis=1) > 50]
    assert len({tuple(np.argsort(colour)) for colour in vivid}) == 6


def test_a_person_looks_more_like_themselves_than_like_others():
    rng = np.random.default_rng(0)
    scene, people = random_scene(rng), [random_pedestrian(rng) for _ in range(30)]
    first, second = (
        np.array([photograph(rng, scene, each, 0, stride)[:, 20:44].mean(axis=1).ravel() for each in people])
        for stride in (0, 1)
    )
    nearest = np.linalg.norm(first[:, None] - second, axis=2).argmin(axis=1)
    assert (nearest == np.arange(30)).mean() > 0.5

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file as load_arrays
from safetensors.torch import load_file
from torchvision.models import resnet50
from torchvision.models.feature_extraction import create_feature_extractor
from torchvision.transforms.functional import normalize

from reid.embedding.inputs import resized
from reid.embedding.network import network_for
from reid.embedding.recipe import COLOURS, DEFAULT, FAST, RECIPES
from reid.embedding.selftest import agreement
from reid.errors import ReidError
from reid.metric.projection import unit_length
from reid.settings import Settings
from reid.simulation.crops import photograph, random_scene
from reid.simulation.pedestrians import random_pedestrian


@pytest.fixture(scope="module")
def network():
    return network_for(Settings(device="cpu"))


def bell(length, centre, sigma):
    weights = np.exp(-0.5 * (((np.arange(length) + 0.5) / length - centre) / sigma) ** 2)
    return weights / weights.sum()


def plain_colours(picture):
    """Each cell's share of every bin (bins, height, width)."""
    height, width = picture.shape[0] // 4, picture.shape[1] // 4
    logs = np.log(picture.reshape(height, 4, width, 4, 3).mean(axis=(1, 3)) + 10)
    ratios = logs @ np.array([[1, -1, 0], [0.5, 0.5, -1]]).T
    redness, yellowness = np.moveaxis(0.5 + 0.6 * ratios / (abs(ratios) + 0.15), 2, 0)
    brightness = (np.sqrt(np.exp(logs.mean(axis=2)) / 265) - 0.25) / 0.7
    shares = (
        [np.interp(values, np.linspace(0, 1, bins), peak) for peak in np.eye(bins)]
        for values, bins in ((redness, 7), (brightness, 6), (yellowness, 7))
    )
    return np.einsum("ahw,bhw,chw->abchw", *shares).reshape(-1, height, width)


def plain_vectors(recipe, weights, pictures):
    resnet = resnet50()
    resnet.load_state_dict(load_file(weights))
    trunk = create_feature_extractor(resnet.eval(), [tap.node for tap in recipe.taps if tap.node != COLOURS])
    reduction = load_arrays(recipe.reduction)
    for picture in (resized(picture, recipe.size) for picture in pictures):
        scaled = normalize(
            torch.from_numpy(picture).permute(2, 0, 1) / 255, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        )
        maps = {node: found[0].detach().numpy() for node, found in trunk(scaled[None]).items()}
        maps[COLOURS], parts = plain_colours(picture), []
        for tap in recipe.taps:
            _, height, width = maps[tap.node].shape
            rows = [bell(height, (stripe + 0.5) / tap.stripes, 0.4 / tap.stripes) for stripe in range(tap.stripes)]
            pooled = (rows @ (maps[tap.node] @ bell(width, 0.5, tap.column_sigma)).T) ** tap.power
            parts.append(tap.weight * (pooled / np.linalg.norm(pooled) @ reduction[tap.node]).ravel())
        yield np.concatenate(parts)


def test_spaces_stay_what_stored_state_knows_them_as():
    assert [recipe.fingerprint() for recipe in RECIPES.values()] == [
        "resnet50-f622f4c19f61d98b",
        "fast-2b40491cda521e82",
    ]


def test_float_equals_the_recipe_written_out(weights, crops):
    served = network_for(Settings(device="cpu", precision="float")).embed(crops)
    assert_allclose(served, list(plain_vectors(DEFAULT, weights, crops)), atol=2e-4)


@pytest.mark.parametrize(("recipe", "width"), [(DEFAULT, 2048), (FAST, 768)])
def test_int8_is_close_to_float(recipe, width, weights, crops):
    network = network_for(Settings(network=recipe.name, device="cpu"))
    served, plain = network.embed(crops), np.array(list(plain_vectors(recipe, weights, crops)))
    assert (network.width, served.shape, served.dtype) == (width, (12, width), np.float32)
    assert 0.98 < agreement(plain, served) < 0.99995  # Any closer, and it would not be int8.


def test_people_are_found_again_in_another_pose(network):
    rng = np.random.default_rng(1)
    scene, people = random_scene(rng), [random_pedestrian(rng) for _ in range(30)]
    views = [network.embed(photograph(rng, scene, person, *pose) for person in people) for pose in ((0, 0), (0.6, 2))]
    first, second = (unit_length(view - views[0].mean(axis=0)) for view in views)
    assert ((first @ second.T).argmax(axis=1) == np.arange(30)).mean() > 0.7


def test_a_vector_depends_on_its_picture_alone(network, crops):
    together = network.embed(crops)
    with ThreadPoolExecutor(4) as threads:
        alone = np.concatenate(list(threads.map(network.embed, crops[::-1, None])))
    assert_array_equal(alone[::-1], together)
    assert network.embed([]).shape == (0, 2048)


def test_any_picture_gives_a_usable_vector(network, crops):
    flat = [np.full((*size, 3), value, np.uint8) for size in ((4, 4), (4096, 4), (4, 4096)) for value in (0, 255)]
    vectors = network.embed([*flat, crops[0][::-1, ::2]])
    assert np.isfinite(vectors).all()
    assert vectors.any(axis=1).all()


def test_a_larger_copy_gives_nearly_the_same_vector(network, crops):
    larger = (cv2.resize(crop, (230, 500), interpolation=cv2.INTER_CUBIC) for crop in crops)
    assert agreement(network.embed(crops), network.embed(larger)) > 0.95


def test_a_failing_source_of_pictures_leaves_the_network_usable(network, crops):
    def pictures():
        yield crops[0]
        raise OSError

    before = network.embed(crops[:2])
    with pytest.raises(OSError):
        network.embed(pictures())
    assert_array_equal(network.embed(crops[:2]), before)


def test_serving_does_not_import_torch(network):
    script = (
        "import sys, numpy; from reid.embedding.network import network_for; from reid.settings import Settings;"
        "network_for(Settings(device='cpu')).embed([numpy.zeros((8, 8, 3), 'uint8')]);"
        "print(*{'torch', 'nncf', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""


def test_a_folder_of_weights_serves_and_is_checked_even_with_a_warm_cache(network, weights, tmp_path):
    assert network_for(Settings(weights=weights.parent, device="cpu")).space == network.space
    with pytest.raises(ReidError, match=r"cannot read the network's weights.*--weights"):
        network_for(Settings(weights=tmp_path))
    (tmp_path / weights.name).write_bytes(b"other")
    with pytest.raises(ReidError, match="damaged or holds other weights"):
        network_for(Settings(weights=tmp_path))


def test_no_hub_and_no_cache_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ReidError, match=r"cannot fetch.*--weights"):
        network_for(Settings(cache=tmp_path))


def test_a_cache_that_is_damaged_or_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ReidError, match="cannot write the compiled network"):
        network_for(Settings(cache=tmp_path / "file", device="cpu"))
    (tmp_path / f"{DEFAULT.fingerprint()}-int8-2").mkdir()
    with pytest.raises(ReidError, match=f"delete {tmp_path}"):
        network_for(Settings(cache=tmp_path, device="cpu"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings(network="fats"), "neither a file nor a preset .resnet50, fast"),
        (Settings(network="absent.onnx"), "neither a file nor a preset"),
        (Settings(network=__file__), "cannot tell what kind"),
        (Settings(network_channels="bgr"), "leave out network_channels"),
    ],
)
def test_settings_that_name_no_network_are_refused(settings, message):
    with pytest.raises(ReidError, match=message):
        network_for(settings)

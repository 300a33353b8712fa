"""`reid fit`, `reid evaluate` and `reid diagnose`, as a user runs them."""

import json
import shutil
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from reid.evaluation.methods import NAMES
from reid.evaluation.ranking import same_camera, score_ranking
from reid.metric.storage import SiteModel
from reid.simulation.crops import photograph, random_scene
from reid.simulation.pedestrians import random_pedestrian
from reid_services.cli.main import main
from tests.metric.population import Population


@pytest.fixture
def reid(capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["reid", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    """Eight people to train on, and four to find among a distractor and a piece of junk."""
    root, random = tmp_path_factory.mktemp("market"), np.random.default_rng(0)
    scenes = [random_scene(random) for _ in range(2)]

    def shoot(folder, name, person, cameras):
        (root / folder).mkdir(exist_ok=True)
        for frame, camera in enumerate(cameras):
            picture = photograph(random, scenes[camera], person)
            Image.fromarray(picture).save(root / folder / f"{name}_c{camera + 1}s1_{frame:06}_00.jpg")

    for number in range(1, 13):
        parts = {"bounding_box_train": (0, 0, 1)} if number <= 8 else {"query": (0,), "bounding_box_test": (0, 1)}
        person = random_pedestrian(random)
        for folder, cameras in parts.items():
            shoot(folder, f"{number:04}", person, cameras)
    for name in ("-1", "0000"):
        shoot("bounding_box_test", name, None, (1,))
    (root / "query" / "Thumbs.db").write_bytes(b"not a picture")
    return root


def save_people(name, population, people, each=4):
    vectors, names = population.draw(people, each)
    np.savez(name, vectors=vectors, people=names)


def test_market_gives_the_figures_of_the_matrix_that_it_saves(reid, market, tmp_path):
    options = "--method gl --method cosine --json --distances gl.npy --plots plots --features kept"
    figures = json.loads(reid("evaluate", "market", market, *options.split()).out)
    people, others = [9, 10, 11, 12], [0, *np.repeat([9, 10, 11, 12], 2)]
    ranking = score_ranking(np.load("gl.npy"), people, others, same_camera([1] * 4, [2, *[1, 2] * 4]))
    assert list(figures) == ["gl", "cosine"]
    assert figures["gl"] == pytest.approx(ranking.figures(), abs=0.01)
    assert figures["gl"]["rank1"] >= 75
    assert Image.open(tmp_path / "plots" / "cmc.png").format == "PNG"


def test_viper_matches_one_cameras_bitmaps_to_the_others(reid, market, tmp_path):
    crops = sorted((market / "bounding_box_train").iterdir())
    for folder, first in (("cam_a", 0), ("cam_b", 2)):
        (tmp_path / folder).mkdir()
        for number, crop in enumerate(crops[first::3]):
            Image.open(crop).save(tmp_path / folder / f"{number:03}_{first}.bmp")
    header, _, row = reid("evaluate", "viper", ".", "--method", "cosine").out.strip().splitlines()
    assert header.split()[:2] == ["method", "rank1"]
    assert float(row.split()[1]) > 60  # Chance is 25.
    assert "cannot read" in reid("evaluate", "viper", ".", "--splits", crops[0], status=1).err


def test_names_folders_and_pairs_teach_the_same_and_a_broken_crop_costs_only_itself(reid, market, tmp_path):
    for crop in (market / "bounding_box_train").iterdir():
        (folder := tmp_path / "people" / crop.name[:4]).mkdir(parents=True, exist_ok=True)
        shutil.copy(crop, folder)
    crops = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("people/*/*"))
    (tmp_path / "people" / "0001" / "cut.jpg").write_bytes(crops[0].read_bytes()[:300])
    lines = [f"{crops[first]},{crops[first + step]},yes" for first in range(0, 24, 3) for step in (1, 2)]
    (tmp_path / "pairs.csv").write_text("\n".join(["a,b,same", *lines, f"{crops[1]},{crops[2]},no"]))

    assert "24 vectors of 8 people" in reid("fit", market, "--out", "names").out
    assert "skipped people/0001/cut.jpg" in reid("fit", "people", "--out", "folders").err
    assert "line 18: labelled different" in reid("fit", "pairs.csv", "--out", "pairs").err
    names, folders, pairs = (SiteModel.load(tmp_path / name).statistics for name in ("names", "folders", "pairs"))
    assert_allclose(folders.within, names.within, atol=1e-8)
    assert_allclose(pairs.within, names.within, atol=1e-8)


def test_a_prior_takes_the_weight_given_or_the_one_that_validation_chooses(reid, tmp_path):
    site = Population(30)
    for name, people in (("large", 400), ("small", 3), ("held", 60)):
        save_people(name, site, people)
    save_people("narrow", Population(8), 9)
    reid("fit", "large.npz", "--out", "prior")
    reid("fit", "small.npz", "--prior", "prior", "--prior-weight", 1, "--distance", "kissme", "--out", "same")
    prior, same = (SiteModel.load(tmp_path / name, "external-30") for name in ("prior", "same"))
    assert_array_equal(same.statistics.within, prior.statistics.within)
    assert (prior.scorer.method, same.scorer.method, same.threshold) == ("gl", "kissme", None)

    printed = reid("fit", "small.npz", "--prior", "prior", "--validation", "held.npz").out
    assert float(printed.partition("weight is ")[2][:4]) > 0.9
    assert f"is {SiteModel.load(tmp_path / 'model.safetensors').threshold:.2f}" in printed
    assert "space external-30" in reid("fit", "narrow.npz", "--prior", "prior", status=1).err


def test_pairs_are_scored_by_every_method(reid, tmp_path):
    pairs, same = Population(20).pairs(150)
    np.savez("pairs", vectors=pairs.reshape(600, 20), pairs=np.arange(600).reshape(300, 2), same=same)
    figures = json.loads(reid("evaluate", "pairs", "pairs.npz", "--json", "--plots", ".").out)
    assert tuple(figures) == NAMES
    assert figures["gl"]["accuracy"] > 93
    assert figures["gl"]["auc"] > figures["l2"]["auc"] + 3
    assert Image.open(tmp_path / "roc.png").format == "PNG"


@pytest.mark.parametrize("laplace", [True, False])
def test_diagnose_tells_laplace_from_gaussian(reid, tmp_path, laplace):
    random = np.random.default_rng(0)
    # The difference of two exponentials is Laplace.
    variations = (random.exponential if laplace else random.normal)(size=(300, 2, 100))
    vectors = 5 * random.standard_normal((300, 1, 100)) + variations
    np.savez("data", vectors=vectors.reshape(600, 100), people=np.repeat(np.arange(300), 2))
    report = json.loads(reid("diagnose", "data.npz", "--dimensions", 12, "--json", "--plots", "plots").out)
    assert report["holds"] is laplace
    assert report["fits"]["positive"]["laplace" if laplace else "gaussian"]["p_value"] > 0.2
    assert report["fits"]["positive"]["gaussian" if laplace else "laplace"]["p_value"] < 0.05
    assert sorted(path.name for path in (tmp_path / "plots").iterdir()) == ["histograms.png", "maps.png"]


def test_diagnose_says_so_in_a_sentence(reid):
    save_people("data", Population(30), 40)
    assert "GL's assumption does not hold here" in reid("diagnose", "data.npz", "--learned", "--dimensions", 8).out


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit nowhere", "nowhere does not exist"),
        ("fit .", "found no pictures"),
        ("fit one.npz", "show one person"),
        ("fit few.npz --out no/model", "a folder that exists"),
        ("fit few.npz --prior-weight 0.5", "needs --prior"),
        ("fit few.npz --prior few.npz", "cannot read few.npz as a model"),
        ("fit few.npz --distance l1", "distance"),
        ("evaluate market .", "has no bounding_box_train"),
        ("evaluate market . --method xqd", "unknown method 'xqd'"),
        ("evaluate viper . --distances d.npy", "needs the market protocol"),
        ("evaluate pairs few.npz", "needs pairs"),
        ("diagnose few.npz", "30 positive and 30 negative pairs"),
    ],
)
def test_mistakes_are_named(reid, command, cause):
    save_people("one", Population(), 1)
    save_people("few", Population(), 3)
    assert cause in reid(*command.split(), status=1).err

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import stats
from scipy.io import savemat

from reid.errors import ReidError
from reid.evaluation import protocols
from reid.evaluation.crops import CropReader
from reid.evaluation.dataset import Dataset, Pairs
from reid.evaluation.diagnosis import anderson_darling
from reid.evaluation.methods import Methods
from reid.evaluation.readers import read_dataset
from reid.settings import Settings
from reid.simulation.crops import varied_crops
from tests.metric.population import Population

CLEAN = "a,b,same\nAnn/Ann_0001.jpg,Ann/Ann_0002.jpg,1\nAnn/Ann_0001.jpg,Bo/Bo_0001.jpg,0\n"


@pytest.fixture(scope="module")
def reader():
    return CropReader(Settings())


@pytest.fixture
def folder(tmp_path):
    for name, picture in zip(("Ann/Ann_0001", "Ann/Ann_0002", "Bo/Bo_0001"), varied_crops(3), strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(picture).save(tmp_path / f"{name}.jpg")
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        CLEAN.replace(",", ";").replace(";1", ";TRUE").replace(";0", ";FALSE"),
        CLEAN.replace(",", "\t").replace("\n", "\n\n"),
        CLEAN.replace(",", " , ").replace(" 1\n", " 1.0\n").replace(" 0\n", " -1\n,,\n"),
        "Monday's pairs; checked\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Same,note,B,A\nyes,"x, y",Ann/Ann_0002.jpg,./Ann/Ann_0001.jpg\nno,,Bo/Bo_0001.jpg,Ann/Ann_0001.jpg',
    ],
)
def test_a_table_of_pairs_reads_the_same_however_it_was_saved(reader, folder, text):
    (folder / "pairs.csv").write_bytes(text.encode())
    dataset = read_dataset(folder / "pairs.csv", reader)
    assert dataset.pairs.rows.tolist() == [[0, 1], [0, 2]]
    assert (dataset.pairs.same.tolist(), dataset.people.tolist()) == ([True, False], [0, 0, 1])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("pairs.csv", b"", "columns a, b and same"),
        ("pairs.csv", b"a,b,same\n", "lists no pairs"),
        ("pairs.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("pairs.csv", CLEAN.replace(",0", ",maybe").encode(), "line 3"),
        ("pairs.csv", CLEAN.replace("Bo/", "Cy/").encode(), "cannot use .*Cy"),
        ("pairs.txt", b"1 1\nAnn 1 2\n", "promises 2 pairs"),
        ("pairs.txt", b"1 1\nAnn 1 2\nAnn 1 Bo 7\n", "line 3: found no picture Bo_0007"),
        ("data.npz", b"1,2,3", "numpy.savez"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(reader, folder, name, content, cause):
    (folder / name).write_bytes(content)
    with pytest.raises(ReidError, match=cause):
        read_dataset(folder / name, reader)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"features": np.eye(2)}, "needs vectors with people.* has features"),
        ({"vectors": np.eye(2), "people": [1]}, "expected 2 labels"),
        ({"vectors": np.eye(2), "people": np.array([1, None])}, "Object arrays"),
        ({"vectors": [[1, np.inf]], "people": [1]}, "row 0"),
        ({"vectors": np.ones((1, 9000)), "people": [1]}, "at most 8192"),
        ({"vectors": np.eye(2), "pairs": [[1, 2]], "same": [1]}, "from 0 to 1"),
    ],
)
def test_bad_arrays_are_refused_with_their_cause(reader, tmp_path, arrays, cause):
    np.savez(tmp_path / "data", **arrays)
    with pytest.raises(ReidError, match=cause):
        read_dataset(tmp_path / "data.npz", reader)


def test_hidden_folders_are_no_people_and_loose_crops_are_not_dropped_in_silence(reader, folder):
    (folder / "Bo").rename(folder / ".trash")
    assert read_dataset(folder, reader).people.tolist() == ["Ann", "Ann"]
    (folder / ".trash" / "Bo_0001.jpg").rename(folder / "loose.jpg")
    with pytest.raises(ReidError, match=r"loose\.jpg"):
        read_dataset(folder, reader)


def test_the_lfw_list_gives_its_folds(reader, folder):
    (folder / "pairs.txt").write_text("2\t1\nAnn\t1\t2\nAnn\t1\tBo\t1\nAnn\t2\t1\nBo\t1\tAnn\t2\n")
    pairs = read_dataset(folder, reader).pairs
    assert pairs.rows.tolist() == [[0, 1], [0, 2], [1, 0], [2, 1]]
    assert (pairs.same.tolist(), pairs.folds.tolist()) == ([True, False] * 2, [0, 0, 1, 1])


def test_kept_vectors_serve_until_a_picture_changes(folder):
    reader, paths = CropReader(Settings(), folder / "kept"), sorted(folder.glob("*/*.jpg"))
    first = reader.vectors(paths)
    np.save(next((folder / "kept").iterdir()), -first)
    assert_array_equal(reader.vectors(paths), -first)
    os.utime(paths[0], (0, 0))
    assert_array_equal(reader.vectors(paths), first)


def test_viper_splits_test_the_people_in_the_file_and_train_on_the_others(tmp_path):
    viper = Dataset("space", np.eye(12), np.tile(np.arange(6), 2), np.repeat(["cam_a", "cam_b"], 6))
    partition = np.zeros((1, 1), [("tstSet", object)])
    partition[0, 0] = (np.array([[11, 12], [1, 2]]),)
    savemat(tmp_path / "splits.mat", {"partition": partition})
    [(training, queries, gallery)] = protocols.viper_splits(viper, tmp_path / "splits.mat")
    assert (set(training.people), queries.people.tolist(), gallery.people.tolist()) == ({1, 2, 3, 4}, [0, 5], [0, 5])
    assert (set(queries.cameras), set(gallery.cameras)) == ({"cam_a"}, {"cam_b"})
    seeded = protocols.viper_splits(viper)
    assert [len(set(split.training.people) - set(split.queries.people)) for split in seeded] == [3] * 10


def test_folds_made_from_a_list_keep_the_people_under_test_out_of_training(monkeypatch):
    vectors, people = Population().draw(20, 3)
    rows = np.array([(a, b) for a in range(60) for b in range(a)])
    pairs = Pairs(rows, people[rows[:, 0]] == people[rows[:, 1]], [""] * len(rows))
    seen = []
    monkeypatch.setattr(protocols, "Methods", lambda training: seen.append(training) or Methods(training))
    protocols.verify_methods(Dataset.from_pairs("space", vectors, 0 * people, pairs), ["l2"])
    assert [np.bincount(training.people).tolist() for training in seen] == [[3] * 16] * 10


@pytest.mark.parametrize(("family", "name"), [(stats.logistic, "logistic"), (stats.gumbel_r, "gumbel_r")])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_anderson_darling_is_that_of_scipy(family, name):
    sample = np.random.default_rng(0).uniform(3, 9, 500)
    assert anderson_darling(family, sample) == pytest.approx(stats.anderson(sample, name).statistic, rel=1e-4)

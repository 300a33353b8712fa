"""What every metric promises."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from reid.errors import ReidError
from reid.metric.baselines import L2, NFST, XQDA, Cosine
from reid.metric.discriminant import Discriminant
from reid.metric.gaussian_laplace import KISSME, GaussianLaplace
from reid.metric.itml import ITML
from reid.metric.joint_bayesian import JointBayesian
from reid.metric.lda import LDA
from tests.metric.population import Population, rank1

LEARNERS = [GaussianLaplace(), KISSME(), XQDA(), JointBayesian(), Discriminant(), NFST(), LDA(6), ITML(pairs=400)]
METRICS = [*LEARNERS, GaussianLaplace(guarded=False), JointBayesian(method="gl"), L2(), Cosine()]


@pytest.fixture(params=METRICS, ids=repr)
def metric(request):
    return clone(request.param)


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
@pytest.mark.parametrize("from_pairs", [False, True])
def test_learning_beats_the_plain_distance_on_new_people(learner, from_pairs):
    population = Population()
    training, tested = population.pairs(200) if from_pairs else population.draw(60, 6), population.draw(100, 2)[0]
    learned, plain = (clone(each).fit(*training).distances(tested[::2], tested[1::2]) for each in (learner, L2()))
    # NFST takes each side of a negative pair for a person, and singletons leave it nothing to collapse.
    assert rank1(learned) > rank1(plain) + (0 if isinstance(learner, NFST) else 0.3)


def test_scores_survive_saving_and_a_refit_forgets(metric, tmp_path):
    population = Population()
    training, tested = population.draw(20), population.pairs(10)[0]
    scores = metric.fit(*training).pair_score(tested)
    assert_allclose(-scores, np.diag(metric.distances(tested[:, 0], tested[:, 1])), atol=1e-3)
    metric.save(tmp_path / "metric")
    assert_allclose(type(metric).load(tmp_path / "metric").pair_score(tested), scores, atol=1e-4)
    assert_array_equal(metric.fit(*Population(5).draw(9)).fit(*training).pair_score(tested), scores)


@pytest.mark.parametrize("kind", [GaussianLaplace, KISSME, XQDA, JointBayesian, Discriminant])
def test_pieces_with_a_save_between_them_equal_one_fit(kind, tmp_path):
    population = Population()
    data, labels = population.draw(25) if kind in (JointBayesian, Discriminant) else population.pairs(50)
    tested = population.pairs(10)[0]
    kind().partial_fit(data[::2], labels[::2]).save(tmp_path / "half")
    pieces = kind.load(tmp_path / "half").partial_fit(data[1::2], labels[1::2])
    assert_allclose(pieces.pair_score(tested), kind().fit(data, labels).pair_score(tested), atol=1e-3)


def awkward_cases():
    population = Population(30)
    (vectors, people), (pairs, same) = population.draw(8, 3), population.pairs(6)
    return {
        "fewer pairs than dimensions": (pairs, same, None),
        "one pair of each kind": (pairs[5:7], same[5:7], None),
        "constant features": (np.where(np.arange(30) < 20, 0.1, vectors), people, None),
        "duplicates": (vectors[3 * people], people, None),
        "tiny": (vectors * 1e-12, people, None),
        "huge": ((vectors * 1e12).astype(np.float32), people, None),
        "counts": (np.abs(10 * vectors).astype(np.uint8), people.astype(str), None),
        "one feature": (vectors[:, :1] + people[:, None], people, None),
        "no negatives": (pairs[same], same[same], "no negative pairs"),
        "no positives": (pairs[~same], same[~same], "no positive pairs|no person has two"),
        "one person": (vectors, 0 * people, "one person|no negative pairs|two people"),
        "all the same": (np.full_like(vectors, 0.1), people, "the same"),
    }


@pytest.mark.parametrize("case", awkward_cases())
@pytest.mark.filterwarnings("error")
def test_awkward_data_give_a_usable_model_or_name_the_cause(metric, case):
    data, labels, cause = awkward_cases()[case]
    if cause:
        try:
            metric.fit(data, labels)
        except ReidError as error:
            with pytest.raises(ReidError, match=cause):
                raise error
            return
    vectors = data.reshape(-1, data.shape[-1])
    distances = metric.fit(data, labels).distances(vectors, vectors)
    assert np.isfinite(distances).all()
    assert case == "all the same" or np.diag(distances).mean() < distances.mean()


@pytest.mark.parametrize(
    ("data", "labels", "cause"),
    [
        ([[1, 2], [3, np.nan]], [0, 1], "row 1 holds NaN"),
        ([[1, 2], [3]], [0, 1], "all of one length"),
        ([1, 2], [0, 1], r"shape \(2,\)"),
        (np.zeros((0, 4)), [], r"shape \(0, 4\)"),
        ([[1, 2], [3, 4]], [0], "expected 2 labels"),
        ([[1, 2], [3, 4]], [0, np.nan], "row 1 is NaN"),
        (np.ones((2, 2, 3)), [1, 2], "true or 1"),
    ],
)
def test_bad_input_is_named(metric, data, labels, cause):
    with pytest.raises(ReidError, match=cause):
        metric.fit(data, labels)


def test_scoring_needs_a_fit_on_like_vectors():
    vectors, people = Population().draw(10)
    with pytest.raises(ReidError, match="has not been fitted"):
        KISSME().distances(vectors, vectors)
    metric = GaussianLaplace().fit(vectors * 1e-12, people)
    with pytest.raises(ReidError, match="have 5 numbers, but the fitted ones had 12"):
        metric.distances(vectors[:, :5], vectors)
    with pytest.raises(ReidError, match="far larger scale"):
        metric.distances(vectors * 1e12, vectors)


def test_the_library_needs_neither_a_network_nor_kafka():
    script = """
import importlib, pkgutil, sys
import reid.evaluation.validation, reid.metric
for module in pkgutil.iter_modules(reid.metric.__path__, "reid.metric."):
    importlib.import_module(module.name)
print(sorted({"torch", "kafka", "openvino", "cv2"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"

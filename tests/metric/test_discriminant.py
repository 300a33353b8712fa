import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file
from scipy import linalg

from reid.errors import ReidError
from reid.metric import storage
from reid.metric.baselines import Cosine
from reid.metric.discriminant import Discriminant
from reid.metric.people import PeopleSums
from reid.metric.projection import discriminant_projection
from reid.metric.statistics import solve
from reid.metric.storage import SiteModel
from reid.metric.transfer import pool, transfer, weight_from_counts
from tests.metric.population import Population, rank1


def statistics_of(vectors, people):
    return PeopleSums(vectors.shape[1]).add(vectors, people).statistics()


@pytest.mark.parametrize("people", [20, 300])
def test_lanczos_finds_the_directions_that_a_full_solution_finds(people):
    random = np.random.default_rng(0)
    identities = random.standard_normal((people, 600)) * 4 / np.sqrt(np.arange(1, 601))
    names = np.repeat(np.arange(people), 5)
    _, total, within, *_ = statistics_of(identities[names] + random.standard_normal((len(names), 600)), names)
    ridged = within + 0.5 * np.trace(within) / 600 * np.eye(600)
    found = discriminant_projection(total, within, 0.5, 64)
    assert_allclose(found.T @ ridged @ found, np.eye(64), atol=1e-3)
    assert_allclose(np.diag(found.T @ total @ found), linalg.eigvalsh(total, ridged)[::-1][:64], rtol=0.03)


@pytest.mark.parametrize(("people", "pairs", "kept"), [(300, 300, 128), (20, 300, 140), (300, 5, 140)])
def test_few_people_or_pairs_keep_every_direction(people, pairs, kept):
    statistics = statistics_of(*Population(140).draw(300, 2))._replace(people=people, pairs=pairs)
    assert len(solve(statistics).ratios) == kept


def test_vectors_that_part_people_well_keep_every_direction():
    statistics = statistics_of(*Population(140).draw(300, 2))
    assert len(solve(statistics._replace(within=statistics.within / 4)).ratios) == 140


def test_the_weight_runs_from_target_only_to_source_only():
    population = Population()
    source, (vectors, people) = statistics_of(*Population(seed=1).draw(300)), population.draw(10)
    tested = population.pairs(10)[0]
    none, all_of_it = (Discriminant(prior=source, weight=weight).fit(vectors, people) for weight in (0, 1))
    assert_allclose(none.pair_score(tested), Discriminant().fit(vectors, people).pair_score(tested), atol=1e-3)
    alone = solve(source._replace(mean=vectors.mean(axis=0)))
    expected = alone.pair_distances(*map(alone.prepare, tested.swapaxes(0, 1)))
    assert_allclose(all_of_it.pair_distance(tested), expected, atol=1e-3)


def test_a_like_prior_helps_a_few_people_and_gives_way_to_many():
    population = Population(40)
    prior, few = statistics_of(*population.draw(1000)), population.draw(3, 2)
    tested = population.draw(200, 2)[0]
    metrics = Discriminant(prior=prior), Discriminant(), Cosine()
    helped, alone, plain = (rank1(each.fit(*few).distances(tested[::2], tested[1::2])) for each in metrics)
    assert helped > max(alone, plain) + 0.3
    assert weight_from_counts(prior, statistics_of(*few)) > 0.95
    assert weight_from_counts(prior, prior._replace(people=1e5, pairs=1e5)) < 0.05


def test_the_within_person_covariance_leaves_the_prior_sooner_than_the_identity_covariance():
    prior, site = statistics_of(*Population(seed=1).draw(300, 2)), statistics_of(*Population().draw(50, 2))
    blended = transfer(prior, site, 5 / 6)
    assert_allclose(blended.within, (prior.within + site.within) / 2)
    assert_allclose(blended.total - blended.within, (5 * (prior.total - prior.within) + site.total - site.within) / 6)
    assert blended.pairs == pytest.approx(4 / (1 / 300 + 1 / 50))


def test_pooling_is_training_on_both_sites_at_once():
    (first, ours), (second, theirs) = Population().draw(10), Population(seed=1).draw(30, 2)
    pooled = pool(statistics_of(first, ours), statistics_of(second, theirs))
    both = statistics_of(np.vstack([site - site.mean(axis=0) for site in (first, second)]), [*ours, *theirs + 10])
    assert_allclose(pooled[1:3], both[1:3])
    assert pooled[3:] == both[3:]


def test_a_prior_of_another_width_or_a_weight_out_of_range_is_refused():
    wide, narrow = (statistics_of(*Population(width).draw(5)) for width in (12, 4))
    with pytest.raises(ReidError, match="12 numbers, but these have 4"):
        transfer(wide, narrow)
    with pytest.raises(ReidError, match="between 0 and 1"):
        transfer(wide, wide, 1.5)


@pytest.fixture
def model():
    statistics = statistics_of(*Population().draw(20))
    return SiteModel("one", statistics, solve(statistics), 1.5)


def test_a_site_model_comes_back_only_in_its_own_space(model, tmp_path):
    model.save(path := tmp_path / "model")
    loaded, vectors = SiteModel.load(path, "one"), Population().draw(3)[0]
    assert_array_equal(loaded.scorer.prepare(vectors), model.scorer.prepare(vectors))
    assert_allclose(loaded.statistics.within, model.statistics.within, atol=1e-6)
    assert (loaded.threshold, loaded.statistics.people, loaded.statistics.pairs) == (1.5, 20, 60)
    with pytest.raises(ReidError, match="space one, but these vectors are in two"):
        SiteModel.load(path, "two")


def test_a_wrong_file_is_named_for_what_it_is(model, tmp_path, monkeypatch):
    model.save(cut := tmp_path / "cut")
    cut.write_bytes(cut.read_bytes()[:-9])
    save_file({"weights": np.ones(3)}, tmp_path / "foreign")
    model._replace(statistics=model.statistics._replace(mean=np.full(12, np.nan))).save(tmp_path / "nan")
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", "99")
        model.save(tmp_path / "later")
    causes = {"cut": "cannot read", "missing": "cannot read", "foreign": "not a SiteModel", "nan": "not finite"}
    for name, cause in (causes | {"later": "has format 99"}).items():
        with pytest.raises(ReidError, match=cause):
            SiteModel.load(tmp_path / name)

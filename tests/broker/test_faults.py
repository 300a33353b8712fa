from tests.broker.faults import FAULTS, run_faults
from tests.broker.traffic import IDF1_NOISE


def test_nothing_is_lost_or_repeated_through_each_kind_of_fault(broker, tmp_path):
    audit = run_faults(broker, tmp_path, FAULTS, seed=3)
    assert audit.problems == []
    assert audit.labels > 0
    assert audit.idf1 > audit.undisturbed_idf1 - IDF1_NOISE

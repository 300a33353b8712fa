from reid.evaluation.links import score_links
from reid.settings import Settings
from tests.broker import traffic
from tests.broker.replicas import run_replicas


def test_replicas_share_the_work_and_neither_a_slow_one_nor_a_dead_one_spoils_the_links(bootstrap, tmp_path):
    known, messages = traffic.sites(3, duration_s=600)
    outcome = run_replicas(bootstrap, tmp_path, messages, 2, rate=300, slow=True)
    alone = traffic.links_in(traffic.embedded(Settings(), messages))
    assert all(count > 0 for replica in outcome.shares for count in replica)
    assert traffic.miscounted(outcome.links) == []
    assert score_links(outcome.links, known).idf1 > score_links(alone, known).idf1 - traffic.IDF1_NOISE

from collections import Counter
from itertools import chain
from types import SimpleNamespace

from reid.model import Model
from reid.settings import Settings
from reid_services.kafka.merge import Checkpoint
from reid_services.kafka.models import model_records
from reid_services.kafka.sites import TrainerWatch
from tests.broker import traffic
from tests.kafka.records import Fetched, consumed


def test_a_replay_reads_the_trainer_s_progress_freely_and_its_models_only_as_they_are_needed():
    outputs = traffic.embedded(Settings(), traffic.sites(1, duration_s=60)[1])
    model = next(output for output in outputs if isinstance(output, Model))
    commits = (model_records("reid.models", 0, [model] * (second % 100 == 0), second) for second in range(1, 1000))
    models = Fetched(consumed(record, offset) for offset, record in enumerate(chain.from_iterable(commits)))
    task = SimpleNamespace(state=SimpleNamespace(load=lambda *_: None), queues=[None, models], counts=Counter())
    watch = TrainerWatch(task, Checkpoint(), 60)

    assert len(watch.take_models()) == 1
    assert (watch.lets_pass(50, True), watch.has_news()) == (True, False)
    assert (watch.lets_pass(250, True), watch.has_news()) == (False, True)
    assert len(watch.take_models()) == 2
    assert watch.lets_pass(250, True)

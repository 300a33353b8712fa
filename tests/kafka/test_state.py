import random

import pytest

from reid.errors import ReidError
from reid.events import Raw
from reid.messages import Rejected
from reid.settings import DAY
from reid_services.kafka import parts
from reid_services.kafka.state import State
from reid_services.kafka.task import Task
from reid_services.settings import ServiceSettings
from tests.kafka.records import consumed

SETTINGS = ServiceSettings()
PRIVATE = "words from the message"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 64)


def restored(records):
    state = State(SETTINGS, "matcher", 0)
    for record in records:
        state.restore(consumed(record))
    state.finish_restoring()
    return state


def written(state, table="rows", keep=None, **rows):
    for key, value in rows.items():
        state.store.table(table, bytes, keep).put(key, value)
    state.flush()
    return state.take_records()


def rows_of(state):
    return dict(state.store.table("rows", bytes).items())


def compacted(records):
    latest = {(record.topic, record.key): place for place, record in enumerate(records)}
    return [records[place] for place in sorted(latest.values()) if records[place].value is not None]


@pytest.mark.parametrize("seed", range(20))
def test_rows_of_any_size_survive_restarts_and_compaction_and_leave_nothing_behind(seed):
    rng, state, log, expected = random.Random(seed), restored([]), [], {}
    for _ in range(40):
        key, value = rng.choice(["a", "b c", ""]), rng.choice([None, rng.randbytes(rng.randrange(300))])
        expected[key] = value
        log += written(state, **{key: value})
        if rng.random() < 0.3:
            log = compacted(log) if rng.random() < 0.5 else log
            state = restored(log)
            assert rows_of(state) == {key: value for key, value in expected.items() if value is not None}
    log += written(state, **dict.fromkeys(expected))
    assert [record for record in compacted(log) if b" rows " in record.key] == []


@pytest.mark.parametrize("part", [0, -1])
def test_a_damaged_row_is_refused_and_the_last_good_one_is_written_again(part):
    state = restored([])
    good, bad = written(state, a=b"1" * 200), written(state, a=b"2" * 200)
    bad[part] = bad[part]._replace(value=bad[part].value[:-1] + b"!")
    state = restored(good + bad)
    assert (state.refused, rows_of(state)) == ({"rows a"}, {"a": b"1" * 200})
    mended = restored(compacted(good + bad + state.take_records()))
    assert (mended.refused, rows_of(mended)) == (set(), {"a": b"1" * 200})


def test_rows_that_outlive_the_retention_of_sightings_are_kept_from_it():
    def topics(state, keep):
        return {record.topic for record in written(state, f"for-{keep}", keep, a=b"") if b"for-" in record.key}

    state = restored([])
    assert topics(state, SETTINGS.keep_sightings) == {"reid.matcher-state"}
    assert topics(state, 30 * DAY) == topics(state, None) == {"reid.matcher-lasting"}


def test_an_expired_row_is_deleted_from_its_topic():
    state = restored([])
    log = written(state, keep=1e-9, a=b"a look")
    state = restored(log)
    assert rows_of(state) == {}
    assert [record for record in compacted(log + state.take_records()) if b"a look" in record.value] == []


def test_a_later_format_is_refused_with_the_way_forward(monkeypatch):
    log = written(restored([]), a=b"")
    monkeypatch.setattr(parts, "FORMAT", parts.FORMAT - 1)
    with pytest.raises(ReidError, match="upgrade reid-worker"):
        restored(log)


class Fragile:
    """Keeps a running total in memory and in its store, and fails half-way through some messages."""

    def __init__(self, store):
        self.counts = {}
        self._table = store.table("rows", bytes)
        self._total = self._table.get("total") or b""

    def handle(self, messages):
        for message in messages:
            self._total += message.data
            self._table.put("total", self._total)
            if message.data == b"!":
                raise ValueError(PRIVATE)
        return [message.data for message in messages]


def test_a_message_that_breaks_the_stage_is_rejected_alone(caplog):
    task = Task(restored([]), Fragile, [])
    outputs = task.handle([Raw("detection", bytes([each]), f"@{n}") for n, each in enumerate(b"ab!cd!e")])
    assert [each.origin if isinstance(each, Rejected) else each for each in outputs] == [
        *(b"a", b"b", "@2", b"c", b"d", "@5", b"e")
    ]
    assert rows_of(restored(task.state.take_records())) == {"total": b"abcde"}
    assert PRIVATE not in caplog.text + str(outputs)

import random

import pytest

from reid.events import Order, Tick
from reid.messages import Command
from reid.store import decode, encode
from reid_services.kafka.clients import Record
from reid_services.kafka.merge import Checkpoint, Merge
from reid_services.kafka.parcels import Entry, write_parcels
from tests.kafka.records import Fetched, consumed

WAIT_S = 600


def parcel(lane, arrivals, mark, lanes=2, sent=None):
    orders = [Order("site", Command("unpin"), f"{lane}@{arrival}", arrival) for arrival in arrivals]
    entries = [Entry(lane, order.arrival, order.arrival, 0.0, False, encode(order)) for order in orders]
    (value,) = write_parcels(entries, sent or mark, lanes, {lane: mark})
    return value


def log_of(values):
    """With gaps, where transactions' markers would be."""
    return [consumed(Record("reid.sightings", value), 2 * place) for place, value in enumerate(values)]


def merged(values):
    return Merge(Fetched(log_of(values)), Checkpoint(), WAIT_S).take(10_000, lambda *_: True)


def origins(events):
    return [event.origin for event in events if not isinstance(event, Tick)]


def racing_embedders(rng):
    """Three lanes' parcels, as embedders of very different speeds would interleave them."""
    lanes = {}
    for lane in "abc":
        marks = [0, *sorted(rng.uniform(1, 100) for _ in range(10)), 101]
        lanes[lane] = [
            parcel(lane, sorted(rng.uniform(start, stop) for _ in range(rng.randrange(5))), stop, 3, 10_000)
            for start, stop in zip(marks, marks[1:], strict=False)  # noqa: RUF007
        ]
    speeds = {lane: rng.expovariate(1) for lane in lanes}
    while waiting := [lane for lane in lanes if lanes[lane]]:
        yield lanes[rng.choices(waiting, [speeds[lane] for lane in waiting])[0]].pop(0)


@pytest.mark.parametrize("seed", range(20))
def test_events_come_in_order_of_arrival_whoever_lags_and_wherever_the_reader_restarts(seed):
    rng = random.Random(seed)
    values = list(racing_embedders(rng))
    whole = merged(values)
    arrivals = [float(origin[2:]) for origin in origins(whole)]
    assert arrivals == sorted(arrivals)
    assert len(arrivals) == sum(value.count(b"unpin") for value in values)

    log, checkpoint, start, taken = log_of(values), encode(Checkpoint()), 0, []
    while taken[-1:] != [Tick(101)]:
        queue = Fetched([record for record in log if record.offset >= start][: rng.randrange(50)], start)
        merge = Merge(queue, decode(checkpoint, Checkpoint), WAIT_S)
        taken += merge.take(rng.randrange(1, 9), lambda *_: rng.random() < 0.9)
        checkpoint, start = encode(merge.checkpoint), queue.position() if queue.hold is None else queue.hold
    assert taken == whole


def test_live_events_wait_only_so_long_for_a_lagging_embedder_and_a_backlog_waits_on():
    def after(seconds, sent):
        return origins(merged([parcel("b", [], 1), parcel("a", [5], 6, sent=sent), parcel("a", [], sent + seconds)]))

    assert after(WAIT_S - 1, sent=6) == []
    assert after(WAIT_S + 1, sent=6) == ["a@5"]
    assert after(WAIT_S + 1, sent=10_000) == []


def test_a_stranger_s_record_is_rejected_and_the_rest_go_on():
    events = merged([parcel("a", [1], 2, 1), b"junk", None, parcel("a", [3], 4, 1)])
    assert origins(events) == ["a@1", "reid.topic[0]@2", "reid.topic[0]@4", "a@3"]

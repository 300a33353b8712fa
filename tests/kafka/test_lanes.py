from types import SimpleNamespace

from reid_services.kafka.lanes import LEEWAY_S, Lane, Pace, Probe
from tests.kafka.records import Fetched

NOW = 10_000.0


def lane_of(*stamps):
    return Lane(Fetched(SimpleNamespace(offset=n, timestamp=1000 * each, headers=[]) for n, each in enumerate(stamps)))


def test_arrival_never_goes_back_and_a_wild_timestamp_does_not_move_it():
    lane = lane_of(100, 50, NOW + 3000, 120, NOW + 1)
    assert [waiting.arrival for waiting in lane.waiting(NOW)] == [100, 100, 100, 120, NOW]


def test_the_mark_follows_the_wall_clock_only_once_the_partition_has_been_read():
    lane = lane_of()
    lane.advance(Probe(NOW, 1), 0.5)
    assert lane.mark == 0
    lane.queue.extend(lane_of(100).queue.records)
    lane.advance(Probe(NOW, 1), 0.5)
    assert lane.mark <= 100
    lane.take(next(lane.waiting(NOW)))
    lane.advance(Probe(NOW, 1), 0.5)
    assert lane.mark == NOW - 0.5


def test_a_live_lane_gives_way_to_what_the_others_have_handled_but_only_by_a_moment():
    lane = lane_of()
    lane.advance(Probe(NOW, 0), 0.1)
    lane.advance(Probe(NOW + 0.3, 1), 0.1, handled=NOW + 0.2)
    assert lane.mark == NOW + 0.2
    lane = lane_of()
    lane.advance(Probe(NOW, 0), 0.1)
    lane.advance(Probe(NOW + 9, 1), 0.1, handled=NOW + 8)
    assert lane.mark == NOW + LEEWAY_S


def is_hurried(clock):
    pace = Pace()
    for second in range(30):
        for camera in "abc":
            pace.see(SimpleNamespace(site="", camera=camera, arrival=second, time=clock(camera, second)))
    return pace.is_hurried(30)


def test_a_recording_is_told_from_life_even_with_one_leaping_clock():
    assert is_hurried(lambda camera, second: 5 * second)
    assert not is_hurried(lambda camera, second: second - 3600)
    assert not is_hurried(lambda camera, second: second + 600 * (second > 2))
    assert not is_hurried(lambda camera, second: second * (1000 if camera == "a" else 1))

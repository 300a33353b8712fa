import random

import pytest

from reid.events import Observation
from reid.site.clock import SiteClock

YEAR = 365 * 86400
NOON = 1_799_064_000.0


def follow(messages):
    """Each message is a camera, its true time and its clock's error. Gives the errors of the stream times."""
    clock, errors = SiteClock(), []
    for camera, time, error in messages:
        observation = Observation("", "", camera, None, "", NOON + time + error, "", str(time), 0.0)
        errors += [when - NOON - float(each.origin) for each, when in clock.admit(observation)]
    errors += [when - NOON - float(each.origin) for each, when in clock.flush()]
    assert len(errors) == len(messages)
    return errors


def traffic(seed, count=400):
    rng = random.Random(seed)
    return [(rng.choice("abcd"), step * 0.5) for step in range(count)]


@pytest.mark.parametrize("error", [YEAR, -YEAR, 3600, -3600, 40, -40])
@pytest.mark.parametrize("seed", range(5))
def test_one_wrong_clock_does_not_move_the_site(error, seed):
    errors = follow([(camera, time, error * (camera == "a")) for camera, time in traffic(seed)])
    assert max(map(abs, errors[200:])) < 5


def test_one_wild_message_does_not_move_the_site():
    messages = [(camera, time, 0) for camera, time in traffic(0)]
    messages[100] = (*messages[100][:2], YEAR)
    assert max(map(abs, follow(messages))) < 5


def test_a_quiet_night_is_believed():
    messages = [(camera, time + 30_000 * (time > 100), 0) for camera, time in traffic(1)]
    assert max(map(abs, follow(messages))) == 0


def test_a_live_clock_goes_on_when_the_cameras_are_quiet():
    clock = SiteClock()
    for camera in "ab":
        list(clock.admit(Observation("", "", camera, None, "", NOON, "", "", 50.0)))
    list(clock.tick(80.0))
    assert clock.now == NOON + 30

import threading

import pytest

from pondcast.domain.times import DAY
from pondcast.gateway_sim.clock import SimulationClock


@pytest.mark.parametrize(("speed", "expected"), [(1, [600, 1200]), (60, [10, 20]), (10**6, [1, 2])])
def test_timestamps_are_unique_at_any_speed(clock, speed, expected):
    simulation_clock = SimulationClock(speed, threading.Event(), clock)
    start = simulation_clock.start
    clock.now += DAY
    assert [simulation_clock.sleep_until(start + seconds) - start for seconds in (600, 1200)] == expected


def test_sleep_returns_none_once_stopping_is_set(clock):
    (stopping := threading.Event()).set()
    assert SimulationClock(1, stopping, clock).sleep_until(clock.now + DAY) is None

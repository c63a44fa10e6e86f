import numpy as np
import pytest

from pondcast.domain.history import Site, build_history
from pondcast.domain.times import DAY, HOUR
from pondcast.gateway_sim.farm import SimulatedFarm
from pondcast.gateway_sim.random_processes import STEP

SITE = Site(16.7, 81.1, "Asia/Kolkata")
MIDNIGHT = 1799087400  # 5 January 2027 in the farm's time zone


def simulate_oxygen(farm: SimulatedFarm, seconds: int) -> np.ndarray:
    values = []
    for _ in range(seconds // STEP):
        farm.step()
        values.append(farm.true_do)
    return np.array(values)


def test_seed_determines_readings() -> None:
    first, repeated, reseeded = (SimulatedFarm(SITE, 3, MIDNIGHT, seed).step() for seed in (1, 1, 2))
    assert first == repeated
    assert first != reseeded


def test_readings_are_valid_with_noise_and_dropouts() -> None:
    farm = SimulatedFarm(SITE, 6, MIDNIGHT)
    readings, true_values = [], {}
    for _ in range(4 * DAY // STEP):
        readings += farm.step()
        true_values[farm.time] = farm.true_do[0]
    history = build_history(SITE, readings)

    assert sorted(history.ponds) == farm.names
    assert history.weather.times.tolist() == list(range(MIDNIGHT + STEP, MIDNIGHT + 4 * DAY + 1, STEP))
    sensors = [pond.sensors for pond in history.ponds.values()]
    assert 0.95 < sum(map(len, sensors)) / (6 * len(true_values)) < 1
    for series in (*sensors, history.weather):
        assert not np.isnan(list(series.values.values())).any()
    times, measured = history.ponds["1"].sensors.get_valid("do")
    assert 0.02 < np.std(measured - [true_values[time] for time in times]) < 0.5


def test_hypoxia_is_rare_and_aeration_prevents_it() -> None:
    unaerated, aerated = SimulatedFarm(SITE, 30, MIDNIGHT), SimulatedFarm(SITE, 30, MIDNIGHT)
    aerated.aerators[:] = True
    daily_minima = simulate_oxygen(unaerated, 20 * DAY).reshape(20, -1, 30).min(axis=1)
    assert np.median(daily_minima) > 4
    assert 0.03 < (daily_minima < 3).mean() < 0.3
    assert simulate_oxygen(aerated, 20 * DAY).min() > 3


@pytest.mark.parametrize("hour", [0, 9, 14, 19])
def test_algae_crash_depletes_oxygen_within_hours_unless_aerated(hour: int) -> None:
    farm = SimulatedFarm(SITE, 3, MIDNIGHT + hour * HOUR)
    farm.crash_algae(0)
    farm.crash_algae(1)
    farm.aerators = np.array([False, True, False])
    crashed, aerated, control = simulate_oxygen(farm, 4 * HOUR).min(axis=0)
    assert crashed < 3 < min(aerated, control)

from collections.abc import Callable

import numpy as np
import pytest

from pondcast.domain.chemistry import compute_do_saturation
from pondcast.domain.solar import compute_clear_sky_irradiance, compute_solar_hour, compute_sun_height
from pondcast.domain.times import DAY, HOUR
from pondcast.gateway_sim.pond import Ponds, Traits, solve_carbonate_balance
from pondcast.gateway_sim.random_processes import STEP
from pondcast.gateway_sim.weather import Climate, Sky, Weather

EQUINOX = 1805500800  # 20 March 2027, midnight at Greenwich
HOURS = np.arange(STEP, DAY + 1, STEP) / HOUR


def simulate_second_day(
    traits: Traits | None = None,
    configure: Callable[[Ponds], None] = lambda ponds: None,
    solar_factors: tuple[float, float] = (1, 1),
    wind: tuple[float, float] = (2, 2),
) -> dict[str, np.ndarray]:
    """Simulate two ponds that differ only by the arguments. Return arrays of shape (step, ..., pond)."""
    traits = traits or Traits(bloom_swing=0, crashes_per_day=0)
    ponds = Ponds(traits, np.full(2, 28.0), np.random.default_rng(0))
    configure(ponds)
    states: dict[str, list[np.ndarray]] = {name: [] for name in ("do", "temp", "ph", "tan")}
    for time in range(EQUINOX + STEP, EQUINOX + 2 * DAY + 1, STEP):
        solar = compute_clear_sky_irradiance(compute_sun_height(time, 20, 0)) * np.array(solar_factors)
        weather = Weather(solar, 27.0, 75.0, 1013.25, np.array(wind), 0.0, 0.0, 0.2)
        ponds.step(weather, compute_solar_hour(time, 0))
        for name, values in states.items():
            values.append(getattr(ponds, name).copy())
    return {name: np.array(values[-len(HOURS) :]) for name, values in states.items()}


@pytest.mark.parametrize(
    ("time", "latitude", "elevation"),
    [(EQUINOX, 0, 90), (EQUINOX + 93 * DAY, 50, 63.4), (EQUINOX + 277 * DAY, 50, 16.6)],
)
def test_noon_sun_elevation_depends_on_season(time: int, latitude: float, elevation: float) -> None:
    heights = compute_sun_height(time + HOURS * HOUR, latitude, 0)
    assert np.degrees(np.arcsin(heights.max())) == pytest.approx(elevation, abs=1)


def test_solar_hour_includes_longitude_and_equation_of_time() -> None:
    third_of_november = EQUINOX + 228 * DAY
    assert compute_solar_hour(third_of_november + 6 * HOUR, 90) == pytest.approx(12 + 16.4 / 60, abs=0.03)


def test_cloud_reduces_irradiance_and_nights_have_none() -> None:
    sky = Sky(Climate(np.full(300, 20.0), np.zeros(300)), np.random.default_rng(0))
    day = [sky.step(EQUINOX + hour * HOUR) for hour in HOURS]
    night, noon, afternoon = day[24], day[71], day[89]
    assert night.solar.max() < 1e-6
    assert noon.solar[noon.cloud > 0.9].max() < 0.4 * noon.solar[noon.cloud < 0.2].min()
    assert afternoon.air_temp.mean() > night.air_temp.mean() + 4


def test_oxygen_ph_and_temperature_peak_in_afternoon_with_minimum_at_dawn() -> None:
    day = simulate_second_day()
    for name in ("do", "ph", "temp"):
        column = day[name].mean(axis=1)[:, 0]
        assert 14 <= HOURS[column.argmax()] <= 18
        assert 5.5 <= HOURS[column.argmin()] <= 8


def test_calm_pond_stratifies_by_day_and_mixes_at_night() -> None:
    temp = simulate_second_day(wind=(0.5, 9))["temp"]
    stratification = temp[:, 0] - temp[:, 1]
    calm, windy = stratification.max(axis=0)
    assert calm > 2 * windy
    assert abs(stratification[HOURS == 5]).max() < 0.2


def test_overcast_lowers_minimum_oxygen_and_temperature() -> None:
    day = simulate_second_day(solar_factors=(1, 0.25))
    clear, overcast = day["do"].min(axis=(0, 1))
    assert overcast < clear - 1.5
    assert day["temp"][-1, 0, 1] < day["temp"][-1, 0, 0] - 1


def test_wind_and_aerators_move_oxygen_towards_saturation() -> None:
    for day in (
        simulate_second_day(wind=(1, 9)),
        simulate_second_day(configure=lambda ponds: ponds.aerators.put(1, True)),
    ):
        still, stirred = abs(day["do"] - compute_do_saturation(day["temp"])).mean(axis=(0, 1))
        assert stirred < 0.7 * still


def test_weeds_and_surface_cover_raise_peak_oxygen() -> None:
    for trait in ({"weeds": np.array([0, 2])}, {"open_water": np.array([1, 0.2])}):
        baseline, modified = simulate_second_day(Traits(bloom_swing=0, **trait))["do"].max(axis=(0, 1))
        assert modified > baseline + 0.5


def test_feeding_raises_ammonia_and_pump_lowers_it() -> None:
    light, heavy = simulate_second_day(Traits(stock=np.array([0.03, 0.2]), bloom_swing=0))["tan"][-1]
    assert heavy > 1.5 * light
    closed, flushed = simulate_second_day(configure=lambda ponds: ponds.pumps.put(1, True))["tan"][-1]
    assert flushed < 0.7 * closed


def test_heater_raises_temperature() -> None:
    unheated, heated = simulate_second_day(configure=lambda ponds: ponds.heaters.put(1, True))["temp"][-1, 0]
    assert heated > unheated + 2


def test_ph_follows_the_carbonate_balance() -> None:
    # Equal CO₂ and bicarbonate give pH = pK1. Bicarbonate alone gives the mean of pK1 and pK2.
    ph, co2 = solve_carbonate_balance(np.array([4.0, 2.0]), 2.0)
    assert ph == pytest.approx([6.3, 8.25], abs=0.01)
    assert co2[0] == pytest.approx(2.0, abs=0.01)

"""Simulates a season under a night timer, a fixed threshold and forecast-based control.

python -m benchmarks.control [--days 90] [--seed 1]
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

import numpy as np

from benchmarks.pond_replay import FORECAST_INTERVAL_SECONDS, THRESHOLDS, build_pond_state
from pondcast.backtest.replay import Replay
from pondcast.domain.control import Actuator, ActuatorKind, get_desired_state, issue_command_if_due
from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import History, PondHistory, Site
from pondcast.domain.readings.series import Series
from pondcast.domain.times import DAY, HOUR, parse_time, parse_timezone
from pondcast.gateway_sim.farm import SimulatedFarm
from pondcast.gateway_sim.random_processes import STEP
from pondcast.models.catalog import CATALOG

SITE = Site(16.7, 81.1, "Asia/Kolkata")
ZONE = parse_timezone(SITE.timezone)
START_TIME = parse_time("2026-07-01T00:00", ZONE)
POND_COUNT = 12
type Policy = Callable[[History, int], list[bool]]


def run_night_timer(_: History, now: int) -> list[bool]:
    return [not 6 <= datetime.fromtimestamp(now, ZONE).hour < 22] * POND_COUNT


def create_threshold_policy(threshold: float) -> Policy:
    """Switches on below `threshold`, with a hysteresis of 0.5 mg/L."""
    is_running = [False] * POND_COUNT

    def get_aerator_states(history: History, now: int) -> list[bool]:
        for index, pond in enumerate(history.ponds.values()):
            value = pond.sensors.values["do"][(now - START_TIME) // STEP - 1]
            is_running[index] = (
                is_running[index] if np.isnan(value) else bool(value < threshold + 0.5 * is_running[index])
            )
        return is_running

    return get_aerator_states


def create_pondcast_policy() -> Policy:
    actuators = [Actuator(1, 1, 1, "", ActuatorKind.AERATOR)] * POND_COUNT
    forecasts: dict[str, Forecast] = {}
    replays: list[Replay] = []

    def get_aerator_states(history: History, now: int) -> list[bool]:
        replays[:] = replays or [Replay(history, [CATALOG["pondnet"]])]
        if (now - START_TIME) % FORECAST_INTERVAL_SECONDS == 0:
            replays[0].advance(now)
            forecasts.update(
                {forecast.pond: forecast for forecast in replays[0].forecasts if forecast.metric == "do"}
            )
            replays[0].forecasts.clear()
        for index, (name, pond) in enumerate(history.ponds.items()):
            desired_state = get_desired_state(
                actuators[index], build_pond_state(name, pond.sensors, forecasts.get(name), now), False, now
            )
            actuators[index] = replace(
                issue_command_if_due(actuators[index], desired_state, "", now), unconfirmed_since=None
            )
        return [bool(actuator.wanted) for actuator in actuators]

    return get_aerator_states


def simulate_season(policy: Policy, days: int, seed: int) -> tuple[float, float]:
    """Returns the aerator hours per pond and day, and the total hours of true DO below the critical threshold."""
    farm = SimulatedFarm(SITE, POND_COUNT, START_TIME, seed)
    times = START_TIME + STEP * np.arange(1, days * DAY // STEP + 1)

    def create_empty_series(*names: str) -> Series:
        return Series(times, {name: np.full(len(times), np.nan) for name in names})

    ponds = {
        name: PondHistory(create_empty_series("do", "ph", "water_temp", "aerators")) for name in farm.names
    }
    history = History(
        SITE, ponds, create_empty_series("solar", "air_temp", "humidity", "pressure", "wind_speed", "rain")
    )
    aerator_step_count = critical_step_count = 0
    for row, now in enumerate(times.tolist()):
        for reading in farm.step():
            series = ponds[reading.pond].sensors if reading.pond else history.weather
            for name, column in series.values.items():
                column[row] = reading.values[name]
        critical_step_count += (farm.true_do < THRESHOLDS.do_critical).sum()
        farm.aerators[:] = policy(history, now)
        aerator_step_count += farm.aerators.sum()
    return aerator_step_count * STEP / HOUR / POND_COUNT / days, critical_step_count * STEP / HOUR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    policies = {
        "No aeration": lambda *_: [False] * POND_COUNT,
        "Timer, 22:00 to 06:00": run_night_timer,
        f"Threshold at {THRESHOLDS.do_critical:g}": create_threshold_policy(THRESHOLDS.do_critical),
        f"Threshold at {THRESHOLDS.do_warning:g}": create_threshold_policy(THRESHOLDS.do_warning),
        "pondcast": create_pondcast_policy(),
    }
    print(
        f"| Control | Aerator hours a pond and day | Hours under {THRESHOLDS.do_critical:g} mg/L, all ponds |"
    )
    print("|---|---|---|")
    for name, policy in policies.items():
        aerator_hours, critical_hours = simulate_season(policy, options.days, options.seed)
        print(f"| {name} | {aerator_hours:.2f} | {critical_hours:.1f} |", flush=True)


if __name__ == "__main__":
    main()

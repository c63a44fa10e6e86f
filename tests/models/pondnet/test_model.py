"""The shipped network, on ponds that it has not seen."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import History, build_history
from pondcast.domain.readings.series import Values
from pondcast.domain.scoring import interpolate_readings
from pondcast.domain.times import DAY, HOUR
from pondcast.gateway_sim.farm import SimulatedFarm
from pondcast.gateway_sim.random_processes import STEP
from pondcast.models import run
from pondcast.models.pondnet.network import SHIPPED_WEIGHTS_PATH
from pondcast.models.pondnet.panel import METRICS
from testkit.histories import (
    NOW,
    SITE,
    assert_valid_forecasts,
    build_farm_history,
    drop_quantities,
    map_series,
    select_rows,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MIDNIGHT = NOW - 30 * 60
DUSKS = [MIDNIGHT - days * DAY - 6 * HOUR for days in range(1, 9)]


@cache
def simulate_history() -> History:
    ponds = SimulatedFarm(SITE, 8, MIDNIGHT - 14 * DAY, seed=3)
    return build_history(SITE, (reading for _ in range(14 * DAY // STEP) for reading in ponds.step()))


def list_forecasts(model: str, history: History, metric: str, origins: list[int]) -> list[Forecast]:
    results = (item for now in origins for item in run.compute_forecasts(model, None, history, now))
    return [item for item in results if isinstance(item, Forecast) and item.metric == metric]


def get_observed(item: Forecast) -> Values:
    return interpolate_readings(simulate_history().ponds[item.pond].sensors, item.metric, item.times)


def compute_mae(results: list[Forecast]) -> float:
    return float(np.nanmean([abs(get_observed(item) - item.quantiles[:, 1]) for item in results]))


def test_shipped_weights_are_at_most_8_mb() -> None:
    assert SHIPPED_WEIGHTS_PATH.stat().st_size <= 8_000_000


@pytest.mark.parametrize("metric", METRICS)
def test_pondnet_beats_yesterday_and_interval_is_calibrated(metric: str) -> None:
    pondnet_forecasts, baseline = (
        list_forecasts(model, simulate_history(), metric, DUSKS) for model in ("pondnet", "yesterday")
    )
    assert compute_mae(pondnet_forecasts) < 0.9 * compute_mae(baseline)
    inside = [
        (item.quantiles[:, 0] <= get_observed(item)) & (get_observed(item) <= item.quantiles[:, 2])
        for item in pondnet_forecasts
    ]
    assert 0.65 < np.mean(inside) < 0.95


def test_pondnet_beats_yesterday_with_one_day_of_hourly_do() -> None:
    do_only = drop_quantities(
        simulate_history(), *(simulate_history().ponds["1"].sensors.values.keys() - {"do"})
    )
    hourly = map_series(
        History(SITE, do_only.ponds), lambda item: select_rows(item, (item.times - MIDNIGHT) % HOUR == 0)
    )
    pondnet_forecasts, baseline = (
        [
            item
            for now in DUSKS
            for item in list_forecasts(model, hourly.slice_time(now - DAY, now), "do", [now])
        ]
        for model in ("pondnet", "yesterday")
    )
    assert len(pondnet_forecasts) == len(baseline) > 50
    assert compute_mae(pondnet_forecasts) < compute_mae(baseline)


def test_evening_outlook_predicts_minimum_at_dawn() -> None:
    results = list_forecasts("pondnet", simulate_history(), "do", DUSKS)
    actual = np.array([np.nanmin(get_observed(item)[:12]) for item in results])
    low, median, high = np.array([item.outlook.minimum for item in results]).T
    assert abs(actual - median).mean() < 0.5 * abs(actual - actual.mean()).mean()
    assert np.mean((low <= actual) & (actual <= high)) > 0.65
    assert np.median([item.outlook.minimum_time - item.issued_at for item in results]) >= 11 * HOUR


def test_risk_uses_pond_threshold() -> None:
    def predict_outlook(threshold: float):
        ponds = {**simulate_history().ponds, "2": replace(simulate_history().ponds["2"], low_do=threshold)}
        return list_forecasts("pondnet", replace(simulate_history(), ponds=ponds), "do", DUSKS[:1])[1].outlook

    band = predict_outlook(3).minimum
    outlooks = [predict_outlook(threshold) for threshold in (-5, *band, 30)]
    assert [item.threshold for item in outlooks] == [-5, *band, 30]
    assert [item.risk_12h for item in outlooks] == pytest.approx([0, 0.1, 0.5, 0.9, 1], abs=0.01)
    assert all(0 <= item.risk_6h <= item.risk_12h for item in outlooks)
    assert outlooks[2].risk_6h < 0.2


def test_risk_rises_during_crash_and_is_one_below_threshold() -> None:
    ponds = SimulatedFarm(SITE, 2, MIDNIGHT - 5 * DAY - 6 * HOUR, seed=1)
    readings = [reading for _ in range(5 * DAY // STEP) for reading in ponds.step()]
    risks = []
    for level in (30, 4, 2.5):
        while ponds.true_do[0] > level:
            readings += ponds.step()
        risks.append(
            list_forecasts("pondnet", build_history(SITE, readings), "do", [ponds.time])[0].outlook.risk_6h
        )
        if level == 30:
            ponds.crash_algae(0)
    before, falling, low = risks
    assert before < 0.01
    assert 0.05 < falling < low == 1


def test_farm_larger_than_batch_gets_all_forecasts_and_only_do_has_outlook() -> None:
    results = assert_valid_forecasts(
        run.compute_forecasts("pondnet", None, build_farm_history(days=2, ponds=150), NOW)
    )
    assert len(results) == 450
    assert all((item.outlook is not None) == (item.metric == "do") for item in results)

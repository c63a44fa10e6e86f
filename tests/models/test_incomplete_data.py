"""Incomplete or noisy data gives a forecast or a reason, never NaN or an exception."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pondcast.domain.forecasts import NoForecast
from pondcast.domain.history import History, PondHistory
from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.series import Series
from pondcast.domain.times import DAY, HOUR, MINUTE
from pondcast.models import run
from pondcast.models.catalog import CATALOG
from pondcast.models.interface import NotEnoughDataError
from testkit.histories import (
    DAY_AHEAD_MODELS,
    NOW,
    SITE,
    assert_valid_forecasts,
    build_farm_history,
    drop_quantities,
    map_series,
    select_rows,
    train_and_forecast,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SCHEDULED = ["wtd-lstm", "pca-fnn-de"]


def make_constant(series: Series) -> Series:
    return Series(
        series.times, {name: np.full(len(series), column[:1].sum()) for name, column in series.values.items()}
    )


def build_single_metric_history(metric: str) -> History:
    return drop_quantities(build_farm_history(days=3, ponds=1), *(QUANTITIES.keys() - {metric}))


def build_filtered_history(predicate: Callable[[np.ndarray], np.ndarray], days: int) -> History:
    """Keep only the rows whose age in seconds satisfies `predicate`."""
    return map_series(
        build_farm_history(days, ponds=1), lambda item: select_rows(item, predicate(NOW - item.times))
    )


POOR_FARMS = {
    "72 hourly rows": lambda: build_farm_history(days=3, ponds=1),
    "constant": lambda: map_series(build_farm_history(days=3, ponds=1), make_constant),
    "a long gap": lambda: build_filtered_history(lambda age: (age < 30 * HOUR) | (age > 9 * DAY), days=10),
    "only half of each day": lambda: build_filtered_history(lambda age: age % DAY < 12 * HOUR, days=4),
    "nothing for 110 minutes": lambda: build_farm_history(days=3, ponds=1, every=10 * MINUTE).slice_time(
        0, NOW - 110 * MINUTE
    ),
}


@pytest.mark.parametrize("fault", POOR_FARMS)
@pytest.mark.parametrize("model", DAY_AHEAD_MODELS)
def test_incomplete_history_gives_forecast_near_readings(model: str, fault: str) -> None:
    history = POOR_FARMS[fault]()
    for item in assert_valid_forecasts(train_and_forecast(model, history)):
        _, values = history.ponds[item.pond].sensors.get_valid(item.metric)
        assert values.min() - 3 < item.quantiles[:, 1].min() <= item.quantiles[:, 1].max() < values.max() + 3
        assert (item.quantiles[:, 2] > item.quantiles[:, 0]).all()


@pytest.mark.parametrize("model", SCHEDULED)
def test_model_trains_on_target_alone(model: str) -> None:
    assert (
        len(
            assert_valid_forecasts(
                train_and_forecast(model, build_single_metric_history(CATALOG[model].metrics[0]))
            )
        )
        == 1
    )


@cache
def train_weights(model: str) -> bytes:
    return run.train_model(model, build_farm_history(samples=12), NOW)


@pytest.mark.parametrize("model", SCHEDULED)
def test_inputs_missing_after_training_do_not_stop_forecast(model: str) -> None:
    assert (
        len(
            assert_valid_forecasts(
                run.compute_forecasts(
                    model, train_weights(model), build_single_metric_history(CATALOG[model].metrics[0]), NOW
                )
            )
        )
        == 1
    )


@pytest.mark.parametrize("model", CATALOG)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32), missing_fraction=st.floats(0, 1), outlier_fraction=st.floats(0, 0.3))
def test_gaps_and_outliers_give_forecast_or_reason(
    model: str, seed: int, missing_fraction: float, outlier_fraction: float
) -> None:
    rng = np.random.default_rng(seed)

    def corrupt_series(series: Series) -> Series:
        values = {}
        for name, column in series.values.items():
            extremes = rng.choice([QUANTITIES[name].low, QUANTITIES[name].high], len(series))
            corrupted = np.where(rng.random(len(series)) < outlier_fraction, extremes, column)
            values[name] = np.where(rng.random(len(series)) < missing_fraction, np.nan, corrupted)
        return Series(series.times, values)

    results = run.compute_forecasts(
        model, train_weights(model), map_series(build_farm_history(samples=5), corrupt_series), NOW
    )

    assert len(results) == 2 * len(CATALOG[model].metrics)
    for item in results:
        assert item.metric in item.reason if isinstance(item, NoForecast) else assert_valid_forecasts([item])


@pytest.mark.parametrize(
    ("history", "reason"),
    [
        (
            build_farm_history(days=2, ponds=1),
            "needs 3 days of do readings and has 47 hours; about 25 hours to go",
        ),
        (drop_quantities(build_farm_history(ponds=1), "do"), "needs 3 days of do readings and has none"),
        (
            build_filtered_history(lambda age: (age < 5 * HOUR) | (age > 39 * DAY), days=40),
            "and has them in 5",
        ),
    ],
)
def test_training_and_forecasting_report_missing_history(history: History, reason: str) -> None:
    with pytest.raises(NotEnoughDataError, match=reason):
        run.train_model("pca-fnn-de", history, NOW)
    (result,) = run.compute_forecasts("pca-fnn-de", train_weights("pca-fnn-de"), history, NOW)
    assert isinstance(result, NoForecast)
    assert reason in result.reason


def test_reading_is_current_for_two_hours() -> None:
    assert_valid_forecasts(
        run.compute_forecasts("yesterday", None, build_farm_history(), NOW + 2 * HOUR), NOW + 2 * HOUR
    )
    result = run.compute_forecasts("yesterday", None, build_farm_history(), NOW + 2 * HOUR + MINUTE)[0]
    assert isinstance(result, NoForecast)
    assert (
        result.reason == "the last do reading is 121 minutes old; a forecast needs one from the last 2 hours"
    )


def test_unready_pond_does_not_block_other_ponds() -> None:
    history = build_farm_history(ponds=1)
    young = build_farm_history(days=1, ponds=1).ponds["0"]
    history = replace(history, ponds={"empty": PondHistory(Series()), "young": young, **history.ponds})

    *gaps, forecast = train_and_forecast("pca-fnn-de", history)

    assert [type(item) for item in gaps] == [NoForecast, NoForecast]
    assert_valid_forecasts([forecast])


def test_untrained_model_gives_reason() -> None:
    result = run.compute_forecasts("wtd-lstm", None, build_farm_history(), NOW)[0]
    assert result == NoForecast(
        "0", "water_temp", "wtd-lstm", "wtd-lstm has not been trained on this farm yet"
    )


def test_untrained_reason_applies_only_to_ready_ponds() -> None:
    results = run.compute_forecasts(
        "pca-lstm", None, drop_quantities(build_farm_history(ponds=1, samples=3), "cod_mn"), NOW, "18 to go"
    )
    assert [isinstance(item, NoForecast) and item.reason == "18 to go" for item in results] == [True, False]


@pytest.mark.parametrize("model", CATALOG)
def test_farm_without_ponds_gives_no_results(model: str) -> None:
    assert train_and_forecast(model, History(SITE, {})) == []

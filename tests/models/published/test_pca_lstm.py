from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from pondcast.domain.forecasts import NoForecast
from pondcast.domain.history import History, PondHistory
from pondcast.domain.readings.series import Series
from pondcast.domain.times import DAY, HOUR, MINUTE
from pondcast.models import run
from pondcast.models.interface import NotEnoughDataError
from pondcast.models.preprocessing.samples import (
    FACTORS,
    build_sample_windows,
    clean_samples,
    list_sample_times,
)
from pondcast.models.weights import unpack
from testkit.histories import (
    NOW,
    SITE,
    assert_valid_forecasts,
    build_farm_history,
    build_lab_samples,
    drop_quantities,
    train_and_forecast,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
GAP = np.nan
SAMPLED = drop_quantities(build_farm_history(samples=60), "cod_mn")
TRAINED_AT = NOW - 30 * DAY


@cache
def train_weights() -> bytes:
    return run.train_model("pca-lstm", SAMPLED, TRAINED_AT)


def build_lab_history(lab: Series) -> History:
    return History(SITE, {"1": PondHistory(Series(), lab)})


def test_model_beats_last_sample_and_interval_covers() -> None:
    lab = SAMPLED.ponds["0"].lab
    times, values = lab.slice_time(TRAINED_AT, NOW).get_valid("tan")
    forecasts = [
        assert_valid_forecasts(run.compute_forecasts("pca-lstm", train_weights(), SAMPLED, now)[:1], now)[0]
        for now in times[:-1]
    ]

    assert [item.times.tolist() for item in forecasts] == [[time] for time in times[1:]]
    low, high = np.concatenate([item.interval95 for item in forecasts]).T
    q10, q50, q90 = np.concatenate([item.quantiles for item in forecasts]).T
    assert abs(q50 - values[1:]).mean() < 0.4 * abs(np.diff(values)).mean()
    assert ((low <= q10) & (q90 <= high)).all()
    assert ((low <= values[1:]) & (values[1:] <= high)).mean() > 0.8


def test_correlated_factors_reduce_to_one_component() -> None:
    settings = unpack("pca-lstm", train_weights())[1]["tan"]
    assert settings["factors"] == ["tp", "tn", "tan"]
    assert settings["kmo"] > 0.7
    assert settings["bartlett_p"] < 0.001
    assert settings["components"] == 1


def test_training_error_states_missing_sample_count() -> None:
    def build_sampled_history(count: int) -> History:
        return drop_quantities(
            build_lab_history(build_lab_samples(count, np.random.default_rng(0))), "cod_mn"
        )

    with pytest.raises(NotEnoughDataError, match=r"^pca-lstm needs 16 more tan samples[^.]*$"):
        run.train_model("pca-lstm", build_sampled_history(5), NOW)
    with pytest.raises(NotEnoughDataError, match="needs 1 more tan sample "):
        run.train_model("pca-lstm", build_sampled_history(20), NOW)
    assert_valid_forecasts(train_and_forecast("pca-lstm", build_sampled_history(21))[:1])


def test_metric_with_too_few_samples_does_not_block_other_metric() -> None:
    tan, cod_mn = run.compute_forecasts(
        "pca-lstm", train_weights(), build_farm_history(ponds=1, samples=2), NOW
    )
    assert_valid_forecasts([tan])
    assert isinstance(cod_mn, NoForecast)
    assert "more cod_mn samples" in cod_mn.reason


def test_stale_samples_give_reason() -> None:
    result = run.compute_forecasts("pca-lstm", train_weights(), SAMPLED, NOW + 50 * DAY)[0]
    assert isinstance(result, NoForecast)
    assert result.reason.startswith("no tan sample in the last 45 days; pca-lstm needs 1 from this pond")


def test_overdue_sample_is_predicted_at_next_interval() -> None:
    (forecast,) = assert_valid_forecasts(
        run.compute_forecasts("pca-lstm", train_weights(), SAMPLED, NOW + 3 * DAY)[:1], NOW + 3 * DAY
    )
    assert forecast.times.tolist() == [NOW - HOUR + 4 * DAY]


def test_constant_sensor_is_forecast_four_hours_ahead() -> None:
    times = NOW - 10 * MINUTE * np.arange(4 * 144)[::-1]
    pond = PondHistory(Series(times, {"tan": np.full(len(times), 0.3)}))
    assert set(np.diff(list_sample_times(pond, "tan")[1:])) == {4 * HOUR}

    (forecast,) = assert_valid_forecasts(train_and_forecast("pca-lstm", History(SITE, {"1": pond}))[:1])

    assert forecast.times.tolist() == [NOW + 4 * HOUR]
    assert forecast.quantiles[0] == pytest.approx([0.3, 0.3, 0.3], abs=0.02)


def test_sample_is_joined_only_to_earlier_reading() -> None:
    sensors = Series(NOW + np.array([-2 * DAY, -DAY + MINUTE, -MINUTE]), {"do": np.array([4.0, 5, 6])})
    lab = Series(NOW + np.array([-DAY, 0]), {"tan": np.array([0.2, 0.3])})
    windows = build_sample_windows(
        PondHistory(sensors, lab), lab.times, lab.times[-1:], span_seconds=45 * DAY
    )
    np.testing.assert_array_equal(windows.factors[0, FACTORS.index("do"), -2:], [GAP, 6])


@pytest.mark.parametrize(
    ("tn", "weather", "expected"),
    [
        ([1, 2, GAP, 4, 5], {}, [1, 2, 3, 4, 5]),
        ([1, 2, GAP, GAP, 5], {}, [1, 2, 2, 5, 5]),
        ([1, 2, GAP, GAP, 5], {"air_temp": [30, 20, 29, 21, 25]}, [1, 2, 1, 2, 5]),
        ([1, 2, 50, 4, 5], {"rain": [0, 0, 3, 0, 0]}, [1, 2, 3, 4, 5]),
        ([1, 2, 50, 4, 5], {"rain": [0, 0, 60, 0, 0]}, [1, 2, 50, 4, 5]),
    ],
    ids=["short gap", "long gap", "long gap in like weather", "outlier", "outlier after a storm"],
)
def test_clean_samples_fills_gaps_and_replaces_outliers(
    tn: list[float], weather: dict[str, list[float]], expected: list[float]
) -> None:
    times = NOW + 5 * DAY * np.arange(5)
    history = build_lab_history(Series(times, {"tn": np.array(tn, float)}))
    history = replace(
        history, weather=Series(times, {name: np.array(item, float) for name, item in weather.items()})
    )
    windows = build_sample_windows(history.ponds["1"], times, times[-1:], span_seconds=45 * DAY)

    steps = clean_samples(windows, history, mean=np.full(8, 3.0), sigma=np.full(8, 2.0), steps=5)

    assert steps[0, FACTORS.index("tn")].tolist() == expected

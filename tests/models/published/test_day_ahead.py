from dataclasses import replace

import numpy as np
import pytest

from pondcast.domain.history import History, PondHistory
from pondcast.domain.readings.series import Series
from pondcast.domain.scoring import interpolate_readings
from pondcast.domain.times import DAY, HOUR, MINUTE
from pondcast.models import run
from pondcast.models.catalog import CATALOG
from pondcast.models.preprocessing.seasonal_baseline import fit_seasonal_baseline
from pondcast.models.preprocessing.windows import (
    build_training_windows,
    build_windows,
)
from pondcast.models.published.pca_fnn_de import PCA_FNN_DE, select_key_factors
from pondcast.models.published.wtd_lstm import WTD_LSTM
from pondcast.models.weights import unpack
from testkit.histories import NOW, SITE, assert_valid_forecasts, build_farm_history, map_series, select_rows


@pytest.mark.parametrize("model", [WTD_LSTM, PCA_FNN_DE], ids=lambda model: model.name)
def test_training_window_equals_live_window_at_same_origin(model) -> None:
    """Cleaning, filling, denoising and scaling included: none may reach past a window's origin."""
    rng = np.random.default_rng(0)
    history = map_series(
        build_farm_history(days=9, ponds=1, every=10 * MINUTE),
        lambda item: select_rows(item, (rng.random(len(item)) < 0.7) & (item.times % (2 * DAY) > 7 * HOUR)),
    )
    names = model.encoder.candidates
    windows, observed = build_training_windows(history, model.metric, names, NOW, rng)
    baseline = fit_seasonal_baseline(windows.measured, model.metric)
    settings = model.encoder.fit(windows, baseline, observed)
    inputs = model.encoder.encode_windows(settings, windows, baseline)

    for row in range(0, len(inputs), 23):
        origin = int(windows.origins[row])
        live_windows = build_windows(history.slice_time(0, origin), model.metric, names, origin)
        live_baseline = fit_seasonal_baseline(live_windows.measured, model.metric)
        np.testing.assert_allclose(
            model.encoder.encode_windows(settings, live_windows, live_baseline)[0], inputs[row], atol=1e-9
        )
        np.testing.assert_allclose(live_baseline.predict_path(6)[0], baseline.predict_path(6)[row])


@pytest.mark.parametrize("model", ["wtd-lstm", "pca-fnn-de"])
def test_model_beats_yesterday_and_interval_is_calibrated(model: str) -> None:
    history, metric, start = (
        build_farm_history(days=20, ponds=4, every=30 * MINUTE),
        CATALOG[model].metrics[0],
        NOW - 6 * DAY,
    )

    def compute_errors(name: str, weights: bytes | None) -> np.ndarray:
        return np.concatenate(
            [
                interpolate_readings(history.ponds[item.pond].sensors, metric, item.times)[:, None]
                - item.quantiles
                for now in range(start, NOW - DAY, 5 * HOUR)
                for item in assert_valid_forecasts(run.compute_forecasts(name, weights, history, now), now)
                if item.metric == metric
            ]
        )

    model_errors, yesterday = (
        compute_errors(model, run.train_model(model, history, start)),
        compute_errors("yesterday", None),
    )
    assert abs(model_errors[:, 1]).mean() < 0.9 * abs(yesterday[:, 1]).mean()
    assert 0.7 < ((model_errors[:, 0] >= 0) & (model_errors[:, 2] <= 0)).mean() < 0.9


def test_screening_selects_leading_input() -> None:
    rng = np.random.default_rng(0)
    times = NOW - HOUR * np.arange(20 * 24)[::-1]
    wind, humidity = np.repeat(rng.uniform(1, 9, (2, len(times) // 6 + 1)), 6, axis=1)
    water = 28 - 0.3 * wind[: len(times)]
    weather = Series(times, {"wind_speed": wind[6:], "humidity": humidity[6:], "pressure": 0 * water + 1000})
    pond = PondHistory(Series(times, {"water_temp": water + rng.normal(0, 0.02, len(times))}))

    _, settings = unpack("elm", run.train_model("elm", History(SITE, {"1": pond}, weather), NOW))

    assert settings["importance"]["wind_speed"] > 5 * settings["importance"]["humidity"]
    assert "wind_speed" in settings["inputs"]
    assert "pressure" not in settings["inputs"]


def test_pca_selects_one_factor_per_correlated_group() -> None:
    first, second = np.random.default_rng(0).normal(size=(2, 200))
    candidates = {
        "ph": first,
        "water_temp": -first,
        "tan": second,
        "turbidity": 0 * first,
        "pressure": first * np.nan,
    }
    assert select_key_factors(candidates) == ["ph", "tan"]


def test_forecast_is_independent_of_batch() -> None:
    history = build_farm_history(ponds=3)
    weights = run.train_model("wtd-lstm", history, NOW)
    alone = assert_valid_forecasts(
        run.compute_forecasts("wtd-lstm", weights, replace(history, ponds={"2": history.ponds["2"]}), NOW)
    )
    together = assert_valid_forecasts(run.compute_forecasts("wtd-lstm", weights, history, NOW))
    np.testing.assert_allclose(alone[0].quantiles, together[2].quantiles, atol=1e-5)

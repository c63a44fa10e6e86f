"""The contract of every model in the catalog."""

import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

from pondcast.domain.errors import InvalidInputError, PondcastError
from pondcast.domain.history import History
from pondcast.domain.readings.series import Series
from pondcast.domain.times import DAY, HOUR
from pondcast.models import run
from pondcast.models.catalog import CATALOG, get_entry
from pondcast.models.weights import CorruptWeightsError
from testkit.histories import (
    NOW,
    assert_valid_forecasts,
    build_farm_history,
    map_series,
    select_rows,
    to_comparable,
)

FARM = build_farm_history(days=5, samples=14)
ORIGIN = NOW - DAY + 1234
TRAINABLE_MODELS = [name for name, entry in CATALOG.items() if entry.training_length]


@cache
def train_weights(model: str) -> bytes:
    return run.train_model(model, FARM.slice_time(0, ORIGIN), ORIGIN)


def randomize_future(origin: int, seed: int) -> History:
    """Return FARM with outliers, gaps and missing rows after `origin`, and a pond that starts then."""
    rng = np.random.default_rng(seed)

    def randomize_series(series: Series) -> Series:
        later = series.times > origin
        values = {
            name: np.where(later, column * rng.choice([0, 0.5, 3, np.nan], len(series)), column)
            for name, column in series.values.items()
        }
        values["turbidity"] = np.where(later, rng.uniform(0, 900, len(series)), np.nan)
        return select_rows(Series(series.times, values), ~later | (rng.random(len(series)) < 0.8))

    other = map_series(FARM, randomize_series)
    return replace(other, ponds={**other.ponds, "new": other.slice_time(origin, NOW).ponds["0"]})


@pytest.mark.parametrize("model", CATALOG)
def test_model_trains_saves_reloads_and_forecasts(model: str, tmp_path: Path) -> None:
    saved = tmp_path / "weights.safetensors"
    saved.write_bytes(train_weights(model))
    assert all(np.isfinite(array).all() for array in load_file(saved).values())

    forecasts = assert_valid_forecasts(run.compute_forecasts(model, saved.read_bytes(), FARM, NOW))

    expected = [(pond, metric, model) for pond in FARM.ponds for metric in CATALOG[model].metrics]
    assert [(result.pond, result.metric, result.model) for result in forecasts] == expected


@pytest.mark.parametrize("model", CATALOG)
def test_training_ignores_future_readings(model: str) -> None:
    assert run.train_model(model, randomize_future(ORIGIN, seed=1), ORIGIN) == train_weights(model)


@pytest.mark.parametrize("model", CATALOG)
@settings(max_examples=12, derandomize=True, deadline=None)
@given(origin=st.integers(ORIGIN, NOW - HOUR), seed=st.integers(0, 2**32))
def test_forecast_ignores_future_readings(model: str, origin: int, seed: int) -> None:
    expected = assert_valid_forecasts(
        run.compute_forecasts(model, train_weights(model), FARM.slice_time(0, origin), origin), origin
    )

    results = run.compute_forecasts(model, train_weights(model), randomize_future(origin, seed), origin)

    assert to_comparable(result for result in results if result.pond != "new") == to_comparable(expected)


@pytest.mark.parametrize("model", ["wtd-lstm", "pca-fnn-de"])
def test_weights_depend_on_seed_but_not_pond_order(model: str) -> None:
    backwards = replace(FARM, ponds=dict(reversed(list(FARM.ponds.items()))))
    assert run.train_model(model, backwards, ORIGIN) == train_weights(model)
    assert run.train_model(model, FARM, ORIGIN, seed=1) != train_weights(model)


@pytest.mark.parametrize("model", TRAINABLE_MODELS)
def test_damaged_weights_are_rejected(model: str) -> None:
    weights = train_weights(model)
    for damaged in (b"", b"not weights", weights[:-7], weights[:-1] + bytes([weights[-1] ^ 1])):
        with pytest.raises(PondcastError, match="damaged"):
            run.compute_forecasts(model, damaged, FARM, NOW)


def test_weights_of_another_model_are_rejected() -> None:
    with pytest.raises(CorruptWeightsError, match="another model"):
        run.compute_forecasts("wtd-lstm", train_weights("lstm"), FARM, NOW)


def test_unknown_model_error_lists_valid_names() -> None:
    with pytest.raises(InvalidInputError, match="wtd-lstm"):
        get_entry("arima")


def test_catalog_yesterday_and_fuzzy_network_run_without_torch() -> None:
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from testkit.histories import assert_valid_forecasts, build_farm_history, train_and_forecast\n"
        "for model in 'yesterday', 'pca-fnn-de':\n"
        "    assert_valid_forecasts(train_and_forecast(model, build_farm_history(days=3)))"
    )
    root = Path(__file__).parents[2]
    result = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

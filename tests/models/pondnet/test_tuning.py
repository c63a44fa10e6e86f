"""pondnet's fine-tuning and calibration on one farm."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from pondcast.domain.history import History
from pondcast.domain.readings.series import Values
from pondcast.domain.scoring import QUANTILE_LEVELS, interpolate_readings
from pondcast.domain.times import DAY, HOUR
from pondcast.models.pondnet.model import PONDNET, Pondnet
from pondcast.models.pondnet.network import SHIPPED_WEIGHTS_PATH, read_pretrained, serialize_ensemble
from pondcast.models.pondnet.tuning import compute_probability_below, fit_interval_scale
from pondcast.models.weights import select_prefix, unpack
from testkit.histories import NOW, assert_valid_forecasts, build_farm_history, map_series, to_comparable

TRAINED_AT = NOW - 4 * DAY
FARM = build_farm_history(days=24, ponds=3)


def build_biased_model(directory: Path, shift: float = 0, narrowing: float = 0) -> Pondnet:
    """Return pondnet with its median shifted by `shift`, and its intervals narrowed by `narrowing`."""
    ensemble, _ = read_pretrained.__wrapped__(SHIPPED_WEIGHTS_PATH)
    for head in ensemble.heads:
        head.output.bias[:3] += torch.tensor([shift, -narrowing, -narrowing])
    (directory / "weights").write_bytes(serialize_ensemble(ensemble))
    return Pondnet(directory / "weights")


def train_weights(model: Pondnet, history: History) -> bytes:
    return model.train(history.slice_time(0, TRAINED_AT), TRAINED_AT, seed=0)


def is_tuned(weights: bytes) -> bool:
    return bool(select_prefix("heads", unpack("pondnet", weights)[0]))


def compute_test_errors(model: Pondnet, weights: bytes | None) -> Values:
    """Return the observed DO minus each quantile, over the days after training."""
    return np.concatenate(
        [
            interpolate_readings(FARM.ponds[item.pond].sensors, "do", item.times)[:, None] - item.quantiles
            for now in range(TRAINED_AT, NOW - DAY, 7 * HOUR)
            for item in assert_valid_forecasts(
                model.load(weights).predict(FARM.slice_time(now - 14 * DAY, now), now), now
            )
            if item.metric == "do"
        ]
    )


def test_calibration_widens_narrow_intervals(tmp_path: Path) -> None:
    model = build_biased_model(tmp_path, narrowing=1.5)
    weights = train_weights(model, FARM.slice_time(TRAINED_AT - 10 * DAY, NOW))
    assert not is_tuned(weights)
    errors = [compute_test_errors(model, item) for item in (None, weights)]
    before, after = (np.mean((error[:, 0] >= 0) & (error[:, 2] <= 0)) for error in errors)
    assert before + 0.1 < after < 0.88


def test_tuned_heads_are_selected_when_better_and_are_deterministic(tmp_path: Path) -> None:
    model = build_biased_model(tmp_path, shift=1.0)
    weights = train_weights(model, FARM)
    assert is_tuned(weights)
    assert len(weights) < 250_000
    assert (
        abs(compute_test_errors(model, weights)[:, 1]).mean()
        < 0.8 * abs(compute_test_errors(model, None)[:, 1]).mean()
    )
    assert train_weights(model, replace(FARM, ponds=dict(reversed(list(FARM.ponds.items()))))) == weights


def test_overfitted_heads_are_rejected() -> None:
    def add_expired_two_day_cycle(series):
        if "do" not in series.values:
            return series
        fed = (series.times // DAY % 2 == 0) & (series.times < TRAINED_AT - 10 * DAY)
        return replace(series, values={**series.values, "do": series.values["do"] - 3 * fed})

    assert not is_tuned(train_weights(PONDNET, map_series(FARM, add_expired_two_day_cycle)))


def test_farm_weights_for_other_pretrained_network_are_ignored(tmp_path: Path) -> None:
    recent = FARM.slice_time(NOW - 5 * DAY, NOW)
    old = build_biased_model(tmp_path, narrowing=1.0).train(recent, NOW, seed=0)
    assert to_comparable(PONDNET.load(old).predict(recent, NOW)) == to_comparable(
        PONDNET.load(None).predict(recent, NOW)
    )


def test_interval_scale_converges_with_day_count() -> None:
    actual = np.random.default_rng(0).normal(0, 2, 20_000)
    bands = np.tile([-1.2816, 0, 1.2816], (len(actual), 1))
    assert 1 < fit_interval_scale(bands, actual, QUANTILE_LEVELS, days=1) < 1.3
    assert fit_interval_scale(bands, actual, QUANTILE_LEVELS, days=1000) == pytest.approx(2, abs=0.05)
    assert fit_interval_scale(bands, actual * np.nan, QUANTILE_LEVELS, days=5) == 1


def test_probability_below_is_exact_for_logistic_distribution() -> None:
    thresholds = np.array([-8.0, -1.0, 0.0, 0.5, 6.0])
    quantiles = np.tile(np.log(QUANTILE_LEVELS / (1 - QUANTILE_LEVELS)), (len(thresholds), 1))
    assert compute_probability_below(thresholds, quantiles, QUANTILE_LEVELS) == pytest.approx(
        1 / (1 + np.exp(-thresholds))
    )

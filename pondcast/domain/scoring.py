"""Matches a forecast to the readings that followed it, and computes its errors."""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import PondHistory
from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.times import DAY, MINUTE

QUANTILE_LEVELS = np.array([0.1, 0.5, 0.9])
# Half the interval of an hourly probe, plus clock jitter.
_TOLERANCE_SECONDS = 35 * MINUTE


class ForecastScore(NamedTuple):
    scored_points: int
    mae: float
    pinball: float
    cover_80: float


def score_forecast(forecast: Forecast, pond: PondHistory, sampled: bool) -> ForecastScore | None:
    score = compute_score(match_observations(forecast, pond, sampled), forecast.quantiles)
    return score if score.scored_points else None


def compute_score(observed: Values, quantiles: Values) -> ForecastScore:
    """`quantiles` has one more axis than `observed`, for QUANTILE_LEVELS. NaN observations are skipped."""
    errors = (observed[..., None] - quantiles)[~np.isnan(observed)]
    if not (count := len(errors)):
        return ForecastScore(0, nan, nan, nan)
    pinball = np.maximum(QUANTILE_LEVELS * errors, (QUANTILE_LEVELS - 1) * errors)
    mae = float(abs(errors[:, 1]).sum() / count)
    coverage = np.count_nonzero((errors[:, 0] >= 0) & (errors[:, 2] <= 0)) / count
    return ForecastScore(count, mae, float(pinball.sum() / errors.size), coverage)


def match_observations(forecast: Forecast, pond: PondHistory, sampled: bool) -> Values:
    """Return the observed value at each of `forecast.times`, or NaN. If `sampled`, use the nearest later sample."""
    metric, origin = forecast.metric, forecast.issued_at
    if sampled:
        times, values = merge_samples(pond, metric).slice_time(origin, inf).get_valid(metric)
        return values[[abs(times - forecast.times[0]).argmin()]] if len(times) else np.array([nan])
    sensors = pond.sensors.slice_time(origin - DAY, forecast.times[-1] + DAY)
    # A time after the newest reading has not been observed yet.
    is_past = forecast.times <= sensors.get_valid(metric)[0].max(initial=0)
    return np.where(is_past, interpolate_readings(sensors, metric, forecast.times), nan)


def interpolate_readings(
    series: Series, metric: str, at: Times, tolerance: int = _TOLERANCE_SECONDS
) -> Values:
    """Interpolate linearly at the times `at`, with NaN where no reading is within `tolerance` seconds."""
    times, values = series.get_valid(metric)
    if not len(times):
        return np.full(at.shape, nan)
    after = np.minimum(times.searchsorted(at), len(times) - 1)
    distance = np.minimum(abs(times[after] - at), abs(times[np.maximum(after - 1, 0)] - at))
    return np.where(distance <= tolerance, np.interp(at, times, values), nan)


def merge_samples(pond: PondHistory, metric: str) -> Series:
    """Return the lab and sensor values of `metric`. At equal times the lab value takes precedence."""
    (lab_times, lab), (sensor_times, sensors) = pond.lab.get_valid(metric), pond.sensors.get_valid(metric)
    times, first_indices = np.unique(np.concatenate([lab_times, sensor_times]), return_index=True)
    return Series(times, {metric: np.concatenate([lab, sensors])[first_indices]})

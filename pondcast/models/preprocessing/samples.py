"""Windows of lab or sensor samples of a slowly changing quantity."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pondcast.domain.history import History, PondHistory
from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.scoring import merge_samples
from pondcast.domain.times import DAY, HOUR
from pondcast.models.preprocessing.cleaning import compute_nanmean, interpolate_gaps, replace_by_neighbours

FACTORS = ("water_temp", "do", "cod_mn", "tp", "tn", "tan", "nitrite", "nitrate")
# Consecutive sensor readings are nearly equal, so sensors are subsampled at this interval.
SAMPLE_INTERVAL_SECONDS = 4 * HOUR
CONTEXT_LENGTH = 24
# In mm per day. Outliers after this much rain are kept.
_STORM_RAIN = 25.0
# The daily means in the distance between two days, each with the difference that counts as 1.
_WEATHER_SCALES = {"air_temp": 3.0, "solar": 60.0, "wind_speed": 2.0}
_WATER_TEMP_SCALE = 2.0


@dataclass(frozen=True, slots=True)
class SampleWindows:
    """Consecutive samples, oldest first, padded with NaN before a pond's first sample."""

    times: Values  # (window, sample)
    factors: Values  # (window, factor, sample)


def list_sample_times(pond: PondHistory, metric: str) -> Times:
    """Keep one sample per SAMPLE_INTERVAL_SECONDS, counted back from the newest."""
    if not len(times := merge_samples(pond, metric).times):
        return times
    steps = (times[-1] - times) / SAMPLE_INTERVAL_SECONDS
    nearest_first = np.argsort(abs(steps - steps.round()), kind="stable")
    _, indices = np.unique(steps.round()[nearest_first], return_index=True)
    selected: Times = times[nearest_first[indices]]
    return np.sort(selected)


def build_sample_windows(pond: PondHistory, times: Times, ends: Times, span_seconds: int) -> SampleWindows:
    """Join the samples at `times` to the pond's readings, for `span_seconds` up to each of `ends`."""
    rows = [times.astype(float)]
    for name in FACTORS:
        lab, sensors = pond.lab.forward_fill(name, times, 0), pond.sensors.forward_fill(name, times)
        rows.append(np.where(np.isnan(lab), sensors, lab))
    table = np.concatenate([np.full((len(rows), CONTEXT_LENGTH - 1), np.nan), rows], axis=1)
    windows = sliding_window_view(table, CONTEXT_LENGTH, axis=1).swapaxes(0, 1)[times.searchsorted(ends)]
    windows = np.where(windows[:, :1] > windows[:, :1, -1:] - span_seconds, windows, np.nan)
    return SampleWindows(windows[:, 0], windows[:, 1:])


def clean_samples(
    windows: SampleWindows, history: History, mean: Values, sigma: Values, steps: int
) -> Values:
    """Return the last `steps` samples without outliers and gaps. `mean` and `sigma` are per factor."""
    is_storm = _sum_last_day(history.weather, "rain", windows.times)[0] >= _STORM_RAIN
    is_outlier = (abs(windows.factors - mean[:, None]) > 3 * sigma[:, None]) & ~is_storm[:, None]
    factors = interpolate_gaps(replace_by_neighbours(windows.factors, is_outlier), max_gap=1)

    # A longer gap takes the sample with the most similar weather, or else the nearest in time.
    sums = {name: _sum_last_day(history.weather, name, windows.times) for name in _WEATHER_SCALES}
    weather = [np.divide(*sums[name]) / scale for name, scale in _WEATHER_SCALES.items()]
    days = np.stack([*weather, windows.factors[:, FACTORS.index("water_temp")] / _WATER_TEMP_SCALE], axis=-1)
    distance = np.nan_to_num(compute_nanmean(abs(days[:, -steps:, None] - days[:, None]))[..., 0], nan=1.0)
    step_distance = abs(np.arange(CONTEXT_LENGTH)[-steps:, None] - np.arange(CONTEXT_LENGTH))
    cost = np.where(np.isnan(factors)[:, :, None], np.inf, (distance + 0.01 * step_distance)[:, None])
    nearest = np.take_along_axis(factors, cost.argmin(axis=-1), axis=-1)
    return np.where(np.isnan(factors[..., -steps:]), nearest, factors[..., -steps:])


def _sum_last_day(weather: Series, name: str, at: Values) -> tuple[Values, Values]:
    """Return the sum and count of the values in the day up to each time. A count of 0 becomes NaN."""
    times, values = weather.get_valid(name)
    cumulative = np.concatenate([[0.0], values.cumsum()])
    start, end = times.searchsorted(at - DAY, side="right"), times.searchsorted(at, side="right")
    return cumulative[end] - cumulative[start], np.where(end > start, end - start, np.nan)

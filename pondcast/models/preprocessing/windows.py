"""Input windows on a half-hour grid, in which a value is the mean of the half hour that ends at it.

A window is extracted before it is cleaned, so a training window contains no data later than its origin.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pondcast.domain.forecasts import HORIZON_SECONDS
from pondcast.domain.history import History
from pondcast.domain.quantities import WEATHER_NAMES
from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.scoring import interpolate_readings
from pondcast.domain.times import DAY, HOUR, MINUTE
from pondcast.models.preprocessing.cleaning import fill_from_daily_cycle, interpolate_gaps, smooth_outliers

GRID_SECONDS = 30 * MINUTE
STEPS_PER_HOUR = HOUR // GRID_SECONDS
STEPS_PER_DAY = DAY // GRID_SECONDS
LEADS = np.arange(HOUR, HORIZON_SECONDS + 1, HOUR)
PREDICTION_LENGTH = len(LEADS)
CONTEXT_LENGTH = 7 * STEPS_PER_DAY
INPUT_STEPS = 2 * STEPS_PER_DAY
# 359° and 1° must not average to south, so a direction enters as two components.
_WIND_COMPONENTS = {"wind_east": np.sin, "wind_north": np.cos}
_MAX_GAP_STEPS = 3 * STEPS_PER_HOUR
_MIN_ORIGINS = 3
# These two limits make the cost of training independent of the farm's size.
_MAX_PONDS = 48
MAX_WINDOWS = 2000


@dataclass(frozen=True, slots=True)
class Windows:
    """One row per origin. The last column is the origin."""

    origins: Times
    measured: Values  # a week of the target, with NaN in its long gaps
    inputs: dict[str, Values]  # two days of each input without gaps; a row of NaN if it has no value

    def encode_time_of_day(self) -> Values:
        angle = 2 * np.pi * (self.origins % DAY) / DAY
        return np.column_stack([np.sin(angle), np.cos(angle)])


def build_windows(history: History, metric: str, inputs: Sequence[str], now: int) -> Windows:
    return _extract_windows(history, dict.fromkeys(history.ponds, np.array([now])), metric, inputs, now)


def build_training_windows(
    history: History, metric: str, inputs: Sequence[str], now: int, rng: np.random.Generator
) -> tuple[Windows, Values]:
    """Return past windows, and the observed value at each lead after them, or NaN."""
    sensors = {name: pond.sensors for name, pond in history.ponds.items()}
    by_pond = {name: _list_origins(series.get_valid(metric)[0], now) for name, series in sensors.items()}
    # Ponds with very few origins are used only if no pond has more.
    min_origins = min(max(map(len, by_pond.values())), _MIN_ORIGINS)
    ponds = sample_ponds([name for name, origins in by_pond.items() if len(origins) >= min_origins], rng)
    pond_index = np.repeat(np.arange(len(ponds)), [len(by_pond[name]) for name in ponds])
    origins = np.concatenate([by_pond[name] for name in ponds])
    selected = np.sort(rng.permutation(len(origins))[:MAX_WINDOWS])
    by_pond = {name: origins[selected[pond_index[selected] == index]] for index, name in enumerate(ponds)}
    observed = [interpolate_readings(sensors[name], metric, by_pond[name][:, None] + LEADS) for name in ponds]
    return _extract_windows(history, by_pond, metric, inputs, now), np.concatenate(observed)


def sample_ponds(names: Sequence[str], rng: np.random.Generator) -> list[str]:
    """Draw at most _MAX_PONDS names. The result does not depend on the order of `names`."""
    ordered = sorted(names)
    return [ordered[index] for index in rng.permutation(len(ordered))[:_MAX_PONDS]]


def _list_origins(times: Times, now: int) -> Times:
    """Return grid times that follow a reading and have 24 observed hours of context, or else the most."""
    if not len(times):
        return times
    steps = np.unique(now - (now - times) // GRID_SECONDS * GRID_SECONDS)
    _, first_of_hour = np.unique(steps // HOUR, return_index=True)
    hours = steps[first_of_hour]
    starts = steps - CONTEXT_LENGTH * GRID_SECONDS
    hour_counts = hours.searchsorted(steps, "right") - hours.searchsorted(starts, "right")
    return np.asarray(steps[hour_counts >= min(DAY // HOUR, int(hour_counts.max()))])


def _extract_windows(
    history: History, by_pond: dict[str, Times], metric: str, inputs: Sequence[str], now: int
) -> Windows:
    origins = np.concatenate(list(by_pond.values()))
    pond_index = np.repeat(np.arange(len(by_pond)), list(map(len, by_pond.values())))
    steps_back = (now - origins) // GRID_SECONDS

    def load_rows(name: str, length: int) -> Values:
        is_weather = name in WEATHER_NAMES or name in _WIND_COMPONENTS
        sources = [history.weather] if is_weather else [history.ponds[pond].sensors for pond in by_pond]
        steps = int(steps_back.max()) + length
        grids = np.array([resample_half_hourly(series, name, now, steps) for series in sources])
        rows = sliding_window_view(grids, length, axis=1)[0 if is_weather else pond_index, -1 - steps_back]
        return interpolate_gaps(smooth_outliers(rows), _MAX_GAP_STEPS)

    filled = {name: fill_from_daily_cycle(load_rows(name, INPUT_STEPS), STEPS_PER_DAY) for name in inputs}
    return Windows(origins, load_rows(metric, CONTEXT_LENGTH), filled)


def resample_half_hourly(series: Series, name: str, end: int, steps: int) -> Values:
    """Return the means of the `steps` half hours up to `end`, with NaN where there is no reading."""
    component = _WIND_COMPONENTS.get(name)
    times, values = series.get_valid("wind_dir" if component else name)
    if component:
        values = component(np.radians(values))
    steps_back = (end - times) // GRID_SECONDS
    counts = np.bincount(steps_back, minlength=steps)[:steps]
    totals = np.bincount(steps_back, values, minlength=steps)[:steps]
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))[::-1]

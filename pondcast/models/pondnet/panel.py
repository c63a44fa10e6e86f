"""Ponds on a half-hour grid. Serving, fine-tuning and pretraining all slice their windows from it."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pondcast.domain.history import History
from pondcast.domain.readings.reading import READING_TTL_SECONDS
from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.scoring import interpolate_readings
from pondcast.domain.times import HOUR
from pondcast.models.preprocessing.windows import GRID_SECONDS, LEADS, STEPS_PER_DAY, resample_half_hourly

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

METRICS = ("do", "water_temp", "ph")
POND_CHANNELS = (*METRICS, "salinity", "aerators")
WEATHER_CHANNELS = ("solar", "wind_speed", "air_temp", "humidity", "pressure")
CHANNELS = POND_CHANNELS + WEATHER_CHANNELS
CONTEXT_DAYS = 14
CONTEXT_LENGTH = CONTEXT_DAYS * STEPS_PER_DAY
COVARIATE_LENGTH = 2 * STEPS_PER_DAY


@dataclass(slots=True)
class WindowBatch:
    """One row per forecast, with NaN for missing values."""

    metric: Indices  # into METRICS
    target: Floats  # CONTEXT_LENGTH half-hour means of that metric
    latest: Floats  # its newest reading
    age: Floats  # of that reading, in hours
    channels: Floats  # COVARIATE_LENGTH half-hour means of each of CHANNELS
    neighbours: Floats  # COVARIATE_LENGTH mean residuals of the metric in the farm's other ponds
    time: Times
    coordinates: Values  # latitude and longitude


@dataclass(frozen=True, slots=True)
class Panel:
    """Arrays of shape (pond, channel or metric, step). Origin `o` ends at step `o + CONTEXT_LENGTH - 1`."""

    means: Floats
    neighbours: Floats
    latest: Floats  # by origin
    age: Floats  # by origin
    first_origin: Times  # by pond
    coordinates: Values  # by pond

    def extract_windows(self, pond: Indices, metric: Indices, origin: Indices) -> WindowBatch:
        recent = origin + CONTEXT_LENGTH - COVARIATE_LENGTH
        return WindowBatch(
            metric=metric,
            target=sliding_window_view(self.means, CONTEXT_LENGTH, axis=2)[pond, metric, origin],
            latest=self.latest[pond, metric, origin],
            age=self.age[pond, metric, origin],
            channels=sliding_window_view(self.means, COVARIATE_LENGTH, axis=2)[pond, :, recent],
            neighbours=sliding_window_view(self.neighbours, COVARIATE_LENGTH, axis=2)[pond, metric, recent],
            time=self.first_origin[pond] + origin * GRID_SECONDS,
            coordinates=self.coordinates[pond],
        )


@dataclass(frozen=True, slots=True)
class TrainingDataset:
    panel: Panel
    readings: Floats  # (pond, metric, step): at each origin, and for a day after the last

    def get_targets(self, pond: Indices, metric: Indices, origin: Indices) -> Floats:
        steps = origin[:, None] + LEADS // GRID_SECONDS
        return np.asarray(self.readings[pond[:, None], metric[:, None], steps])

    def get_valid_mask(self) -> NDArray[np.bool_]:
        """Flag each (pond, metric, origin) with a current reading, one a day earlier and one an hour later."""
        origins = self.panel.latest.shape[2]
        has_history = np.logical_or.accumulate(~np.isnan(self.panel.means[:, : len(METRICS)]), axis=2)
        has_full_day = has_history[..., CONTEXT_LENGTH - STEPS_PER_DAY + 1 :][..., :origins]
        has_target = ~np.isnan(self.readings[..., HOUR // GRID_SECONDS :][..., :origins])
        return np.asarray(~np.isnan(self.panel.latest) & has_full_day & has_target)


def build_panel(history: History, now: int, origins: int = 1) -> Panel:
    """Ponds are in the order of `history`, and the last origin is `now`."""
    steps = CONTEXT_LENGTH + origins - 1
    grid = now - GRID_SECONDS * np.arange(origins)[::-1]
    ponds = [pond.sensors for pond in history.ponds.values()]
    means = np.full((len(ponds), len(CHANNELS), steps), np.nan, np.float32)
    for channel, name in enumerate(CHANNELS):
        if name in WEATHER_CHANNELS:
            means[:, channel] = resample_half_hourly(history.weather, name, now, steps)
        for row, series in enumerate(ponds):
            if name in series.values:
                means[row, channel] = resample_half_hourly(series, name, now, steps)
    newest = [[_find_latest(series, name, grid) for name in METRICS] for series in ponds]
    latest, age = np.moveaxis(np.array(newest, np.float32), 2, 0)
    neighbours = compute_neighbour_residuals(means[:, : len(METRICS)])
    coordinates = np.tile([history.site.latitude, history.site.longitude], (len(ponds), 1))
    return Panel(means, neighbours, latest, age, np.full(len(ponds), grid[0]), coordinates)


def build_training_dataset(history: History, now: int, origins: int) -> TrainingDataset:
    grid = now + GRID_SECONDS * np.arange(1 - origins, STEPS_PER_DAY + 1)
    sensors = [pond.sensors for pond in history.ponds.values()]
    readings = [[interpolate_readings(series, name, grid) for name in METRICS] for series in sensors]
    return TrainingDataset(build_panel(history, now, origins), np.array(readings, np.float32))


def compute_neighbour_residuals(means: Floats) -> Floats:
    """For each pond, return the other ponds' mean residual from the same time on the last two days."""
    day = STEPS_PER_DAY
    residuals = np.full_like(means, np.nan)
    residuals[..., 2 * day :] = means[..., 2 * day :] - (means[..., day:-day] + means[..., : -2 * day]) / 2
    mask = ~np.isnan(residuals)
    residuals[~mask] = 0
    other_count = mask.sum(axis=0, dtype=np.float32) - mask
    return np.asarray((residuals.sum(axis=0) - residuals) / np.where(other_count > 0, other_count, np.nan))


def _find_latest(series: Series, name: str, grid: Times) -> tuple[Values, Values]:
    """Return the current reading at each time, and its age in hours."""
    times, values = series.get_valid(name)
    if not len(times):
        return np.full(len(grid), np.nan), np.zeros(len(grid))
    newest = times.searchsorted(grid, side="right") - 1
    age = grid - times[newest]
    return np.where((newest >= 0) & (age <= READING_TTL_SECONDS), values[newest], np.nan), age / HOUR

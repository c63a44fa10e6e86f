"""The seasonal naive baseline, with intervals from the last week's errors. It needs no torch."""

from typing import Self

import numpy as np

from pondcast.domain.forecasts import Forecast, NoForecast
from pondcast.domain.history import History
from pondcast.domain.readings.series import Values
from pondcast.domain.scoring import interpolate_readings
from pondcast.domain.times import DAY, HOUR
from pondcast.models.catalog import CATALOG
from pondcast.models.postprocessing import build_hourly_forecast
from pondcast.models.preprocessing.cleaning import interpolate_gaps
from pondcast.models.preprocessing.seasonal_baseline import MIN_CHANGE
from pondcast.models.preprocessing.windows import LEADS
from pondcast.models.weights import pack

_ENTRY = CATALOG["yesterday"]
_DAY_COUNT = _ENTRY.context_length // DAY
_MIN_ERROR_COUNT = 12


class Yesterday:
    def train(self, history: History, now: int, seed: int) -> bytes:
        return pack(_ENTRY.name, {}, {})

    def load(self, weights: bytes | None) -> Self:
        return self

    def predict(self, history: History, now: int) -> list[Forecast | NoForecast]:
        times = now + LEADS - DAY * np.arange(_DAY_COUNT, 0, -1)[:, None]
        sensors = [pond.sensors for pond in history.ponds.values()]
        results: list[Forecast | NoForecast] = []
        for metric in _ENTRY.metrics:
            days = np.array([interpolate_readings(series, metric, times, HOUR) for series in sensors])
            for name, quantiles in zip(history.ponds, _compute_quantiles(days, metric), strict=True):
                if np.isfinite(quantiles).all():
                    results.append(build_hourly_forecast(name, metric, _ENTRY.name, now, quantiles))
        return results


def _compute_quantiles(days: Values, metric: str) -> Values:
    """`days` has shape (pond, day, hour). A missing hour takes its value from the last day that has it."""
    path = days[:, 0]
    for day in range(1, _DAY_COUNT):
        path = np.where(np.isnan(days[:, day]), path, days[:, day])
    path = interpolate_gaps(path)

    errors = np.sort(abs(np.diff(days, axis=1)).reshape(len(days), -1))
    count = (~np.isnan(errors)).sum(axis=1, keepdims=True)
    percentile_80 = np.take_along_axis(errors, (0.8 * count).astype(int), axis=1)
    # On the second day there are no errors yet, so the day's standard deviation is used.
    width = np.where(count >= _MIN_ERROR_COUNT, percentile_80, path.std(axis=1, keepdims=True))
    width = np.maximum(width, MIN_CHANGE[metric])
    return np.stack([path - width, path, path + width], axis=-1)


YESTERDAY = Yesterday()

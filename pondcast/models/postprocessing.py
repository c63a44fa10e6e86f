"""Sorts quantiles and clips them to the physical range of their metric."""

import numpy as np

from pondcast.domain.forecasts import Forecast
from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.series import Values
from pondcast.models.preprocessing.windows import LEADS


def clip_to_range(metric: str, values: Values) -> Values:
    quantity = QUANTITIES[metric]
    # A DO probe may read below zero, but a concentration cannot be negative.
    return values.clip(0.0 if metric == "do" else quantity.low, quantity.high)


def build_hourly_forecast(pond: str, metric: str, model: str, now: int, quantiles: Values) -> Forecast:
    return Forecast(pond, metric, model, now, now + LEADS, clip_to_range(metric, np.sort(quantiles)))

"""The pipeline of the day-ahead models: a learned correction of the seasonal baseline, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pondcast.domain.forecasts import Forecast, NoForecast
from pondcast.domain.history import History
from pondcast.domain.readings.series import Values
from pondcast.domain.scoring import QUANTILE_LEVELS
from pondcast.domain.times import DAY, HOUR
from pondcast.models.learners.cross_fit import Learner, cross_fit, predict_corrections
from pondcast.models.postprocessing import build_hourly_forecast
from pondcast.models.preprocessing.scaling import fit_ranges, scale_inputs
from pondcast.models.preprocessing.seasonal_baseline import SeasonalBaseline, fit_seasonal_baseline
from pondcast.models.preprocessing.windows import LEADS, Windows, build_training_windows, build_windows
from pondcast.models.weights import Arrays, Settings, pack, unpack

# The prior of the quantile offsets, in units of the typical change.
_DEFAULT_BAND = np.array([-1.6, 0.0, 1.6])
_PRIOR_DAYS = 2
_MIN_BAND = 0.1
_POOLED_LEAD_RADIUS = 1


class Encoder(Protocol):
    """Turns windows into a network's inputs."""

    @property
    def candidates(self) -> Sequence[str]:
        """Every input that `fit` may select."""

    def fit(self, windows: Windows, baseline: SeasonalBaseline, targets: Values) -> Settings:
        """Select the inputs. The key "inputs" lists those that `encode` reads."""

    def encode_windows(self, settings: Settings, windows: Windows, baseline: SeasonalBaseline) -> Values:
        """Return the unscaled inputs of each window, with NaN where a series is missing."""


@dataclass(frozen=True, slots=True)
class DayAheadModel:
    name: str
    metric: str
    encoder: Encoder
    learner: Learner

    def train(self, history: History, now: int, seed: int) -> bytes:
        rng = np.random.default_rng(seed)
        windows, observed = build_training_windows(history, self.metric, self.encoder.candidates, now, rng)
        baseline = fit_seasonal_baseline(windows.measured, self.metric)
        decay_hours = baseline.select_decay(observed)
        targets = (observed - baseline.predict_path(decay_hours)) / baseline.unit
        settings = self.encoder.fit(windows, baseline, targets)
        features = self.encoder.encode_windows(settings, windows, baseline)
        settings |= {"ranges": fit_ranges(features), "fade": decay_hours}
        inputs = scale_inputs(features, settings["ranges"])
        arrays, errors = cross_fit(self.learner, inputs, targets, windows.origins[:, None] + LEADS, rng)
        # A few days cover too few weather conditions, so the fit is shrunk towards the prior.
        days = len(np.unique(windows.origins // HOUR)) * HOUR / DAY
        data_weight = days / (days + _PRIOR_DAYS)
        arrays["trust"] *= data_weight
        arrays["bands"] = _fit_bands(errors * baseline.unit / baseline.spread, data_weight)
        return pack(self.name, arrays, settings)

    def load(self, weights: bytes | None) -> DayAheadPredictor:
        return DayAheadPredictor(self, *unpack(self.name, weights))


@dataclass(frozen=True, slots=True)
class DayAheadPredictor:
    model: DayAheadModel
    arrays: Arrays
    settings: Settings

    def predict(self, history: History, now: int) -> list[Forecast | NoForecast]:
        model = self.model
        windows = build_windows(history, model.metric, self.settings["inputs"], now)
        baseline = fit_seasonal_baseline(windows.measured, model.metric)
        inputs = scale_inputs(
            model.encoder.encode_windows(self.settings, windows, baseline), self.settings["ranges"]
        )
        correction = baseline.unit * predict_corrections(model.learner, self.arrays, inputs)
        path = baseline.predict_path(self.settings["fade"]) + correction
        quantiles = path[..., None] + baseline.spread[..., None] * self.arrays["bands"]
        by_pond = zip(history.ponds, quantiles, strict=True)
        return [build_hourly_forecast(pond, model.metric, model.name, now, rows) for pond, rows in by_pond]


def _fit_bands(errors: Values, data_weight: float) -> Values:
    """Return the offsets of q10, q50 and q90 from the path at each lead, from out-of-fold errors."""
    bands = np.tile(_DEFAULT_BAND, (len(LEADS), 1))
    for lead in range(len(LEADS)):
        pooled = errors[:, max(lead - _POOLED_LEAD_RADIUS, 0) : lead + _POOLED_LEAD_RADIUS + 1]
        if np.isfinite(pooled).any():
            low, median, high = np.nanquantile(pooled, QUANTILE_LEVELS)
            empirical = np.array([min(low - median, -_MIN_BAND), 0.0, max(high - median, _MIN_BAND)])
            bands[lead] += data_weight * (empirical - bands[lead])
    return bands

"""WTD-LSTM for water temperature, and its paper's baselines: the plain LSTM, BP and ELM."""

from dataclasses import dataclass

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.models.learners.elm import Elm
from pondcast.models.learners.networks import BackPropagation, Lstm
from pondcast.models.preprocessing.feature_selection import compute_relative_importance, is_informative
from pondcast.models.preprocessing.seasonal_baseline import SeasonalBaseline
from pondcast.models.preprocessing.wavelets import denoise, select_wavelet
from pondcast.models.preprocessing.windows import INPUT_STEPS, STEPS_PER_HOUR, Windows
from pondcast.models.published.day_ahead import DayAheadModel
from pondcast.models.weights import Settings

METRIC = "water_temp"
FACTORS = ("do", "wind_speed", "wind_east", "wind_north", "solar", "air_temp", "humidity", "pressure")
CONTEXT_LENGTH = 30
# The minimum share of the total relative importance for an input to be selected.
_MIN_IMPORTANCE = 0.05
_SCREENED_STEPS = 6 * STEPS_PER_HOUR


@dataclass(frozen=True, slots=True)
class TemperatureEncoder:
    """Water temperature and its covariates: screened and denoised."""

    denoised: bool
    sequence: bool  # 30 hourly steps for an LSTM, or only the newest values
    candidates: tuple[str, ...] = (METRIC, *FACTORS)

    def fit(self, windows: Windows, baseline: SeasonalBaseline, targets: Values) -> Settings:
        series = _normalize_inputs(windows, baseline)
        names = [name for name in series if name == METRIC or is_informative(series[name])]
        recent = np.column_stack([series[name][:, -_SCREENED_STEPS:].mean(axis=1) for name in names])
        importance = compute_relative_importance(recent, targets)
        shares = dict(zip(names, (importance / max(importance.sum(), 1e-9)).tolist(), strict=True))
        selected = [name for name in names if name == METRIC or shares[name] >= _MIN_IMPORTANCE]
        settings: Settings = {"inputs": selected, "importance": shares, "wavelets": {}}
        if self.denoised:
            for name in selected:
                complete = series[name][~np.isnan(series[name][:, 0])]
                settings["wavelets"][name] = select_wavelet(complete)
        return settings

    def encode_windows(self, settings: Settings, windows: Windows, baseline: SeasonalBaseline) -> Values:
        series = _normalize_inputs(windows, baseline)
        for name, wavelet in settings["wavelets"].items():
            series[name] = denoise(series[name], wavelet)
        table = np.stack([series[name] for name in settings["inputs"]], axis=-1)
        hourly = table[:, STEPS_PER_HOUR - 1 :: STEPS_PER_HOUR][:, -CONTEXT_LENGTH:]
        time_of_day = np.repeat(windows.encode_time_of_day()[:, None], CONTEXT_LENGTH, axis=1)
        steps = np.concatenate([hourly, time_of_day], axis=-1)
        return steps if self.sequence else steps[:, -1]


def _normalize_inputs(windows: Windows, baseline: SeasonalBaseline) -> dict[str, Values]:
    """Make the inputs comparable across ponds and seasons."""
    series = dict(windows.inputs)
    if "air_temp" in series:
        series["air_temp"] = series["air_temp"] - series[METRIC]
    for name in {"do", "pressure"} & series.keys():
        series[name] = series[name] - series[name].mean(axis=1, keepdims=True)
    series[METRIC] = baseline.residuals[:, -INPUT_STEPS:]
    return series


_LSTM = Lstm(hidden=30, learning_rate=0.01, epochs=25, max_steps=400)
_BP = BackPropagation(hidden=15, learning_rate=0.75, epochs=100, max_steps=1500)
_LAST_STEP_ENCODER = TemperatureEncoder(denoised=False, sequence=False)

WTD_LSTM = DayAheadModel("wtd-lstm", METRIC, TemperatureEncoder(denoised=True, sequence=True), _LSTM)
LSTM = DayAheadModel("lstm", METRIC, TemperatureEncoder(denoised=False, sequence=True), _LSTM)
BP = DayAheadModel("bp", METRIC, _LAST_STEP_ENCODER, _BP)
ELM = DayAheadModel("elm", METRIC, _LAST_STEP_ENCODER, Elm(hidden=10))

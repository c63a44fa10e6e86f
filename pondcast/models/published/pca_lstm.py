"""PCA-LSTM: the next sample of ammonia and of the permanganate index, with a 95% interval."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from pondcast.domain.forecasts import Forecast, NoForecast
from pondcast.domain.history import History
from pondcast.domain.readings.series import Times, Values
from pondcast.models.catalog import CATALOG
from pondcast.models.interface import NotEnoughDataError
from pondcast.models.learners.cross_fit import Learner, cross_fit, predict_corrections
from pondcast.models.learners.networks import Lstm
from pondcast.models.postprocessing import clip_to_range
from pondcast.models.preprocessing import feature_selection, samples
from pondcast.models.preprocessing.cleaning import compute_nanmean
from pondcast.models.preprocessing.samples import FACTORS, SAMPLE_INTERVAL_SECONDS, SampleWindows
from pondcast.models.preprocessing.scaling import fit_ranges, scale_inputs
from pondcast.models.preprocessing.windows import MAX_WINDOWS, sample_ponds
from pondcast.models.readiness import MIN_SAMPLE_PAIRS
from pondcast.models.weights import Arrays, Settings, add_prefix, pack, select_prefix, unpack

_ENTRY = CATALOG["pca-lstm"]
_INPUT_STEPS = 4
# Stronger smoothing removes more noise, but lags when ammonia rises.
_SMOOTHING_FACTORS = (0.0, 0.2, 0.4)
_MIN_KMO = 0.5
_SIGNIFICANCE_LEVEL = 0.05
# Concentrations change by factors, so they enter as log(value + this), in mg/L.
_LOG_OFFSET = 0.05
_MIN_ERROR = 0.02
# Error variance changes over time, so the interval uses only the newest errors.
_RECENT_ERROR_COUNT = 120
_IS_LOGGED = np.array([name not in ("water_temp", "do") for name in FACTORS])


@dataclass(frozen=True, slots=True)
class NextSampleModel:
    """An LSTM for each metric, on the principal components or, as the paper's baseline, on every factor."""

    learners: Mapping[str, Learner]
    use_pca: bool = True

    def train(self, history: History, now: int, seed: int) -> bytes:
        arrays: Arrays = {}
        settings: Settings = {}
        for metric in self.learners:
            try:
                metric_arrays, settings[metric] = self._train_metric(history, metric, seed)
                arrays |= add_prefix(metric, metric_arrays)
            except NotEnoughDataError as error:
                settings[metric] = {"lacks": str(error)}
        if not arrays:
            sampled = [metric for metric in settings if _group_sample_times(history, metric)]
            raise NotEnoughDataError(". ".join(settings[metric]["lacks"] for metric in sampled or settings))
        return pack(_ENTRY.name, arrays, settings)

    def load(self, weights: bytes | None) -> NextSamplePredictor:
        return NextSamplePredictor(self, *unpack(_ENTRY.name, weights))

    def _train_metric(self, history: History, metric: str, seed: int) -> tuple[Arrays, Settings]:
        rng = np.random.default_rng(seed)
        windows = _build_training_windows(history, metric, rng)
        target = FACTORS.index(metric)
        # The last sample of a window is the target, so the inputs exclude it.
        context = SampleWindows(_shift_right(windows.times), _shift_right(windows.factors))
        settings = _fit_projection(context, target, self.use_pca)
        table = _build_features(settings, context, history)
        settings["ranges"] = fit_ranges(table)
        settings["interval"] = int(np.median(windows.times[:, -1] - windows.times[:, -2]))
        observed = _to_log(windows.factors[:, target, -1:])
        levels = {factor: _compute_level(context, target, factor) for factor in _SMOOTHING_FACTORS}
        settings["memory"] = min(levels, key=lambda factor: abs(observed - levels[factor]).sum())
        changes = observed - levels[settings["memory"]]
        settings["unit"] = unit = max(float(abs(changes).mean()), _MIN_ERROR)
        inputs, times = scale_inputs(table, settings["ranges"]), windows.times[:, -1:].astype(np.int64)
        arrays, errors = cross_fit(self.learners[metric], inputs, changes / unit, times, rng)
        recent = errors[np.argsort(times[:, 0], kind="stable")[-_RECENT_ERROR_COUNT:]]
        widths = [unit * _compute_conformal_width(recent, coverage) for coverage in (0.8, 0.95)]
        settings["widths"] = [max(width, _MIN_ERROR) for width in widths]
        return arrays, settings


@dataclass(frozen=True, slots=True)
class NextSamplePredictor:
    model: NextSampleModel
    arrays: Arrays
    settings: Settings

    def predict(self, history: History, now: int) -> list[Forecast | NoForecast]:
        results: list[Forecast | NoForecast] = []
        for metric, settings in self.settings.items():
            if reason := settings.get("lacks"):
                results += [NoForecast(pond, metric, _ENTRY.name, reason) for pond in history.ponds]
            elif by_pond := _group_sample_times(history, metric):
                bounds = self._predict_bounds(history, metric, by_pond)
                for (pond, times), row in zip(by_pond.items(), bounds[:, None], strict=True):
                    due = np.array([_predict_sample_time(times, settings["interval"], now)])
                    quantiles, interval95 = row[:, 1:-1], row[:, [0, -1]]
                    results.append(Forecast(pond, metric, _ENTRY.name, now, due, quantiles, interval95))
        return results

    def _predict_bounds(self, history: History, metric: str, by_pond: Mapping[str, Times]) -> Values:
        """Return the quantiles 0.025, 0.1, 0.5, 0.9 and 0.975 of each pond's next sample."""
        settings, arrays = self.settings[metric], select_prefix(metric, self.arrays)
        windows = _build_windows(history, by_pond, {pond: times[-1:] for pond, times in by_pond.items()})
        inputs = scale_inputs(_build_features(settings, windows, history), settings["ranges"])
        change = settings["unit"] * predict_corrections(self.model.learners[metric], arrays, inputs)
        median = _compute_level(windows, FACTORS.index(metric), settings["memory"]) + change
        narrow, wide = settings["widths"]
        log_bounds = median + np.array([-wide, -narrow, 0, narrow, wide])
        return clip_to_range(metric, np.exp(log_bounds) - _LOG_OFFSET)


def _group_sample_times(history: History, metric: str) -> dict[str, Times]:
    by_pond = {name: samples.list_sample_times(pond, metric) for name, pond in history.ponds.items()}
    return {name: times for name, times in by_pond.items() if len(times)}


def _build_windows(history: History, times: Mapping[str, Times], ends: Mapping[str, Times]) -> SampleWindows:
    span = _ENTRY.context_length
    parts = [samples.build_sample_windows(history.ponds[key], times[key], ends[key], span) for key in ends]
    columns = zip(*((part.times, part.factors) for part in parts), strict=True)
    return SampleWindows(*map(np.vstack, columns))


def _build_training_windows(history: History, metric: str, rng: np.random.Generator) -> SampleWindows:
    """Return the newest windows that end in two consecutive samples, pooled over the ponds."""
    times = _group_sample_times(history, metric)
    ends = {name: row[1:][np.diff(row) < _ENTRY.context_length] for name, row in times.items()}
    if (pair_count := sum(map(len, ends.values()))) < MIN_SAMPLE_PAIRS:
        missing = MIN_SAMPLE_PAIRS - pair_count + (not times)
        raise NotEnoughDataError(
            f"{_ENTRY.name} needs {missing} more {metric} sample{'s' * (missing > 1)} on this farm; "
            "each counts if it follows another from the same pond by 4 hours or more"
        )
    ponds = sample_ponds([name for name in ends if len(ends[name])], rng)
    limit = MAX_WINDOWS // len(ponds)
    return _build_windows(history, times, {name: ends[name][-limit:] for name in ponds})


def _shift_right(windows: Values) -> Values:
    return np.concatenate([np.full_like(windows[..., :1], np.nan), windows[..., :-1]], axis=-1)


def _fit_projection(windows: SampleWindows, target: int, use_pca: bool) -> Settings:
    """Compute each factor's mean and deviation, the two PCA suitability tests, and the projection."""
    values = _transform_factors(windows.factors[..., -1])
    mean = np.nan_to_num(compute_nanmean(values, axis=0)[0])
    sigma = np.sqrt(np.nan_to_num(compute_nanmean((values - mean) ** 2, axis=0)[0])).clip(min=1e-6)
    is_informative = [feature_selection.is_informative(column) for column in values.T]
    used = [index for index in range(len(FACTORS)) if index == target or is_informative[index]]
    matrix = feature_selection.compute_correlation(values[:, used])
    adequacy = feature_selection.compute_kmo(matrix)
    _, p_value = feature_selection.run_bartlett_test(matrix, len(values))
    pca = feature_selection.fit_pca(matrix)
    # Weakly correlated factors are passed through without PCA.
    is_suitable = round(adequacy, 6) >= _MIN_KMO and p_value < _SIGNIFICANCE_LEVEL
    count = pca.count_by_kaiser_rule() if use_pca and is_suitable else 0
    is_target = np.equal(used, target)
    vectors = np.column_stack([pca.vectors[:, :count], is_target]) if count else np.eye(len(used))
    return {
        "mean": mean.tolist(),
        "sigma": sigma.tolist(),
        "factors": [FACTORS[index] for index in used],
        "vectors": vectors.tolist(),
        "kmo": adequacy,
        "bartlett_p": p_value,
        "components": count,
    }


def _build_features(settings: Settings, windows: SampleWindows, history: History) -> Values:
    """Return the LSTM's unscaled inputs, of shape (window, step, feature)."""
    mean, sigma = np.array(settings["mean"]), np.array(settings["sigma"])
    factors = _transform_factors(windows.factors.swapaxes(1, 2)).swapaxes(1, 2)
    transformed = SampleWindows(windows.times, factors)
    steps = samples.clean_samples(transformed, history, mean, sigma, _INPUT_STEPS).swapaxes(1, 2)
    scores = np.nan_to_num((steps - mean) / sigma)[..., [FACTORS.index(name) for name in settings["factors"]]]
    return np.asarray(scores @ np.array(settings["vectors"]))


def _compute_level(windows: SampleWindows, target: int, smoothing: float) -> Values:
    """Return the exponentially weighted mean that the LSTM corrects."""
    values = _to_log(windows.factors[:, target])
    return compute_nanmean(values, weights=np.float_power(smoothing, np.arange(values.shape[1])[::-1]))


def _transform_factors(factors: Values) -> Values:
    return np.where(_IS_LOGGED, _to_log(factors), factors)


def _to_log(values: Values) -> Values:
    return np.asarray(np.log(values.clip(min=0) + _LOG_OFFSET))


def _compute_conformal_width(errors: Values, coverage: float) -> float:
    """Return the absolute error that a new error stays within with probability `coverage`."""
    sizes = np.sort(abs(errors.ravel()))
    return float(sizes[min(ceil(coverage * (len(sizes) + 1)), len(sizes)) - 1])


def _predict_sample_time(times: Times, farm_interval: int, now: int) -> int:
    """Return the first time after `now` that is a whole number of typical intervals after the last sample."""
    typical = int(np.median(np.diff(times[-6:]))) if len(times) > 2 else farm_interval
    interval = max(typical, SAMPLE_INTERVAL_SECONDS)
    return int(times[-1] + interval * ((now - times[-1]) // interval + 1))


_build_lstm = partial(Lstm, learning_rate=0.05, epochs=300, batch_size=128)
PCA_LSTM = NextSampleModel({"tan": _build_lstm(hidden=32), "cod_mn": _build_lstm(hidden=64)})

"""pondnet as a `Model`: the shipped weights, fine-tuned and calibrated per farm."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from pondcast.domain.forecasts import Forecast, NoForecast, Outlook
from pondcast.domain.history import History
from pondcast.domain.readings.series import Times, Values
from pondcast.domain.scoring import QUANTILE_LEVELS
from pondcast.domain.times import DAY
from pondcast.models.learners.networks import use_single_thread
from pondcast.models.pondnet import network, tuning
from pondcast.models.pondnet.features import compute_features
from pondcast.models.pondnet.network import MINIMUM_LEVELS, Ensemble, Heads, Inputs, compute_minima
from pondcast.models.pondnet.panel import METRICS, Indices, WindowBatch, build_panel, build_training_dataset
from pondcast.models.pondnet.tuning import Examples, fit_interval_scale, scale_intervals
from pondcast.models.postprocessing import clip_to_range
from pondcast.models.preprocessing.windows import LEADS, STEPS_PER_DAY, sample_ponds
from pondcast.models.weights import Arrays, add_prefix, pack, select_prefix, unpack

_NAME = "pondnet"
_DO = METRICS.index("do")
_INTERVAL_INDICES = [MINIMUM_LEVELS.index(level) for level in QUANTILE_LEVELS]
_UNIT_SCALES = np.ones(len(METRICS) + 1)
_TRAINING_DAYS = 28
_CALIBRATION_DAYS = 14
_MAX_EXAMPLES = 3000  # bounds the training time of a large farm
_BATCH_SIZE = 384  # bounds its memory use


@dataclass(frozen=True, slots=True)
class FarmPredictor:
    ensemble: Ensemble
    heads: Heads
    scales: Values  # interval scales for each of METRICS, then for the DO minima

    def predict(self, history: History, now: int) -> list[Forecast | NoForecast]:
        if not history.ponds:
            return []
        panel, names = build_panel(history, now), list(history.ponds)
        thresholds = np.array([pond.low_do for pond in history.ponds.values()])
        pairs = np.argwhere(~np.isnan(panel.latest[..., 0]))
        times = now + LEADS
        results: list[Forecast | NoForecast] = []
        for start in range(0, len(pairs), _BATCH_SIZE):
            ponds, metrics = pairs[start : start + _BATCH_SIZE].T
            windows = panel.extract_windows(ponds, metrics, np.zeros_like(ponds))
            paths, minima, hours = self._predict_batch(windows)
            outlooks = _build_outlooks(minima, times[hours], thresholds[ponds], windows)
            for pond, metric, path, outlook in zip(ponds, metrics, paths, outlooks, strict=True):
                results.append(Forecast(names[pond], METRICS[metric], _NAME, now, times, path, None, outlook))
        return results

    def _predict_batch(self, windows: WindowBatch) -> tuple[Values, Values, Indices]:
        """Return calibrated paths and minima in each metric's unit, and the lead index of each minimum."""
        features = compute_features(windows)
        with use_single_thread(), torch.inference_mode():
            outputs = self.heads(self.ensemble.encode_inputs(Inputs.from_features(features)))
        baseline, unit = features.baseline.astype(float), features.unit[..., None]
        residuals = scale_intervals(outputs.path.numpy(), self.scales[windows.metric, None, None])
        paths = baseline[..., None] + unit * residuals
        for metric, name in enumerate(METRICS):
            paths[windows.metric == metric] = clip_to_range(name, paths[windows.metric == metric])
        baseline_minima = compute_minima(torch.from_numpy(baseline)).numpy()
        minima = baseline_minima[..., None] + unit * scale_intervals(outputs.lows.numpy(), self.scales[-1:])
        return paths, minima, outputs.timing.numpy().argmax(axis=1)


@dataclass(frozen=True, slots=True)
class Pondnet:
    pretrained: Path = network.SHIPPED_WEIGHTS_PATH

    def train(self, history: History, now: int, seed: int) -> bytes:
        ensemble, digest = network.read_pretrained(self.pretrained)
        rng = np.random.default_rng(seed)
        scales, layers = _UNIT_SCALES, Arrays()
        with use_single_thread():
            if examples := _build_examples(ensemble, history, now, rng):
                heads, held_out, layers = tuning.select_best_heads(ensemble.heads, examples, now, rng)
                recent = held_out.select_rows(held_out.time > now - _CALIBRATION_DAYS * DAY)
                scales = _fit_scales(heads, recent, now)
        return pack(_NAME, {"stretches": scales, **add_prefix("heads", layers)}, {"pretrained": digest})

    def load(self, weights: bytes | None) -> FarmPredictor:
        ensemble, digest = network.read_pretrained(self.pretrained)
        if weights is not None:
            arrays, settings = unpack(_NAME, weights)
            # Layers that were tuned on other pretrained weights do not fit these.
            if settings["pretrained"] == digest:
                heads = tuning.apply_tuned_layers(ensemble.heads, select_prefix("heads", arrays))
                return FarmPredictor(ensemble, heads, arrays["stretches"])
        return FarmPredictor(ensemble, ensemble.heads, _UNIT_SCALES)


def _build_outlooks(
    minima: Values, times: Times, thresholds: Values, batch: WindowBatch
) -> list[Outlook | None]:
    risks = tuning.compute_probability_below(thresholds[:, None], minima, MINIMUM_LEVELS)
    risks = np.maximum.accumulate(risks, axis=1)
    # The network predicts from the next hour on. A pond that is already below its threshold has risk 1.
    risks[batch.latest < thresholds.astype(np.float32)] = 1
    columns = (clip_to_range("do", minima[:, -1, _INTERVAL_INDICES]), times, thresholds, risks)
    rows = zip(batch.metric, *(column.tolist() for column in columns), strict=True)
    return [
        Outlook(tuple(minimum), time, threshold, *risk) if metric == _DO else None
        for metric, minimum, time, threshold, risk in rows
    ]


def _build_examples(ensemble: Ensemble, history: History, now: int, rng: Generator) -> Examples | None:
    names = [name for name, pond in history.ponds.items() if len(pond.sensors)]
    if not (ponds := {name: history.ponds[name] for name in sample_ponds(names, rng)}):
        return None
    dataset = build_training_dataset(replace(history, ponds=ponds), now, _TRAINING_DAYS * STEPS_PER_DAY)
    indices = rng.permutation(np.argwhere(dataset.get_valid_mask()))[:_MAX_EXAMPLES].T
    if not indices.size:
        return None
    windows = dataset.panel.extract_windows(*indices)
    features = compute_features(windows)
    actual = torch.from_numpy(features.normalize_targets(dataset.get_targets(*indices)))
    return Examples(
        ensemble.encode_inputs(Inputs.from_features(features)), actual, windows.metric, windows.time
    )


def _fit_scales(heads: Heads, examples: Examples, now: int) -> Values:
    outputs = heads(examples.inputs)
    paths = [(index, outputs.path, examples.actual, QUANTILE_LEVELS) for index in range(len(METRICS))]
    minima = _DO, outputs.lows, examples.inputs.normalize_minima(examples.actual), np.array(MINIMUM_LEVELS)
    factors = []
    for metric, quantiles, actual, levels in (*paths, minima):
        rows = examples.metric == metric
        days = len(np.unique((now - examples.time[rows]) // DAY))
        factors.append(fit_interval_scale(quantiles.numpy()[rows], actual.numpy()[rows], levels, days))
    return np.array(factors)


PONDNET = Pondnet()

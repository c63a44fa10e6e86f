"""Adapts pondnet to one farm: fine-tunes the heads, and calibrates intervals and risks on recent errors.

The tuned heads are used only if they improve the held-out days.
"""

from copy import deepcopy
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from pondcast.domain.readings.series import Times, Values
from pondcast.domain.scoring import QUANTILE_LEVELS
from pondcast.domain.times import DAY
from pondcast.models.pondnet.network import Heads, Inputs, compute_losses
from pondcast.models.pondnet.panel import Indices
from pondcast.models.weights import Arrays

# A few weeks of one farm would overfit more layers than these.
_TUNED_LAYERS = ("position", "first", "second", "output", "lows")
_STEP_COUNT = 80
_BATCH_SIZE = 128
_LEARNING_RATE = 7e-4
_VALIDATION_DAYS = 6
_MIN_TRAINING_DAYS = 5
# A few days are a noisy sample, so the tuned heads must be clearly better, and on most of the days.
_MIN_GAIN = 0.02
_MIN_DAYS_IMPROVED = 5
# With this many days of errors, half of the correction is applied, in log scale.
_PRIOR_DAYS = 4.0
_MAX_SCALE = 4.0


class Examples(NamedTuple):
    inputs: Inputs  # already encoded by the trunks
    actual: Tensor
    metric: Indices
    time: Times

    def select_rows(self, index: np.ndarray) -> Self:
        inputs = Inputs(*(tensor[index] for tensor in self.inputs))
        return type(self)(inputs, self.actual[index], self.metric[index], self.time[index])

    def compute_losses(self, heads: Heads) -> Tensor:
        return compute_losses(heads(self.inputs), self.inputs, self.actual)


def select_best_heads(
    pretrained: Heads, examples: Examples, now: int, rng: Generator
) -> tuple[Heads, Examples, Arrays]:
    """Fine-tune on the older days, and compare with `pretrained` on the newest.

    Return the better heads, the examples that they were not trained on, and their tuned layers, if any.
    """
    days_ago = (now - examples.time) // DAY
    # One day is skipped between the splits, because a forecast's targets extend into the next day.
    is_training, is_validation = days_ago > _VALIDATION_DAYS, days_ago < _VALIDATION_DAYS
    if len(np.unique(days_ago[is_training])) >= _MIN_TRAINING_DAYS and is_validation.any():
        heads = _fine_tune(pretrained, examples.select_rows(is_training), rng)
        held_out = examples.select_rows(is_validation)
        before = np.bincount(days_ago[is_validation], held_out.compute_losses(pretrained).numpy())
        after = np.bincount(days_ago[is_validation], held_out.compute_losses(heads).numpy())
        if after.sum() < (1 - _MIN_GAIN) * before.sum() and (after < before).sum() >= _MIN_DAYS_IMPROVED:
            layers = {name: tensor.numpy() for name, tensor in _get_tunable_parameters(heads).items()}
            return heads, held_out, layers
    return pretrained, examples, {}


def apply_tuned_layers(pretrained: Heads, layers: Arrays) -> Heads:
    if not layers:
        return pretrained
    heads = deepcopy(pretrained)
    for name, parameter in _get_tunable_parameters(heads).items():
        parameter.copy_(torch.tensor(layers[name]))
    return heads


def _fine_tune(pretrained: Heads, examples: Examples, rng: Generator) -> Heads:
    heads = deepcopy(pretrained)
    parameters = [tensor.requires_grad_() for tensor in _get_tunable_parameters(heads).values()]
    optimizer = torch.optim.Adam(parameters, _LEARNING_RATE)
    for step in range(_STEP_COUNT):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / _STEP_COUNT)
        optimizer.zero_grad()
        batch = examples.select_rows(rng.integers(len(examples.time), size=_BATCH_SIZE))
        torch.autograd.backward(batch.compute_losses(heads).mean())
        optimizer.step()
    return heads.requires_grad_(False)


def _get_tunable_parameters(heads: Heads) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in heads.named_parameters() if name.split(".")[1] in _TUNED_LAYERS}


def fit_interval_scale(quantiles: Values, actual: Values, levels: ArrayLike, days: int) -> float:
    """Return the factor by which the 80% intervals must widen to cover 80% of `actual`."""
    indices = [abs(np.asarray(levels, float) - level).argmin() for level in QUANTILE_LEVELS]
    low, median, high = (quantiles[..., index] for index in indices)
    half_width = np.where(actual < median, median - low, high - median)
    ratios = (abs(actual - median) / np.maximum(half_width, 1e-6))[~np.isnan(actual)]
    if not len(ratios):
        return 1.0
    factor = np.clip(np.quantile(ratios, 0.8), 1 / _MAX_SCALE, _MAX_SCALE)
    return float(factor ** (days / (days + _PRIOR_DAYS)))


def scale_intervals(quantiles: Values, factor: Values) -> Values:
    """Scale the quantiles about the median, which is the middle one."""
    median = quantiles[..., quantiles.shape[-1] // 2, None]
    return np.asarray(median + (quantiles - median) * factor)


def compute_probability_below(threshold: Values, quantiles: Values, levels: ArrayLike) -> Values:
    """Evaluate each row's CDF, interpolated and extrapolated linearly in log-odds."""
    probabilities = np.asarray(levels, np.float64)
    log_odds = np.log(probabilities / (1 - probabilities))
    upper = (quantiles < threshold[..., None]).sum(axis=-1).clip(1, len(log_odds) - 1)
    below = np.take_along_axis(quantiles, upper[..., None] - 1, -1)[..., 0]
    above = np.take_along_axis(quantiles, upper[..., None], -1)[..., 0]
    fraction = (threshold - below) / np.maximum(above - below, 1e-6)
    odds = log_odds[upper - 1] + fraction * (log_odds[upper] - log_odds[upper - 1])
    return np.asarray(1 / (1 + np.exp(-odds.clip(-30, 30))))

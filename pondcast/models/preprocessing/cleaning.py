"""Vectorized outlier removal and imputation. Time is the last axis, and rows are independent."""

import numpy as np
from numpy.typing import NDArray

from pondcast.domain.readings.series import Values


def compute_nanmean(values: Values, axis: int = -1, weights: Values | float = 1.0) -> Values:
    """Return the weighted mean of the non-NaN values, or NaN if there are none. The axis is kept."""
    is_valid = ~np.isnan(values)
    total = (np.where(is_valid, values, 0.0) * weights).sum(axis, keepdims=True)
    weight = (is_valid * weights).sum(axis, keepdims=True)
    return np.asarray(total / np.where(weight > 0, weight, np.nan))


def find_outliers(values: Values) -> NDArray[np.bool_]:
    """Flag values more than 3 sample standard deviations from the mean."""
    squares = (values - compute_nanmean(values)) ** 2
    count = (~np.isnan(values)).sum(-1, keepdims=True)
    return np.asarray(squares > 9 * compute_nanmean(squares) * count / np.maximum(count - 1, 1))


def smooth_outliers(values: Values) -> Values:
    return replace_by_neighbours(values, find_outliers(values))


def replace_by_neighbours(values: Values, is_outlier: NDArray[np.bool_]) -> Values:
    """Use the mean of both neighbours. The newest value is kept, since it may be the start of a crash."""
    if not is_outlier.any():
        return values
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(1, 1)], constant_values=np.nan)
    before = np.take_along_axis(padded, _find_previous_valid(padded), -1)[..., :-2]
    after = np.take_along_axis(padded, _find_next_valid(padded), -1)[..., 2:]
    neighbours = (np.where(np.isnan(before), after, before) + after) / 2
    return np.where(is_outlier & ~np.isnan(neighbours), neighbours, values)


def interpolate_gaps(values: Values, max_gap: int | None = None) -> Values:
    """Fill gaps of up to `max_gap` steps linearly. Without a limit, also extend both ends."""
    if not np.isnan(values).any():
        return values
    left, right = _find_previous_valid(values), _find_next_valid(values)
    before, after = np.take_along_axis(values, left, -1), np.take_along_axis(values, right, -1)
    line = before + (after - before) * (np.arange(values.shape[-1]) - left) / np.maximum(right - left, 1)
    if max_gap is not None:
        return np.where(right - left - 1 <= max_gap, line, np.nan)
    return np.where(np.isnan(before), after, np.where(np.isnan(after), before, line))


def fill_from_daily_cycle(values: Values, steps_per_day: int) -> Values:
    """Fill gaps with the row's mean daily cycle, offset to meet the values on either side."""
    if not np.isnan(values).any():
        return values
    days = values.reshape(len(values), -1, steps_per_day)
    cycle = np.tile(interpolate_gaps(compute_nanmean(days, axis=1)[:, 0]), days.shape[1])
    return np.where(np.isnan(values), cycle + interpolate_gaps(values - cycle), values)


def _find_previous_valid(values: Values) -> NDArray[np.intp]:
    """Return the index of the nearest non-NaN value at or before each step, or 0."""
    return np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(values.shape[-1])), axis=-1)


def _find_next_valid(values: Values) -> NDArray[np.intp]:
    return np.asarray(values.shape[-1] - 1 - _find_previous_valid(values[..., ::-1])[..., ::-1])

"""Min-max scaling by the training range. Features are the last axis."""

import numpy as np

from pondcast.domain.readings.series import Values

# Inputs are clipped this far outside the training range, to limit extrapolation.
_MARGIN = 0.25

Ranges = list[list[float]]


def fit_ranges(inputs: Values) -> Ranges:
    """Return the minimum, mean and maximum of each feature."""
    columns = [column[~np.isnan(column)] for column in inputs.reshape(-1, inputs.shape[-1]).T]
    return [[float(x.min()), float(x.mean()), float(x.max())] if len(x) else [0.0] * 3 for x in columns]


def scale_inputs(inputs: Values, ranges: Ranges) -> Values:
    """Missing values are imputed with the mean, so that a failed sensor does not stop the forecast."""
    low, mean, high = np.array(ranges).T
    imputed = np.where(np.isnan(inputs), mean, inputs)
    return np.asarray((imputed - low) / np.maximum(high - low, 1e-6)).clip(-_MARGIN, 1 + _MARGIN)

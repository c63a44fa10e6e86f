"""Three-fold cross-fitting over time. The prediction is the mean of the three networks.

The out-of-fold errors give the intervals and a shrinkage factor, which is saved under the key "trust".
"""

from typing import Protocol

import numpy as np

from pondcast.domain.readings.series import Times, Values
from pondcast.models.weights import Arrays, add_prefix, select_prefix

_FOLD_COUNT = 3
# In units of the typical change. Clipping keeps one outlier from dominating the squared error.
_MAX_TARGET = 4.0
_SHRINKAGE_FACTORS = np.linspace(0, 1, 11)


class Learner(Protocol):
    def fit(self, inputs: Values, targets: Values, rng: np.random.Generator) -> Arrays:
        """Fit one row of `targets` per row of `inputs`. NaN targets are ignored."""

    def predict(self, arrays: Arrays, inputs: Values) -> Values: ...


def cross_fit(
    learner: Learner, inputs: Values, targets: Values, times: Times, rng: np.random.Generator
) -> tuple[Arrays, Values]:
    """Return the networks and each target's out-of-fold error. `times` has the shape of `targets`."""
    is_valid = ~np.isnan(targets)
    clipped = targets.clip(-_MAX_TARGET, _MAX_TARGET)
    edges = np.quantile(times[is_valid] if is_valid.any() else times, np.arange(1, _FOLD_COUNT) / _FOLD_COUNT)
    folds = np.searchsorted(edges, times)
    arrays: Arrays = {}
    held_out = np.zeros_like(targets)
    for fold in range(_FOLD_COUNT):
        is_training = is_valid & (folds != fold)
        rows = is_training.any(axis=1)
        if rows.any():
            network = learner.fit(inputs[rows], np.where(is_training, clipped, np.nan)[rows], rng)
            held_out = np.where(folds == fold, learner.predict(network, inputs), held_out)
            arrays |= add_prefix(f"fold{fold}", network)
    shrinkage = min(_SHRINKAGE_FACTORS, key=lambda factor: abs(targets - factor * held_out)[is_valid].sum())
    arrays["trust"] = np.full(targets.shape[1], shrinkage)
    return arrays, targets - shrinkage * held_out


def predict_corrections(learner: Learner, arrays: Arrays, inputs: Values) -> Values:
    networks = [select_prefix(f"fold{fold}", arrays) for fold in range(_FOLD_COUNT)]
    total = sum(learner.predict(network, inputs) for network in networks if network)
    return np.asarray(arrays["trust"] * total / _FOLD_COUNT * np.ones((len(inputs), 1)))

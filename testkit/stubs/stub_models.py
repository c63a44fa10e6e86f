"""A replacement for the trained models, for tests about scheduling. It trains instantly and needs no torch.

This module imports nothing from `tests`, because `sitecustomize.py` also loads it into installed copies.
"""

from dataclasses import replace

import numpy as np

from pondcast.models.weights import pack, unpack
from pondcast.models.yesterday import YESTERDAY

OFFSET = 0.05  # Makes the stub's scores differ from the baseline's.


class StubModel:
    """Saves and validates real weight files, and forecasts the baseline's quantiles plus `OFFSET`."""

    def __init__(self, entry):
        self._entry = entry

    def train(self, history, now, seed):
        return pack(self._entry.name, {"trained_at": np.array([now, seed])}, {})

    def load(self, weights):
        if weights is not None:
            unpack(self._entry.name, weights)
        return self

    def predict(self, history, now):
        return [
            replace(forecast, model=self._entry.name, quantiles=forecast.quantiles + OFFSET)
            for forecast in YESTERDAY.predict(history, now)
            if forecast.metric in self._entry.metrics
        ]


def create_stub_model(entry):
    """Replaces `Entry.import_model`."""
    return StubModel(entry) if entry.training_length else YESTERDAY

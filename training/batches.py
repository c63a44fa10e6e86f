"""Training batches, with data augmentation."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from numpy.random import Generator

from pondcast.models.pondnet.panel import (
    CHANNELS,
    CONTEXT_LENGTH,
    COVARIATE_LENGTH,
    Floats,
    TrainingDataset,
    WindowBatch,
)
from pondcast.models.preprocessing.windows import STEPS_PER_DAY

# DO is the safety-critical metric, so it gets most of the rows.
_METRIC_PROBABILITIES = (0.6, 0.24, 0.16)


class WindowSampler:
    def __init__(self, datasets: Sequence[TrainingDataset], measured: bool) -> None:
        self._is_measured = measured
        self._datasets = datasets
        self._valid_masks = [dataset.get_valid_mask() for dataset in datasets]

    def sample_windows(self, row_count: int, rng: Generator) -> tuple[WindowBatch, Floats]:
        index = int(rng.integers(len(self._datasets)))
        dataset, is_valid = self._datasets[index], self._valid_masks[index]
        ponds, metrics, origins = is_valid.shape
        candidate_count = 8 * row_count
        indices = (
            rng.integers(ponds, size=candidate_count),
            rng.choice(np.arange(metrics), candidate_count, p=_METRIC_PROBABILITIES),
            rng.integers(origins, size=candidate_count),
        )
        kept = np.flatnonzero(is_valid[indices])[:row_count]
        pond, metric, origin = (column[kept] for column in indices)
        windows = dataset.panel.extract_windows(pond, metric, origin)
        observed = dataset.get_targets(pond, metric, origin)
        if self._is_measured:
            _augment_windows(windows, observed, rng)
        return windows, observed


def sample_batch(sources: Sequence[tuple[WindowSampler, int]], rng: Generator) -> tuple[WindowBatch, Floats]:
    parts, observed = zip(
        *(source.sample_windows(row_count, rng) for source, row_count in sources), strict=True
    )
    windows = WindowBatch(
        *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(WindowBatch))
    )
    _mask_history(windows, rng)
    return windows, np.concatenate(observed)


def _mask_history(windows: WindowBatch, rng: Generator) -> None:
    """Simulate new ponds and outages by masking part of some rows."""
    row_count = len(windows.metric)
    for row in np.flatnonzero(rng.random(row_count) < 0.3):
        if rng.random() < 0.6:
            kept = int((STEPS_PER_DAY - 2) * 14 ** rng.random())
            start, end = 0, CONTEXT_LENGTH - kept
            windows.neighbours[row, : max(2 * COVARIATE_LENGTH - kept, 0)] = np.nan
        else:
            end = CONTEXT_LENGTH - int(2 * 100 ** rng.random())
            start = max(end - int(4 * 40 ** rng.random()), 0)
        windows.target[row, start:end] = np.nan
        recent = slice(
            max(start - CONTEXT_LENGTH + COVARIATE_LENGTH, 0), max(end - CONTEXT_LENGTH + COVARIATE_LENGTH, 0)
        )
        windows.channels[row, :, recent] = np.nan
    windows.neighbours[rng.random(row_count) < 0.25] = np.nan


def _augment_windows(windows: WindowBatch, observed: Floats, rng: Generator) -> None:
    """Randomly scale and shift each window, so that the network cannot memorize the few measured days."""
    row_count = len(windows.metric)
    gain = np.exp(rng.normal(0, 0.25, (row_count, 3))).astype(np.float32)
    pivot = np.array([0, 24, 8], np.float32)
    shift = (rng.normal(0, 1, (row_count, 3)) * [0, 2.5, 0.25]).astype(np.float32) + pivot * (1 - gain)
    windows.channels[:, :3] = windows.channels[:, :3] * gain[..., None] + shift[..., None]
    air = CHANNELS.index("air_temp")
    windows.channels[:, air] = windows.channels[:, air] * gain[:, 1:2] + shift[:, 1:2]
    target_gain, target_shift = (array[np.arange(row_count), windows.metric, None] for array in (gain, shift))
    for values in (windows.target, windows.latest[:, None], observed):
        values *= target_gain
        values += target_shift
    windows.neighbours *= target_gain
    windows.channels[rng.random((row_count, len(CHANNELS))) < 0.25] = np.nan
    windows.coordinates += rng.normal(0, [6, 5], (row_count, 2))

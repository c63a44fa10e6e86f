"""Pretraining: its data, and that it reduces the loss."""

from pathlib import Path

import numpy as np
import pytest
import torch

from pondcast.domain.history import History, PondHistory
from pondcast.domain.readings.series import Series
from pondcast.domain.times import DAY
from pondcast.gateway_sim.random_processes import STEP
from pondcast.models.learners.networks import use_single_thread
from pondcast.models.pondnet.features import compute_features
from pondcast.models.pondnet.model import Pondnet
from pondcast.models.pondnet.network import (
    Ensemble,
    Inputs,
    Network,
    NetworkShape,
    compute_losses,
    serialize_ensemble,
)
from pondcast.models.pondnet.panel import CHANNELS, TrainingDataset, build_panel, build_training_dataset
from pondcast.models.preprocessing.windows import GRID_SECONDS
from testkit.histories import NOW, SITE, assert_valid_forecasts, build_farm_history
from training.batches import WindowSampler, sample_batch
from training.datasets import PRETRAINING_DATASETS, build_measured_datasets
from training.draws import PONDS_PER_FARM
from training.farms import build_dataset_from_record, simulate_dataset
from training.fit import fit_network

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def list_arrays(dataset: TrainingDataset) -> list[np.ndarray]:
    panel = dataset.panel
    return [panel.means, panel.neighbours, panel.latest, panel.first_origin, dataset.readings]


def test_pretraining_uses_only_licensed_datasets() -> None:
    assert set(PRETRAINING_DATASETS) == {"eluru", "apalachicola"}


def test_measured_datasets_exclude_rows_from_cutoff() -> None:
    history, cutoff = build_farm_history(days=6), NOW - 2 * DAY
    from_full, from_truncated = (
        build_measured_datasets(history, cutoff),
        build_measured_datasets(history.slice_time(0, cutoff - 1), cutoff),
    )
    np.testing.assert_equal(list(map(list_arrays, from_full)), list(map(list_arrays, from_truncated)))
    assert all(dataset.get_valid_mask().any() for dataset in from_full)


def test_past_window_equals_live_window_at_same_origin() -> None:
    history, origin = build_farm_history(days=20, every=1300), NOW - 7 * GRID_SECONDS
    pond, metric = np.array([0, 1, 1]), np.array([0, 1, 2])
    past = build_panel(history, NOW, origins=10).extract_windows(pond, metric, np.full(3, 2))
    live = build_panel(history.slice_time(origin - 14 * DAY, origin), origin).extract_windows(
        pond, metric, np.zeros(3, int)
    )
    np.testing.assert_equal(tuple(compute_features(past)), tuple(compute_features(live)))


def test_simulated_dataset_matches_build_training_dataset() -> None:
    rng = np.random.default_rng(0)
    record = rng.uniform(5, 9, (16 * DAY // STEP, len(CHANNELS), PONDS_PER_FARM)).astype(np.float32)
    sent = rng.random((len(record), 1, PONDS_PER_FARM)) < 0.3
    start = np.full(PONDS_PER_FARM, NOW - 16 * DAY)
    actual_result = build_dataset_from_record(record, sent, start, np.zeros((PONDS_PER_FARM, 2))).panel

    times = start[0] + STEP * np.arange(1, len(record) + 1)
    ponds = {
        str(pond): PondHistory(Series(times[rows], dict(zip(CHANNELS, record[rows, :, pond].T, strict=True))))
        for pond, rows in enumerate(sent[:, 0].T)
    }
    history = History(SITE, ponds).slice_time(0, NOW - DAY)
    expected = build_training_dataset(history, NOW - DAY, actual_result.latest.shape[2]).panel
    steps, current = expected.means.shape[2], ~np.isnan(expected.latest)
    np.testing.assert_equal(actual_result.first_origin, expected.first_origin)
    np.testing.assert_equal(actual_result.latest, expected.latest)
    np.testing.assert_allclose(actual_result.age[current], expected.age[current], atol=1e-6)
    np.testing.assert_allclose(actual_result.means[..., :steps], expected.means, atol=1e-5)
    np.testing.assert_allclose(actual_result.neighbours[..., :steps], expected.neighbours, atol=1e-5)


def test_short_pretraining_reduces_loss_and_weights_load(tmp_path: Path) -> None:
    rng = np.random.default_rng(0)
    simulated = WindowSampler([simulate_dataset(farm_count=10, days=18, rng=rng)], measured=False)
    sources = [
        (simulated, 48),
        (WindowSampler(build_measured_datasets(build_farm_history(days=5), NOW), measured=True), 16),
    ]
    windows, observed = sample_batch([(simulated, 500)], rng)
    features = compute_features(windows)
    inputs, actual = Inputs.from_features(features), torch.from_numpy(features.normalize_targets(observed))
    torch.manual_seed(0)
    network = Network(NetworkShape.for_features(features)._replace(width=32, blocks=1, head=16))

    before = compute_losses(network(inputs), inputs, actual).mean().item()
    with use_single_thread():
        fit_network(network, sources, steps=60, learning_rate=6e-3, rng=rng)
    assert compute_losses(network(inputs), inputs, actual).mean().item() < 0.9 * before

    (tmp_path / "weights").write_bytes(serialize_ensemble(Ensemble([network])))
    assert (
        len(
            assert_valid_forecasts(
                Pondnet(tmp_path / "weights").load(None).predict(build_farm_history(), NOW)
            )
        )
        == 6
    )

"""WTD-LSTM against the plain LSTM, BP and ELM: one step ahead, with and without the leak, and a day ahead."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.papers.common import (
    ERROR_MEASURES,
    FARM_DATASETS,
    ResultTable,
    compare_day_ahead,
    select_test_days,
)
from pondcast.domain.readings.series import Values
from pondcast.domain.times import DAY
from pondcast.models.learners.cross_fit import Learner
from pondcast.models.preprocessing.cleaning import fill_from_daily_cycle, interpolate_gaps, smooth_outliers
from pondcast.models.preprocessing.feature_selection import is_informative
from pondcast.models.preprocessing.scaling import fit_ranges, scale_inputs
from pondcast.models.preprocessing.wavelets import denoise, select_wavelet
from pondcast.models.preprocessing.windows import INPUT_STEPS, STEPS_PER_DAY, resample_half_hourly
from pondcast.models.published.wtd_lstm import BP, CONTEXT_LENGTH, ELM, FACTORS, LSTM, METRIC
from training.datasets import FarmDataset, load_dataset

TRAINING_DAYS = 30
TEST_DAYS = 6
LEAKY = "wtd-lstm, whole series denoised first"


def compare_models(data_directory: Path, seeds: range) -> None:
    table = ResultTable("Water temperature, 30 minutes ahead (°C)", ERROR_MEASURES)
    for dataset in (load_dataset(data_directory / name) for name in FARM_DATASETS):
        for pond, start in select_test_days(dataset, METRIC, TEST_DAYS, TRAINING_DAYS):
            _run_one_step_trial(table, dataset, pond, start, seeds)
    table.print_markdown()
    table = ResultTable("Water temperature, 1 to 24 hours ahead (°C)", ERROR_MEASURES)
    compare_day_ahead(table, data_directory, METRIC, ("wtd-lstm", "lstm", "bp", "elm"), seeds)


def _run_one_step_trial(
    table: ResultTable, dataset: FarmDataset, pond: str, start: int, seeds: range
) -> None:
    """The paper's trial: one pond, 30 days to train and 1 to test."""
    grid = _build_grid(dataset, pond, start + DAY)
    raw = sliding_window_view(grid[:, :-1], INPUT_STEPS, axis=1)
    observed_values = grid[0, INPUT_STEPS:]
    is_valid = np.isfinite(observed_values) & np.isfinite(raw[0, :, -1])
    is_test = (np.arange(len(observed_values)) >= len(observed_values) - STEPS_PER_DAY)[is_valid]
    observed_values = observed_values[is_valid]

    plain = np.array([_clean_rows(windows[is_valid]) for windows in raw])
    wavelets = [select_wavelet(windows[~is_test & np.isfinite(windows[:, 0])]) for windows in plain]
    causal = np.array([denoise(*pair) for pair in zip(plain, wavelets, strict=True)])
    whole = np.array([denoise(*pair) for pair in zip(_clean_rows(grid), wavelets, strict=True)])
    leaky = sliding_window_view(whole[:, :-1], INPUT_STEPS, axis=1)[:, is_valid]
    denoised_values = whole[0, INPUT_STEPS:][is_valid]

    trials: dict[str, tuple[Learner, Values, Values]] = {
        "wtd-lstm": (LSTM.learner, causal, observed_values),
        "lstm": (LSTM.learner, plain, observed_values),
        "bp": (BP.learner, plain, observed_values),
        "elm": (ELM.learner, plain, observed_values),
        LEAKY: (LSTM.learner, leaky, denoised_values),
    }
    for seed in seeds:
        table.add_values(dataset.name, "last value", seed, observed_values[is_test], plain[0, is_test, -1])
        for label, (learner, windows, targets) in trials.items():
            inputs, newest = _build_inputs(windows, sequence=learner is LSTM.learner), windows[0, :, -1]
            inputs = scale_inputs(inputs, fit_ranges(inputs[~is_test]))
            change = (targets - newest)[~is_test, None]
            arrays = learner.fit(inputs[~is_test], change / change.std(), np.random.default_rng(seed))
            predicted = newest[is_test] + change.std() * learner.predict(arrays, inputs[is_test])[:, 0]
            table.add_values(dataset.name, label, seed, observed_values[is_test], predicted)
            if label == LEAKY:
                table.add_values(
                    dataset.name,
                    "the same, scored against the denoised series",
                    seed,
                    targets[is_test],
                    predicted,
                )


def _build_grid(dataset: FarmDataset, pond: str, end: int) -> Values:
    """A row for water temperature, then one for each factor that the case has."""
    history, steps = dataset.history.slice_time(0, end), (TRAINING_DAYS + 1) * STEPS_PER_DAY
    rows = [
        resample_half_hourly(
            history.ponds[pond].sensors if name in (METRIC, "do") else history.weather, name, end, steps
        )
        for name in (METRIC, *FACTORS)
    ]
    return np.array([row for row in rows if is_informative(row)])


def _clean_rows(rows: Values) -> Values:
    return fill_from_daily_cycle(interpolate_gaps(smooth_outliers(rows), max_gap=6), STEPS_PER_DAY)


def _build_inputs(windows: Values, sequence: bool) -> Values:
    """By window, step and input. Temperature enters as its change at each step, as does the output."""
    steps = np.concatenate(
        [np.diff(windows[:1])[..., -CONTEXT_LENGTH:], windows[1:, :, -CONTEXT_LENGTH:]]
    ).transpose(1, 2, 0)
    return steps if sequence else steps[:, -1]

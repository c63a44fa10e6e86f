"""PCA-FNN-DE against back-propagation alone: as published, without past oxygen, and a day ahead."""

from pathlib import Path

import numpy as np

from benchmarks.papers.common import FARM_DATASETS, ResultTable, compare_day_ahead, select_test_days
from pondcast.domain.quantities import WEATHER_NAMES
from pondcast.domain.scoring import interpolate_readings
from pondcast.domain.times import HOUR
from pondcast.models.preprocessing.scaling import fit_ranges, scale_inputs
from pondcast.models.published.pca_fnn_de import BP_LEARNER, DE_LEARNER, FACTORS, METRIC, select_key_factors
from training.datasets import FarmDataset, load_dataset

TRAINING_HOURS = 168
TEST_DAYS = 12
ACCURACY_MEASURES = ("% within 10%", "% within 20%", "MAE")


def compare_models(data_directory: Path, seeds: range) -> None:
    table = ResultTable("Oxygen from the same hour's key factors (mg/L)", ACCURACY_MEASURES)
    for dataset in (load_dataset(data_directory / name) for name in FARM_DATASETS):
        for pond, start in select_test_days(dataset, METRIC, TEST_DAYS, TRAINING_HOURS // 24):
            _run_published_protocol(table, dataset, pond, start, seeds)
    table.print_markdown()
    table = ResultTable("Oxygen, 1 to 24 hours ahead (mg/L)", ACCURACY_MEASURES)
    compare_day_ahead(table, data_directory, METRIC, ("pca-fnn-de", "fnn-bp"), seeds)


def _run_published_protocol(
    table: ResultTable, dataset: FarmDataset, pond: str, start: int, seeds: range
) -> None:
    """The paper's trial: one pond, hourly, a week to train and a day to test."""
    hours = start + HOUR * np.arange(-TRAINING_HOURS, 24)
    sensors, weather = dataset.history.ponds[pond].sensors, dataset.history.weather
    factors = {
        name: interpolate_readings(weather if name in WEATHER_NAMES else sensors, name, hours)
        for name in FACTORS
    }
    oxygen = interpolate_readings(sensors, METRIC, hours)
    is_training, is_test = (hours < start) & np.isfinite(oxygen), hours >= start

    keys = select_key_factors({name: values[is_training] for name, values in factors.items()})
    inputs = np.column_stack([factors[name] for name in keys])
    inputs = scale_inputs(inputs, fit_ranges(inputs[is_training]))
    for seed in seeds:
        for label, learner in (("pca-fnn-de", DE_LEARNER), ("fnn-bp", BP_LEARNER)):
            arrays = learner.fit(inputs[is_training], oxygen[is_training, None], np.random.default_rng(seed))
            table.add_values(
                dataset.name, label, seed, oxygen[is_test], learner.predict(arrays, inputs[is_test])[:, 0]
            )
        table.add_values(
            dataset.name, "the week's mean", seed, oxygen[is_test], np.full(24, oxygen[is_training].mean())
        )

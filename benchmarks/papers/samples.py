"""PCA-LSTM against the plain LSTM and the last sample, on ponds it was and was not trained on."""

import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.papers.common import ERROR_MEASURES, ResultTable, override_shrinkage
from pondcast.domain.forecasts import Forecast
from pondcast.domain.scoring import merge_samples
from pondcast.models.catalog import CATALOG
from pondcast.models.learners.networks import Lstm
from pondcast.models.published.pca_lstm import PCA_LSTM, NextSampleModel
from training.datasets import FarmDataset, load_dataset

ENTRY = CATALOG["pca-lstm"]
PLAIN = {
    "tan": Lstm(hidden=64, learning_rate=0.05, epochs=200, batch_size=128, max_steps=200),
    "cod_mn": Lstm(hidden=32, learning_rate=0.1, epochs=200, batch_size=128, max_steps=200),
}


def compare_models(data_directory: Path, seeds: range) -> None:
    table = ResultTable("The next sample (mg/L)", ERROR_MEASURES)
    river, farm = load_dataset(data_directory / "qiantang"), load_dataset(data_directory / "eluru")
    ponds = sorted(farm.history.ponds)
    unseen = ponds[::3]
    trials = [
        ("qiantang cod_mn", river, "cod_mn", river.history.ponds, river.history.ponds),
        ("qiantang tan", river, "tan", river.history.ponds, river.history.ponds),
        ("eluru tan", farm, "tan", ponds, ponds),
        ("eluru tan, unseen ponds", farm, "tan", set(ponds) - set(unseen), unseen),
    ]
    notes = [_run_trial(table, *trial, seeds) for trial in trials]
    table.print_markdown()
    print("\n| Case | KMO | Bartlett's p | Components | Inside the 95% interval |\n|---|---|---|---|---|")
    print("\n".join(notes))


def _run_trial(
    table: ResultTable,
    label: str,
    dataset: FarmDataset,
    metric: str,
    training_ponds: Collection[str],
    test_ponds: Collection[str],
    seeds: range,
) -> str:
    """Train once before the test period, then forecast each later sample from the one before it."""
    print(f"  {label}", file=sys.stderr)
    past = dataset.history.slice_time(0, dataset.test_start)
    past = replace(past, ponds={name: past.ponds[name] for name in training_ponds})
    pca_model = NextSampleModel({metric: PCA_LSTM.learners[metric]})
    plain_model = NextSampleModel({metric: PLAIN[metric]}, use_pca=False)
    covered = []
    for seed in seeds:
        weights = pca_model.train(past, dataset.test_start, seed)
        served = pca_model.load(weights)
        predictors = {
            "pca-lstm, network in full": pca_model.load(override_shrinkage(ENTRY.name, weights, 1.0)),
            "lstm, network in full": plain_model.load(
                override_shrinkage(ENTRY.name, plain_model.train(past, dataset.test_start, seed), 1.0)
            ),
            "pca-lstm as served": served,
        }
        for pond in test_ponds:
            times, values = merge_samples(dataset.history.ponds[pond], metric).get_valid(metric)
            single_pond = replace(dataset.history, ponds={pond: dataset.history.ponds[pond]})
            for index in np.flatnonzero(times[1:] > dataset.test_start):
                now, observed = int(times[index]), values[[index + 1]]
                context = single_pond.slice_time(now - ENTRY.context_length, now)
                for name, predictor in predictors.items():
                    (forecast,) = predictor.predict(context, now)
                    assert isinstance(forecast, Forecast) and forecast.interval95 is not None
                    table.add_values(label, name, seed, observed, forecast.quantiles[:, 1])
                    if predictor is served:
                        covered.append(forecast.interval95[0, 0] <= observed[0] <= forecast.interval95[0, 1])
                table.add_values(label, "last sample", seed, observed, values[[index]])
    settings = served.settings[metric]
    components = f"{settings['components']} of {len(settings['factors'])}"
    tests = f"{settings['kmo']:.2f} | {settings['bartlett_p']:.2g} | {components}"
    return f"| {label} | {tests} | {np.mean(covered):.0%} |"

"""The papers' error measures, the selection of test days, and the result tables."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from pondcast.domain.forecasts import Forecast
from pondcast.domain.readings.series import Values
from pondcast.domain.scoring import interpolate_readings
from pondcast.domain.times import DAY, HOUR
from pondcast.models import run
from pondcast.models.weights import pack, unpack
from training.datasets import FarmDataset, load_dataset

FARM_DATASETS = ("eluru", "ames", "apalachicola")
Measure = Callable[[Values, Values], float]
MEASURES: Mapping[str, Measure] = {
    "MAE": lambda observed, predicted: abs(observed - predicted).mean(),
    "RMSE": lambda observed, predicted: np.sqrt(((observed - predicted) ** 2).mean()),
    "MAPE %": lambda observed, predicted: 100 * abs(1 - predicted / observed).mean(),
    "% within 10%": lambda observed, predicted: 100 * (abs(1 - predicted / observed) < 0.1).mean(),
    "% within 20%": lambda observed, predicted: 100 * (abs(1 - predicted / observed) < 0.2).mean(),
}
ERROR_MEASURES = ("MAE", "RMSE", "MAPE %")


def select_test_days(
    dataset: FarmDataset, metric: str, count: int, days_before: int
) -> Iterator[tuple[str, int]]:
    """Yield (pond, start of a test day), rotating through the ponds and spread over the test period."""
    starts = np.linspace(0, (dataset.end - dataset.test_start) // DAY - 1, count).round().astype(int)
    for index, start in enumerate(dataset.test_start + DAY * starts):
        hours = start + HOUR * np.arange(-24 * days_before, 24)
        is_observed = {
            name: np.isfinite(interpolate_readings(pond.sensors, metric, hours))
            for name, pond in sorted(dataset.history.ponds.items())
        }
        ponds = [name for name, mask in is_observed.items() if mask.mean() > 0.5 and mask[-48:].mean() > 0.9]
        if ponds:
            yield ponds[index % len(ponds)], int(start)


class ResultTable:
    """Observed and predicted values by dataset, model and seed."""

    def __init__(self, title: str, measures: Sequence[str]) -> None:
        print(f"running: {title}", file=sys.stderr)
        self.title, self.measures = title, measures
        self.pairs: dict[tuple[str, str], dict[int, list[Values]]] = defaultdict(lambda: defaultdict(list))

    def add_values(self, dataset: str, model: str, seed: int, observed: Values, predicted: Values) -> None:
        # An exact 0 is a logger's fault, and has no relative error.
        self.pairs[dataset, model][seed].append(np.array([observed, predicted])[:, observed > 0])

    def print_markdown(self) -> None:
        print(f"\n### {self.title}\n\n| Case | Model | Values | {' | '.join(self.measures)} |")
        print("|---" * (3 + len(self.measures)) + "|")
        for (dataset, model), by_seed in self.pairs.items():
            runs = [np.concatenate(pairs, axis=1) for pairs in by_seed.values()]
            cells = [_format_mean([MEASURES[name](*pairs) for pairs in runs], name) for name in self.measures]
            print(f"| {dataset} | {model} | {runs[0].shape[1]} | {' | '.join(cells)} |", flush=True)


def override_shrinkage(model: str, weights: bytes, shrinkage: float) -> bytes:
    """The same weights, with the networks' correction switched off (0) or taken in full (1)."""
    arrays, settings = unpack(model, weights)
    overrides = {
        name: np.full_like(array, shrinkage) for name, array in arrays.items() if name.endswith("trust")
    }
    return pack(model, arrays | overrides, settings)


def compare_day_ahead(
    table: ResultTable, data_directory: Path, metric: str, models: Sequence[str], seeds: range
) -> None:
    """Score `models` at every lead, every 3 hours of the test period, with weekly retraining."""
    for dataset in (load_dataset(data_directory / name) for name in FARM_DATASETS):
        last_origin = dataset.end - DAY
        for seed in seeds:
            for trained_at in range(dataset.test_start, last_origin, 7 * DAY):
                competitors = {
                    name: (name, run.train_model(name, dataset.history, trained_at, seed)) for name in models
                }
                competitors["seasonal baseline alone"] = (
                    models[0],
                    override_shrinkage(*competitors[models[0]], 0.0),
                )
                competitors["yesterday"] = "yesterday", b""
                for now in range(trained_at, min(trained_at + 7 * DAY, last_origin), 3 * HOUR):
                    _add_origin(table, dataset, metric, competitors, seed, now)
    table.print_markdown()


def _add_origin(
    table: ResultTable,
    dataset: FarmDataset,
    metric: str,
    competitors: Mapping[str, tuple[str, bytes]],
    seed: int,
    now: int,
) -> None:
    around = dataset.history.slice_time(now - DAY, now + 2 * DAY)
    issued = {
        label: {
            forecast.pond: forecast
            for forecast in run.compute_forecasts(model, weights, dataset.history, now)
            if isinstance(forecast, Forecast) and forecast.metric == metric
        }
        for label, (model, weights) in competitors.items()
    }
    for pond in sorted(set(around.ponds).intersection(*issued.values())):
        for label, by_pond in issued.items():
            observed = interpolate_readings(around.ponds[pond].sensors, metric, by_pond[pond].times)
            table.add_values(dataset.name, label, seed, observed, by_pond[pond].quantiles[:, 1])


def _format_mean(scores: Sequence[float], measure: str) -> str:
    digits = 3 if "%" not in measure else 2 if np.mean(scores) < 10 else 1
    mean, deviation = f"{np.mean(scores):.{digits}f}", f"{np.std(scores):.{digits}f}"
    return f"{mean} ± {deviation}" if float(deviation) else mean

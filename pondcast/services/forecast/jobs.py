"""The jobs that a worker runs for one farm. It reads the store itself, so that the server's process stays free."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pondcast.application.pond_state import load_farm_history
from pondcast.domain.errors import PondcastError
from pondcast.domain.farms import Pond
from pondcast.domain.forecasts import Forecast, NoForecast
from pondcast.domain.history import History
from pondcast.domain.scoring import score_forecast
from pondcast.models import run
from pondcast.models.catalog import CATALOG, SERVED_ENTRIES, Entry
from pondcast.models.interface import NotEnoughDataError
from pondcast.models.weights import CorruptWeightsError, WeightsFormatError
from pondcast.store.database import Connection, Database
from pondcast.store.repositories import forecasts
from pondcast.store.repositories.farms import FARMS, PONDS, PROBES
from pondcast.store.repositories.revisions import mark_ponds_changed

log = logging.getLogger(__name__)
_databases: dict[StoreAddress, Database] = {}


class StoreAddress(NamedTuple):
    data_directory: Path
    url: str | None


@dataclass(slots=True, kw_only=True)
class ForecastResult:
    forecast_counts: dict[str, int] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    models_to_retrain: list[str] = field(default_factory=list)  # weights are corrupt or of another format


@dataclass(slots=True, kw_only=True)
class TrainingResult:
    weights: bytes | None = None
    problem: str | None = None
    failed: bool = False  # False if the problem is only a lack of data


def train_farm(address: StoreAddress, farm_id: int, model: str, now: int) -> TrainingResult:
    entry = CATALOG[model]
    with _get_database(address).connect() as connection:
        ponds = PONDS.list_rows(connection, farm_id=farm_id, empty=False)
        history = _load_history(connection, farm_id, ponds, [entry], now - entry.training_length, now)
    try:
        return TrainingResult(weights=run.train_model(model, history, now))
    except NotEnoughDataError as error:
        return TrainingResult(problem=str(error))
    except Exception as error:
        return TrainingResult(problem=_describe_failure(f"the training of {model}", error), failed=True)


def forecast_farm(
    address: StoreAddress, farm_id: int, weights: Mapping[str, bytes], now: int, full_run: bool = True
) -> ForecastResult:
    """A `full_run` also forecasts the next samples, scores past forecasts and deletes expired ones."""
    database, result = _get_database(address), ForecastResult()
    hourly = [entry for entry in SERVED_ENTRIES if not entry.sampled]
    sampled = [entry for entry in SERVED_ENTRIES if entry.sampled and full_run]
    with database.connect() as connection:
        ponds = PONDS.list_rows(connection, farm_id=farm_id, empty=False)
        trainings = forecasts.get_trainings(connection, farm_id=farm_id)
        histories: dict[Entry, History] = {}
        for entries in filter(None, (hourly, sampled)):
            start = now - max(entry.context_length for entry in entries)
            history = _load_history(connection, farm_id, ponds, entries, start, now)
            histories |= dict.fromkeys(entries, history)
        unscored = forecasts.list_forecasts_to_score(connection, ponds, now) if full_run else []
    predictions = []
    for entry, history in histories.items():
        problem = training.problem if (training := trainings.get((farm_id, entry.name))) else None
        predictions += _run_model(entry, weights.get(entry.name), problem, history, now, result)
    observed = histories[hourly[0]].ponds
    scores = [(f, score_forecast(f, observed[f.pond], f.interval95 is not None)) for f in unscored]
    with database.begin() as connection:
        FARMS.get_for_update(connection, farm_id)
        by_name = {pond.name: pond for pond in PONDS.list_rows(connection, farm_id=farm_id)}
        predictions = [prediction for prediction in predictions if prediction.pond in by_name]
        forecasts.save_forecasts(connection, by_name, [entry.name for entry in histories], predictions)
        kept_scores = [(forecast, score) for forecast, score in scores if score and forecast.pond in by_name]
        forecasts.save_scores(connection, by_name, kept_scores)
        if full_run:
            forecasts.delete_expired_forecasts(connection, by_name.values(), now)
        oxygen_forecasts = [p for p in predictions if isinstance(p, Forecast) and p.metric == "do"]
        if oxygen_forecasts:
            mark_ponds_changed(connection, farm_id, {by_name[p.pond].id for p in oxygen_forecasts})
    return result


def close_databases() -> None:
    """Close the databases that the jobs of this process have opened."""
    while _databases:
        _databases.popitem()[1].close()


def _get_database(address: StoreAddress) -> Database:
    return _databases.get(address) or _databases.setdefault(address, Database(*address))


def _load_history(
    connection: Connection, farm_id: int, ponds: list[Pond], entries: list[Entry], start: int, now: int
) -> History:
    farm, probes = FARMS.get(connection, farm_id), PROBES.list_rows(connection, farm_id=farm_id)
    sampled_metrics = {*entry.metrics for entry in entries if entry.sampled}
    return load_farm_history(connection, farm, ponds, probes, start, now, sampled_metrics)


def _run_model(
    entry: Entry, weights: bytes | None, problem: str | None, past: History, now: int, result: ForecastResult
) -> list[Forecast | NoForecast]:
    """`problem` is the last training's. An error is recorded in `result`, so that the other models still run."""
    try:
        predictions = run.compute_forecasts(entry.name, weights, past, now, untrained_reason=problem)
    except Exception as error:
        # With weights=None the error is about the shipped weights, which training cannot replace.
        if isinstance(error, WeightsFormatError | CorruptWeightsError) and weights is not None:
            result.models_to_retrain.append(entry.name)
            if isinstance(error, WeightsFormatError):
                return _run_model(entry, None, problem, past, now, result)
        result.failures.append(reason := _describe_failure(entry.name, error))
        return [
            NoForecast(pond, metric, entry.name, reason) for pond in past.ponds for metric in entry.metrics
        ]
    result.forecast_counts[entry.name] = sum(isinstance(prediction, Forecast) for prediction in predictions)
    return predictions


def _describe_failure(operation: str, error: Exception) -> str:
    if isinstance(error, PondcastError | ImportError):
        return f"{operation} failed: {error}"
    log.exception("%s failed", operation)
    return f"{operation} failed with an internal error: {type(error).__name__}"

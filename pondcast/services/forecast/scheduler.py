"""Selects the farms to train and to forecast, and submits their jobs to the workers."""

import logging
from collections.abc import Callable, Collection, Iterator
from functools import partial

from pondcast.domain.times import DAY, HOUR, MINUTE, is_within
from pondcast.models.catalog import SERVED_ENTRIES
from pondcast.runtime import metrics
from pondcast.services.forecast.change_detection import ChangeDetector, FarmDataSummary
from pondcast.services.forecast.jobs import ForecastResult, StoreAddress, forecast_farm, train_farm
from pondcast.services.forecast.model_store import ModelStore
from pondcast.services.forecast.worker_pool import MAX_QUEUED_JOBS, WorkerPool
from pondcast.store.database import Database
from pondcast.store.installation import get_installation_key
from pondcast.store.repositories.farms import FARMS
from pondcast.store.repositories.forecasts import Training, get_trainings, save_training

log = logging.getLogger(__name__)
ROUND_INTERVAL_SECONDS = 10 * MINUTE
RETRAIN_GROWTH_RATIO = 1.5
_ROUNDS_PER_HOUR = HOUR // ROUND_INTERVAL_SECONDS


class ForecastScheduler:
    def __init__(self, database: Database, forecast_pool: WorkerPool, training_pool: WorkerPool) -> None:
        self._database, self._address = database, StoreAddress(database.data, database.url)
        self._forecast_pool, self._training_pool = forecast_pool, training_pool
        with database.connect() as connection:
            self._models = ModelStore(database.data, get_installation_key(connection))
        self.forecast_changes, self.training_changes = ChangeDetector(database), ChangeDetector(database)
        self._forecast_failures: dict[int, list[str]] = {}
        self._training_failures: dict[int, list[str]] = {}

    @property
    def failures(self) -> list[str]:
        by_farm = [*self._forecast_failures.copy().values(), *self._training_failures.copy().values()]
        return sorted({*failures for failures in by_farm})

    def run_round(self, now: int) -> None:
        """Forecast every farm. Each gets a full run once an hour, and the farms take turns."""
        summaries = self.forecast_changes.load_summaries(now, resync=True)
        self.training_changes.subscription.notify(None)  # A daily training becomes due without any event.
        with self._database.connect() as connection:
            self._models.delete_other_farms({farm.id for farm in FARMS.list_rows(connection)})
        full_run_ids = {
            farm_id
            for farm_id, summary in summaries.items()
            if (farm_id - now // ROUND_INTERVAL_SECONDS) % _ROUNDS_PER_HOUR == 0
            or self.forecast_changes.has_changed(farm_id, summary)
        }
        self._forecast_farms(summaries, full_run_ids, now)

    def forecast_changed_farms(self, now: int) -> None:
        """Forecast the farms that have a new model, a backfill or a pond that has become ready."""
        changes = self.forecast_changes
        summaries = {
            farm_id: summary
            for farm_id, summary in changes.load_summaries(now).items()
            if changes.has_changed(farm_id, summary) and changes.has_settled(farm_id, summary, now)
        }
        self._forecast_farms(summaries, summaries.keys(), now)

    def train(self, now: int) -> None:
        """Train the models that are due, among the farms with events."""
        if not (summaries := self.training_changes.load_summaries(now)):
            return
        with self._database.connect() as connection:
            trainings = get_trainings(connection)
        due = [*self._find_due_models(id, summary, trainings, now) for id, summary in summaries.items()]
        # A first training precedes the daily retraining of other farms.
        due.sort(key=lambda key: self._models.has_weights(*key))
        if deferred := due[MAX_QUEUED_JOBS:]:
            self.training_changes.subscription.notify(farm_id for farm_id, _ in deferred)
        jobs = ((key, partial(train_farm, self._address, *key, now)) for key in due[:MAX_QUEUED_JOBS])
        for (farm_id, model), result in self._training_pool.run_jobs(jobs):
            previous = trainings.get((farm_id, model))
            if result.weights is not None:
                self._models.save_weights(farm_id, model, result.weights)
                log.info("trained %s for farm %d", model, farm_id)
            trained_at = now if result.weights is not None else previous and previous.trained_at
            row_count = summaries[farm_id].row_count
            training = Training(farm_id, model, now, row_count, trained_at, result.problem, result.failed)
            trainings[farm_id, model] = training
            with self._database.begin() as connection:
                if FARMS.find(connection, id=farm_id):
                    save_training(connection, training)
            if result.weights is not None or result.problem != (previous and previous.problem):
                self.forecast_changes.invalidate(farm_id)
        for farm_id, summary in summaries.items():
            # Only trainable models count: another's failure would never be retried, and so never clear.
            latest = [trainings.get((farm_id, e.name)) for e in SERVED_ENTRIES if summary.can_train(e)]
            self._training_failures[farm_id] = [str(row.problem) for row in latest if row and row.failed]

    def _find_due_models(
        self, farm_id: int, summary: FarmDataSummary, trainings: dict[tuple[int, str], Training], now: int
    ) -> Iterator[tuple[int, str]]:
        if changed := self.training_changes.has_changed(farm_id, summary):
            if not self.training_changes.has_settled(farm_id, summary, now):
                return
            self.training_changes.mark_handled(farm_id, summary)
        for entry in filter(summary.can_train, SERVED_ENTRIES):
            if (previous := trainings.get(key := (farm_id, entry.name))) is None:
                is_due = True
            elif previous.problem:
                is_due = changed or not is_within(previous.tried_at, now, HOUR)
            else:
                has_grown = summary.row_count > RETRAIN_GROWTH_RATIO * previous.row_count
                is_current = is_within(previous.tried_at, now, DAY) and self._models.has_weights(*key)
                is_due = has_grown or not is_current
            if is_due:
                yield key

    def _forecast_farms(
        self, summaries: dict[int, FarmDataSummary], full_run_ids: Collection[int], now: int
    ) -> None:
        def generate_jobs() -> Iterator[tuple[int, Callable[[], ForecastResult]]]:
            for farm_id, summary in summaries.items():
                # Before the weights are read, so that a model that is saved meanwhile causes another run.
                self.forecast_changes.mark_handled(farm_id, summary)
                if summary.history_seconds:
                    weights, full_run = self._models.load_weights(farm_id), farm_id in full_run_ids
                    yield farm_id, partial(forecast_farm, self._address, farm_id, weights, now, full_run)
                else:
                    self._forecast_failures.pop(farm_id, None)

        try:
            for farm_id, result in self._forecast_pool.run_jobs(generate_jobs()):
                self._forecast_failures[farm_id] = result.failures
                for model in result.models_to_retrain:
                    log.info("cannot load the weights of %s for farm %d; retraining", model, farm_id)
                    self._models.delete_weights(farm_id, model)
                    self.training_changes.subscription.notify([farm_id])
                for model, count in result.forecast_counts.items():
                    metrics.FORECASTS.labels(model).inc(count)
        except BaseException:
            for farm_id in summaries:
                self.forecast_changes.invalidate(farm_id)
            raise

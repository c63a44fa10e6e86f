"""The forecast service: a round every 10 minutes, daily training, and no wait for a pond's first forecast."""

import threading
import time
from collections.abc import Callable
from datetime import UTC

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from pondcast.domain.errors import PondcastError
from pondcast.domain.times import MINUTE, is_within
from pondcast.runtime import metrics
from pondcast.runtime.health import STANDBY_DETAIL, Clock, Health
from pondcast.runtime.periodic import PeriodicTask
from pondcast.services.forecast.scheduler import ROUND_INTERVAL_SECONDS, ForecastScheduler
from pondcast.services.forecast.worker_pool import JOB_TIMEOUT_SECONDS, WorkerPool
from pondcast.store.changes import Subscription
from pondcast.store.database import Database

# In UTC, where no daylight saving change skips or repeats a round.
ROUND_TRIGGER = CronTrigger(minute=f"*/{ROUND_INTERVAL_SECONDS // MINUTE}", timezone=UTC)
OVERDUE_SECONDS = 2.5 * ROUND_INTERVAL_SECONDS
LOCK_CHECK_SECONDS = 4
# Live ingestion publishes events constantly, and so do the workers during a round.
THROTTLE_SECONDS = 2


class ForecastService:
    def __init__(
        self,
        database: Database,
        forecast_pool: WorkerPool,
        training_pool: WorkerPool,
        health: Health,
        clock: Clock = time.time,
    ) -> None:
        self._scheduler = ForecastScheduler(database, forecast_pool, training_pool)
        self._pools, self._health, self._clock = (forecast_pool, training_pool), health, clock
        self._leader_lock, self._is_leader = database.create_lock("forecast"), False
        self._round_lock, self._stopping = threading.Lock(), threading.Event()
        self._round_at: float | None = None
        self._round_error: Exception | None = None
        self._leader_since = clock()
        self._timer = BackgroundScheduler(timezone=UTC)
        # By default APScheduler skips a job that is over a second late.
        self._timer.add_job(self.run_round, ROUND_TRIGGER, misfire_grace_time=None, coalesce=True)
        self._tasks = [
            self._create_task("catch-up", self.catch_up, self._scheduler.forecast_changes.subscription, 1),
            self._create_task("training", self.train, self._scheduler.training_changes.subscription, 4),
            PeriodicTask("forecast", self.check_health, LOCK_CHECK_SECONDS, health),
        ]
        metrics.FORECAST_AGE.set_function(lambda: self._get_round_age() if self._is_leader else 0)

    def start(self) -> None:
        self._timer.start()
        for task in self._tasks:
            # Only the health check is required: the first catch-up or training can take minutes.
            task.start(required=task is self._tasks[-1])

    def stop(self) -> None:
        self._is_leader = False
        self._stopping.set()
        if self._timer.running:
            self._timer.shutdown(wait=False)
        for task in self._tasks:
            task.cancel()
        for pool in self._pools:
            pool.close()
        for task in self._tasks:
            task.stop()
        self._leader_lock.release()

    def run_round(self) -> None:
        if not self._is_leader:
            return
        with self._round_lock:
            started_at = self._clock()
            try:
                self._scheduler.run_round(int(started_at))
            except Exception as error:
                self._round_error = error
                return
            self._round_at, self._round_error = started_at, None
            metrics.FORECAST_ROUND.set(self._clock() - started_at)

    def catch_up(self) -> None:
        """Run a missing round, or else forecast the farms that have changed."""
        if not self._is_leader or self._round_lock.locked():
            return
        if self._is_round_missing():
            self.run_round()
            if self._round_error:
                raise self._round_error
        else:
            self._scheduler.forecast_changed_farms(int(self._clock()))

    def train(self) -> None:
        if self._is_leader:
            self._scheduler.train(int(self._clock()))

    def check_health(self) -> str:
        """Acquire or confirm leadership. Return the health detail, or raise if forecasts are failing."""
        for pool in self._pools:
            pool.stop_if_idle()
        age_seconds = self._get_round_age()
        detail = f"the last round was {age_seconds:.0f} s ago" if self._round_at else "no round has run yet"
        try:
            self._is_leader = self._leader_lock.try_acquire()
        except PondcastError as error:
            raise PondcastError(f"{error}; {detail}") from error
        if not self._is_leader:
            self._round_at, self._leader_since = None, self._clock()
            return STANDBY_DETAIL
        if self._is_round_missing():
            self._scheduler.forecast_changes.subscription.wakeup.set()
        if problems := self._scheduler.failures + ["forecasts are overdue"] * (age_seconds > OVERDUE_SECONDS):
            raise PondcastError("; ".join([*problems, detail]))
        return detail

    def _create_task(
        self, part: str, step: Callable[[], None], subscription: Subscription, max_jobs: int
    ) -> PeriodicTask:
        def run_throttled_step() -> None:
            try:
                step()
            except Exception:
                subscription.notify(None)  # The failed step has consumed its events.
                raise
            self._stopping.wait(THROTTLE_SECONDS)

        timeout, wakeup = max_jobs * JOB_TIMEOUT_SECONDS, subscription.wakeup
        return PeriodicTask(
            part, run_throttled_step, MINUTE, self._health, wakeup=wakeup, stall_timeout_seconds=timeout
        )

    def _is_round_missing(self) -> bool:
        """True after the start, a takeover, a failed round or a clock step."""
        if self._round_at is None or self._round_error:
            return True
        return not is_within(self._round_at, self._clock(), ROUND_INTERVAL_SECONDS + MINUTE)

    def _get_round_age(self) -> float:
        return self._clock() - (self._round_at or self._leader_since)

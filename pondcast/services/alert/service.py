"""The alert service. Of several processes, one is active and the others stand by."""

import time
from contextlib import suppress

from pondcast.application.maintenance import run_maintenance
from pondcast.domain.errors import UnavailableError
from pondcast.domain.times import HOUR
from pondcast.runtime.health import STANDBY_DETAIL, Clock, Health
from pondcast.runtime.periodic import PeriodicTask
from pondcast.services.alert.dispatcher import NotificationDispatcher
from pondcast.services.alert.evening_outlook import enqueue_evening_outlooks
from pondcast.services.alert.heartbeat import Heartbeat, check_channels
from pondcast.services.alert.scheduler import EvaluationScheduler
from pondcast.store.database import Database
from pondcast.store.repositories.liveness import save_alert_liveness

STANDBY_POLL_SECONDS = 1
MIN_EVALUATION_INTERVAL_SECONDS = 0.1  # coalesces a stream of commits, which would otherwise slow ingestion
# These parts serve every farm. A broken forecaster, or another farm's failure, stops no heartbeat.
_CRITICAL_PARTS = ("ingest", "broker", "delivery")


class AlertService:
    def __init__(
        self, database: Database, public_url: str | None, health: Health, clock: Clock = time.time
    ) -> None:
        self._database, self._health, self._clock = database, health, clock
        self._lock, self._is_active = database.create_lock("alert"), False
        self._scheduler, self._heartbeat = EvaluationScheduler(database), Heartbeat(database)
        self._dispatcher = dispatcher = NotificationDispatcher(database, public_url, clock)
        alert_wakeup, outbox_wakeup = self._scheduler.subscription.wakeup, dispatcher.subscription.wakeup
        self._tasks = [
            PeriodicTask(
                "alert",
                self._evaluate,
                self._get_delay_seconds,
                health,
                wakeup=alert_wakeup,
                min_interval_seconds=MIN_EVALUATION_INTERVAL_SECONDS,
            ),
            PeriodicTask(
                "delivery", self._deliver, dispatcher.get_delay_seconds, health, wakeup=outbox_wakeup
            ),
            PeriodicTask("routine", self._send_scheduled, 8, health, stall_timeout_seconds=600),
            PeriodicTask("channels", self._check_channels, 10, health),
            PeriodicTask("upkeep", self._run_maintenance, HOUR, health, stall_timeout_seconds=HOUR),
        ]

    def start(self) -> None:
        for task in self._tasks:
            task.start()

    def stop(self) -> None:
        for task in self._tasks:
            task.stop()
        if self._is_active:
            with suppress(UnavailableError), self._database.begin() as connection:
                save_alert_liveness(connection, [], 0)
        self._lock.release()

    def _get_delay_seconds(self) -> float:
        return self._scheduler.get_delay_seconds(self._clock()) if self._is_active else STANDBY_POLL_SECONDS

    def _evaluate(self) -> str | None:
        was_active, is_active = self._is_active, False
        try:
            is_active = self._lock.try_acquire()
        finally:
            self._is_active = is_active
        if not is_active:
            self._scheduler.subscription.pop_farm_ids()
            return STANDBY_DETAIL
        if not was_active:
            self._scheduler.reset()
            self._dispatcher.subscription.notify(None)
        self._scheduler.step(self._clock())
        return None

    def _deliver(self) -> None:
        self._dispatcher.subscription.pop_farm_ids()
        if self._is_active:
            self._dispatcher.step()

    def _send_scheduled(self) -> None:
        if self._is_active:
            enqueue_evening_outlooks(self._database, int(self._clock()))
            if all(
                status.ok for part, status in self._health.get_report().items() if part in _CRITICAL_PARTS
            ):
                self._heartbeat.beat(self._clock())

    def _check_channels(self) -> None:
        with self._database.connect() as connection:
            check_channels(connection, self._clock())

    def _run_maintenance(self) -> None:
        run_maintenance(self._database, int(self._clock()))

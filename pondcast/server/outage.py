"""Runs the outage notifier: beside the services, and before them while the store does not open."""

import logging
import threading
import time
from pathlib import Path

from pondcast.application.outage import OutageNotifier
from pondcast.domain.errors import UnavailableError
from pondcast.migrations import open_store
from pondcast.runtime.health import Health
from pondcast.runtime.periodic import PeriodicTask
from pondcast.store.changes import Topic
from pondcast.store.database import Database

log = logging.getLogger(__name__)
RESYNC_SECONDS = 60


class OutageService:
    def __init__(self, database: Database, notifier: OutageNotifier, health: Health) -> None:
        self._database, self._notifier, self._health = database, notifier, health
        self._ponds = database.changes.subscribe(Topic.PONDS, RESYNC_SECONDS)
        self._gateways = database.changes.subscribe(Topic.GATEWAYS, RESYNC_SECONDS)
        # Two threads, since a refresh blocks while the store is unreachable.
        self._tasks = [
            PeriodicTask("cache", self._refresh, 1, health),
            PeriodicTask("outage", self._notify, 1, health),
        ]

    def start(self) -> None:
        for task in self._tasks:
            task.start()

    def stop(self) -> None:
        for task in self._tasks:
            task.stop()

    def _refresh(self) -> None:
        cache = self._notifier.cache
        for subscription, refresh in (
            (self._ponds, cache.refresh_farms),
            (self._gateways, cache.refresh_routing),
        ):
            if subscription.pop_farm_ids() != set():
                try:
                    with self._database.connect() as connection:
                        refresh(connection)
                except Exception:
                    subscription.notify(None)
                    raise

    def _notify(self) -> None:
        # One message for an outage, not one from each process: only those with an alert service report it.
        has_alert_service = "alert" in self._health.get_report()
        self._notifier.step(
            has_alert_service and any(map(self._health.is_unavailable, ("alert", "ingest"))), time.time()
        )


def wait_for_store(
    data: Path, url: str | None, notifier: OutageNotifier, has_alert_service: bool, stopping: threading.Event
) -> Database | None:
    """A store that this host has served before is waited for. Any other may be a wrong setting, and raises."""
    is_first_attempt = True
    while not stopping.is_set():
        try:
            return open_store(data, url)
        except UnavailableError as error:
            if is_first_attempt:
                notifier.cache.load_saved_channels()
                if not notifier.cache.farms:
                    raise
                log.error("%s; waiting for it", error)
            is_first_attempt = False
            notifier.step(has_alert_service, time.time())
            stopping.wait(1)
    return None

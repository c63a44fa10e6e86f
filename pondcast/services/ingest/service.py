"""The ingest service: a connector and its queue for messages in, and a publisher for commands out."""

import time

from pondcast.application.ingestion import ingest_pending_reports
from pondcast.runtime.health import Health
from pondcast.runtime.periodic import PeriodicTask
from pondcast.services.ingest.command_publisher import CommandPublisher
from pondcast.services.ingest.connector import CommandTransport, Connector
from pondcast.services.ingest.queue import IngestQueue
from pondcast.store.changes import Topic
from pondcast.store.database import Database
from pondcast.store.repositories.liveness import LIVENESS_INTERVAL_SECONDS, save_liveness

RESYNC_SECONDS = 20


class IngestService:
    def __init__(
        self,
        database: Database,
        queue: IngestQueue,
        connector: Connector,
        transport: CommandTransport,
        health: Health,
    ) -> None:
        self._database, self._connector, self._health = database, connector, health
        self._publisher = CommandPublisher(database, transport)
        self._gateways = database.changes.subscribe(Topic.GATEWAYS, RESYNC_SECONDS)
        self._mappings = database.changes.subscribe(Topic.GATEWAYS)
        self._must_reload, self._liveness_due_at = True, 0.0
        self._tasks = [
            PeriodicTask("ingest", queue.commit_next_batch, 0, health),
            PeriodicTask("broker", self._reconcile, 0.3, health, wakeup=self._publisher.subscription.wakeup),
            PeriodicTask(
                "mappings",
                self._apply_mappings,
                RESYNC_SECONDS,
                health,
                wakeup=self._mappings.wakeup,
                stall_timeout_seconds=600,
            ),
        ]

    def start(self) -> None:
        self._connector.start()
        for task in self._tasks:
            task.start()

    def stop(self) -> None:
        for task in self._tasks:
            task.stop()
        self._connector.stop()

    def _reconcile(self) -> str:
        """Queries the store only after a change event, or when a resync, a resend or the liveness is due."""
        self._must_reload |= self._gateways.pop_farm_ids() != set()
        detail, self._must_reload = self._connector.reconcile_state(self._must_reload), False
        self._publisher.publish_due_commands(int(time.time()))
        if time.monotonic() >= self._liveness_due_at and self._health.get_report()["ingest"].ok:
            with self._database.begin() as connection:
                save_liveness(connection, "ingest", int(time.time()))
            self._liveness_due_at = time.monotonic() + LIVENESS_INTERVAL_SECONDS
        return detail

    def _apply_mappings(self) -> None:
        """Stores the reports that were in flight while their device was being mapped."""
        self._mappings.pop_farm_ids()
        ingest_pending_reports(self._database)

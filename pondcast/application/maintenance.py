"""Retention and compression."""

import logging

from pondcast.application.setup_warnings import get_setup_warnings
from pondcast.domain.times import DAY
from pondcast.store.bulk import delete_orphans
from pondcast.store.database import Database
from pondcast.store.repositories.farms import FARMS
from pondcast.store.repositories.outbox import delete_completed_entries
from pondcast.store.repositories.pending_reports import trim_pending_reports
from pondcast.store.timescale import compress_chunk, list_chunks_to_compress

log = logging.getLogger(__name__)
OUTBOX_RETENTION_SECONDS = 7 * DAY


def run_maintenance(database: Database, now: int) -> None:
    """Does nothing while another process runs it."""
    lock = database.create_lock("maintenance")
    try:
        if not lock.try_acquire():
            return
        with database.begin() as connection:
            delete_completed_entries(connection, now - OUTBOX_RETENTION_SECONDS)
            trim_pending_reports(connection)
        with database.connect() as connection:
            chunks = list_chunks_to_compress(connection, now)
            for farm in FARMS.list_rows(connection):
                for code, warning in get_setup_warnings(connection, farm, now).items():
                    if code != "no_alert_service":  # This is that service, which may still be starting.
                        log.warning("%s", warning)
        delete_orphans(database)
        for chunk in chunks:
            with database.begin() as connection:
                compress_chunk(connection, chunk)
    finally:
        lock.release()

"""Forwards the commits of other processes to this process's subscribers."""

import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from pondcast.domain.errors import UnavailableError
from pondcast.store.changes import Changes
from pondcast.store.database import NOTIFY_CHANNEL, Database

POLL_SECONDS = 0.1
# A commit becomes visible only after its fsync, some time after the write-ahead log's modification time.
_CHECK_POLLS = (0, 1, 3, 9)  # counted from that time


class ChangeListener:
    def __init__(self, database: Database) -> None:
        self._database, self._stopping = database, threading.Event()
        self._thread = threading.Thread(target=self._run, name="changes", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(5)

    def _run(self) -> None:
        listen = self._watch_sqlite if self._database.is_sqlite else self._listen_to_postgres
        while not self._stopping.is_set():
            # The services report an outage, and their periodic resync covers this one.
            with suppress(UnavailableError, OSError, self._database.engine.dialect.loaded_dbapi.Error):
                listen()
            self._stopping.wait(1)

    def _watch_sqlite(self) -> None:
        """Reads `data_version` only after a write to the log, so that an idle store gets no queries."""
        wal_path = Path(f"{self._database.engine.url.database}-wal")
        modified_at, version, poll_count = None, None, 0
        while not self._stopping.wait(POLL_SECONDS):
            poll_count = poll_count + 1 if modified_at == (modified_at := wal_path.stat().st_mtime_ns) else 0
            if poll_count in _CHECK_POLLS and version != (version := self._database.get_data_version()):
                self._database.changes.deliver(None)

    def _listen_to_postgres(self) -> None:
        bus = self._database.changes
        with self._database.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            driver_connection = connection.connection.driver_connection
            assert driver_connection
            connection.detach()  # A pooled connection would keep receiving notifications.
            connection.exec_driver_sql(f"LISTEN {NOTIFY_CHANNEL}")
            bus.deliver(None)
            while not self._stopping.is_set():
                for notification in driver_connection.notifies(timeout=0.5, stop_after=1):
                    sender_id, changes = msgspec.json.decode(
                        notification.payload, type=tuple[str, Changes | None]
                    )
                    if sender_id != bus.sender_id:
                        bus.deliver(changes)

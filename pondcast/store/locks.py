"""Locks that elect one active process among several. None depends on a clock."""

from contextlib import suppress
from pathlib import Path

import filelock
from sqlalchemy import Connection, Engine, func, select, true
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import DBAPIError

from pondcast.domain.errors import UnavailableError

# try_acquire() acquires a free lock, or checks that it is still held. It never blocks.
type Lock = FileLock | AdvisoryLock


class FileLock:
    def __init__(self, path: Path) -> None:
        self._lock = filelock.FileLock(path, timeout=0, thread_local=False)

    def try_acquire(self) -> bool:
        if not self._lock.is_locked:
            with suppress(filelock.Timeout):
                self._lock.acquire()
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release(force=True)


class AdvisoryLock:
    """Held by a dedicated connection, so PostgreSQL releases it when the holder dies."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self._name = engine, f"pondcast.{name}"
        self._connection: Connection | None = None
        self._dbapi_connection: DBAPIConnection | None = None
        self._held = False

    def try_acquire(self) -> bool:
        try:
            if self._connection is None:
                self._connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
                self._dbapi_connection = self._connection.connection.dbapi_connection
                self._connection.detach()
                # Lets the server detect a holder whose host is unreachable.
                self._connection.exec_driver_sql(
                    "SET tcp_keepalives_idle=5; SET tcp_keepalives_interval=2; SET tcp_keepalives_count=3"
                )
            try_lock = func.pg_try_advisory_lock(func.hashtextextended(self._name, 0))
            self._held = bool(self._connection.scalar(select(true() if self._held else try_lock)))
        except DBAPIError as error:
            self.release()
            cause = str(error.orig).splitlines()[0]
            raise UnavailableError(f"the database is unavailable: {cause}") from error
        return self._held

    def release(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
        # invalidate() does not close a detached connection, and PostgreSQL holds the lock until it closes.
        if self._dbapi_connection is not None:
            self._dbapi_connection.close()
        self._connection, self._dbapi_connection, self._held = None, None, False

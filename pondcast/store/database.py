"""Connections, transactions and locks, on SQLite or PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import URL, Engine, create_engine, event, func, make_url, select
from sqlalchemy import Connection as Connection  # Other packages take the type from here.
from sqlalchemy.exc import ArgumentError

from pondcast.domain.errors import InvalidInputError
from pondcast.store.changes import ChangeBus, Changes
from pondcast.store.errors import translate_errors
from pondcast.store.locks import AdvisoryLock, FileLock, Lock
from pondcast.store.timescale import lift_decompression_limit

SQLITE_FILE = "pondcast.db"
NOTIFY_CHANNEL = "pondcast_changes"
# PostgreSQL limits a notification to 8000 bytes. Past this many IDs, listeners are told to resync.
_MAX_NOTIFIED_FARMS = 300
_ENGINE_OPTIONS: dict[str, Any] = {
    "pool_size": 8,
    "max_overflow": 24,
    "hide_parameters": True,
    "json_serializer": lambda value: msgspec.json.encode(value, enc_hook=np.generic.item).decode(),
    "json_deserializer": msgspec.json.decode,
}
_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "journal_size_limit=67108864")
# A dead connection must fail within seconds, not after the kernel's default of 15 minutes.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15000,
}


class Database:
    def __init__(self, data: Path, url: str | None = None) -> None:
        self.data, self.url, self.changes = data.resolve(), url, ChangeBus()
        address = _resolve_url(data, url)
        self.is_sqlite = address.drivername == "sqlite"
        self.engine = (_create_sqlite_engine if self.is_sqlite else _create_postgres_engine)(address)
        # On SQLite, all writes use one connection, so that its `data_version` shows other processes only.
        self._write_engine = _create_sqlite_engine(address) if self.is_sqlite else self.engine
        # SQLite's busy handler polls, which would let a busy ingest thread starve the alert thread.
        self._write_lock = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection for reads."""
        with translate_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def begin_snapshot(self) -> Iterator[Connection]:
        """A read transaction with one consistent view. It blocks no writer."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def begin(self) -> Iterator[Connection]:
        """A write transaction. When the block ends it is durable, and its change events are delivered."""
        changes: Changes = {}
        with self._write_lock, translate_errors(), self._write_engine.begin() as connection:
            connection.info["changes"] = changes
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            if changes and not self.is_sqlite:
                fits = sum(map(len, changes.values())) <= _MAX_NOTIFIED_FARMS
                payload = msgspec.json.encode((self.changes.sender_id, changes if fits else None))
                connection.execute(select(func.pg_notify(NOTIFY_CHANNEL, payload.decode())))
        self.changes.deliver(changes)

    def get_data_version(self) -> int:
        """A number that changes when another process commits to the SQLite file."""
        with self._write_lock, translate_errors(), self._write_engine.connect() as connection:
            return int(connection.exec_driver_sql("PRAGMA data_version").scalar_one())

    def create_lock(self, name: str) -> Lock:
        """A lock that one process holds at a time, and that is released when its holder dies."""
        if self.is_sqlite:
            return FileLock(Path(f"{self.engine.url.database}.{name}.lock"))
        return AdvisoryLock(self.engine, name)

    def close(self) -> None:
        self._write_engine.dispose()
        self.engine.dispose()


def _resolve_url(data_directory: Path, url: str | None) -> URL:
    if not url:
        # Private, since channel URLs contain passwords.
        data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return URL.create("sqlite", database=str(data_directory.resolve() / SQLITE_FILE))
    try:
        address = make_url(url)
    except ArgumentError, ValueError:
        address = URL.create("unknown")
    if address.get_backend_name() in ("postgres", "postgresql", "timescaledb"):
        return address.set(drivername="postgresql+psycopg")
    if address.drivername == "sqlite" and address.database not in (None, "", ":memory:"):
        return address
    raise InvalidInputError(
        "the database URL must look like postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE"
    )


def _create_sqlite_engine(address: URL) -> Engine:
    engine = create_engine(address, connect_args={"timeout": 30, "isolation_level": None}, **_ENGINE_OPTIONS)

    @event.listens_for(engine, "connect")
    def configure_connection(connection: Any, _: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _create_postgres_engine(address: URL) -> Engine:
    timeouts = {name: value for name, value in _POSTGRES_TIMEOUTS.items() if name not in address.query}
    engine = create_engine(address, pool_pre_ping=True, connect_args=timeouts, **_ENGINE_OPTIONS)

    @event.listens_for(engine, "connect")
    def configure_connection(connection: Any, _: object) -> None:
        connection.execute("SET jit = off")  # These queries finish sooner than they would compile.
        connection.commit()
        lift_decompression_limit(connection)

    @event.listens_for(engine, "before_cursor_execute", named=True)
    def select_wire_format(cursor: Any, context: Any, **_: Any) -> None:
        # The text format sends bytes as hex, which doubles the cost of reading a long series.
        if context.execution_options.get("binary"):
            cursor.format = engine.dialect.loaded_dbapi.pq.Format.BINARY

    return engine

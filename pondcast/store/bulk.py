"""Bulk writes that do not monopolize SQLite's single write lock.

The large tables are read only through their owners, a probe or a pond, whose IDs are never reused. A row
without an owner is therefore invisible. A restore writes such rows before their owners, and a removal deletes
them after their owners, both in short transactions.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, Connection, Table, func, select

from pondcast.domain.errors import UnavailableError
from pondcast.store import schema
from pondcast.store.changes import Changes
from pondcast.store.database import Database
from pondcast.store.repositories.farms import delete_readings

log = logging.getLogger(__name__)
# Each large table, with its owner's table. Its primary key starts with the owner's ID and a time.
BULK_TABLES = {
    schema.readings: schema.probes,
    schema.displaced: schema.probes,
    schema.replaced: schema.probes,
    schema.forecasts: schema.ponds,
}
ORPHAN_LOCK = "restore"  # held while rows without an owner must be kept
_DELETE_BATCH_ROWS = 5_000
# A writer that waits for SQLite's lock retries every 0.1 s, so only a longer pause guarantees it a turn.
_WRITE_SECONDS, _PAUSE_SECONDS = 0.15, 0.11


class WritePacer:
    """Pauses between a series of transactions, so that readings and alerts are written meanwhile."""

    def __init__(self, database: Database) -> None:
        self._database, self._paused_at = database, time.monotonic()

    @contextmanager
    def begin_batch(self) -> Iterator[Connection]:
        if time.monotonic() - self._paused_at > _WRITE_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._paused_at = time.monotonic()
        with begin_bulk_write(self._database) as connection:
            yield connection


@contextmanager
def begin_bulk_write(database: Database) -> Iterator[Connection]:
    """Like `Database.begin`, but on SQLite foreign keys are neither checked nor cascaded."""
    if not database.is_sqlite:
        with database.begin() as connection:
            yield connection
        return
    changes: Changes = {}
    # `Database.begin` is already in a transaction, where this pragma has no effect.
    with database.connect() as connection:
        connection.info["changes"] = changes
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()
        finally:
            connection.rollback()
            connection.exec_driver_sql("PRAGMA foreign_keys=ON")
    database.changes.deliver(changes)


def delete_farm_rows(connection: Connection, farm_id: int) -> None:
    """Call within `begin_bulk_write`, and call `delete_orphans` after it."""
    _delete_owner(connection, schema.farms, farm_id)


def delete_pond_rows(connection: Connection, pond_id: int) -> None:
    """Call within `begin_bulk_write`, and call `delete_orphans` after it."""
    _delete_owner(connection, schema.ponds, pond_id)


def delete_orphans(database: Database) -> None:
    """Delete the rows that a removal or an interrupted restore left. A running restore does so when it ends."""
    if not database.is_sqlite or not (lock := database.create_lock(ORPHAN_LOCK)).try_acquire():
        return
    try:
        pacer = WritePacer(database)
        for table, owner_table in BULK_TABLES.items():
            owner_column, time_column, *_ = table.primary_key
            for owner_id in _list_missing_owners(database, owner_column, owner_table):
                is_owned = owner_column == owner_id
                times = select(time_column).where(is_owned).order_by(time_column).limit(_DELETE_BATCH_ROWS)
                last_time = select(func.max(times.subquery().c[0])).scalar_subquery()
                statement, deleted_count = table.delete().where(is_owned, time_column <= last_time), 1
                while deleted_count:
                    with pacer.begin_batch() as connection:
                        deleted_count = connection.execute(statement).rowcount
    except UnavailableError as error:
        log.warning("deleting unused rows failed, and maintenance will retry it: %s", error)
    finally:
        lock.release()


def _list_missing_owners(database: Database, column: ColumnElement[int], owner_table: Table) -> list[int]:
    """One index seek for each owner, instead of a scan of the rows."""
    ids = select(func.min(column).label("id")).cte(recursive=True)
    next_id = select(func.min(column)).where(column > ids.c.id).correlate(ids).scalar_subquery()
    ids = ids.union_all(select(next_id).where(ids.c.id.is_not(None)))
    query = select(ids.c.id).where(ids.c.id.is_not(None), ids.c.id.not_in(select(owner_table.c.id)))
    with database.connect() as connection:
        return list(connection.scalars(query))


def _delete_owner(connection: Connection, table: Table, id: int) -> None:
    if connection.dialect.name == "sqlite":
        _delete_with_dependents(connection, table, table.c.id == id)
    else:
        delete_readings(connection, **{f"{table.name.removesuffix('s')}_id": id})
        connection.execute(table.delete().filter_by(id=id))


def _delete_with_dependents(connection: Connection, table: Table, condition: ColumnElement[bool]) -> None:
    """What the foreign keys would do, except in the large tables."""
    for child in schema.metadata.sorted_tables:
        for key in child.foreign_keys:
            if key.column.table is table and child not in BULK_TABLES:
                is_dependent = key.parent.in_(select(key.column).where(condition))
                if key.ondelete == "SET NULL":
                    connection.execute(child.update().where(is_dependent).values({key.parent: None}))
                else:
                    _delete_with_dependents(connection, child, is_dependent)
    connection.execute(table.delete().where(condition))

"""Copying farms from one store to another, of either kind. A backup is a store too."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, func, select, text
from sqlalchemy.exc import DatabaseError

from pondcast.domain.errors import UnavailableError
from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.reading import Reading
from pondcast.store import schema
from pondcast.store.bulk import BULK_TABLES
from pondcast.store.database import Database
from pondcast.store.dialects import append_rows
from pondcast.store.installation import get_revision
from pondcast.store.repositories.farms import PONDS, PROBES

_BATCH_ROWS = 10_000  # of readings
_BATCH_RECORDS = 1_000  # of other tables, whose rows are larger
# Models are not copied, since a farm trains again within a minute, so neither is the record of their training.
_SERVER_TABLES = (schema.installation, schema.broker_sessions, schema.service_liveness, schema.trainings)


class FarmCopier:
    """Copies farms in two steps, and shifts their IDs past those that the target has used.

    The first step writes the large tables, and is invisible until the second has written the rows' owners.
    """

    def __init__(self, source: Connection, target: Connection, farm_ids: Collection[int]) -> None:
        """Reserves the IDs in `target`."""
        self._source, self._farm_ids = source, farm_ids
        self._tables = [table for table in schema.metadata.sorted_tables if table not in _SERVER_TABLES]
        self._offsets = {
            table.name: _reserve_ids(target, table, source.scalar(select(func.max(table.c.id))) or 0)
            for table in self._tables
            if "id" in table.c
        }
        # PostgreSQL always checks foreign keys, and only `readings` has none.
        self._staged_tables = set(BULK_TABLES) if target.dialect.name == "sqlite" else {schema.readings}

    def copy_bulk_rows(
        self, begin_batch: Callable[[], AbstractContextManager[Connection]], progress: Callable[[int], None]
    ) -> int:
        """Returns the number of readings. On SQLite, `begin_batch` must turn foreign keys off."""
        for table in self._staged_tables - {schema.readings}:
            for records in self._select_records(table):
                with begin_batch() as target:
                    target.execute(table.insert(), records)
        copied_count, readings = 0, schema.readings
        for probe in PROBES.list_rows(self._source, schema.probes.c.farm_id.in_(self._farm_ids)):
            # The columns that a probe never sent would cost more than its values.
            names = ("probe_id", "time", "claimed_time", *probe.newest)
            columns, is_owned = [readings.c[name] for name in names], readings.c.probe_id == probe.id
            for rows in _select_batches(self._source, columns, self._offsets, is_owned, _BATCH_ROWS):
                with begin_batch() as target:
                    append_rows(target, readings, names, rows)
                progress(copied_count := copied_count + len(rows))
        return copied_count

    def copy_remaining_rows(self, target: Connection) -> None:
        for table in self._tables:
            if table not in self._staged_tables:
                for records in self._select_records(table):
                    target.execute(table.insert(), records)

    def _select_records(self, table: Table) -> Iterator[list[dict[str, Any]]]:
        is_owned = _build_owner_filter(table, self._farm_ids)
        for rows in _select_batches(self._source, table.c.values(), self._offsets, is_owned, _BATCH_RECORDS):
            yield [dict(zip(table.c.keys(), row, strict=True)) for row in rows]


def list_newer_readings(
    connection: Connection, farm_id: int, last_times: Mapping[int, int]
) -> list[tuple[int | None, Reading]]:
    """Each probe's readings after its time in `last_times`, with its gateway's ID. Locks the farm's probes."""
    connection.execute(select(schema.probes.c.id).filter_by(farm_id=farm_id).with_for_update())
    pond_names: dict[int | None, str] = {p.id: p.name for p in PONDS.list_rows(connection, farm_id=farm_id)}
    result = []
    for probe in PROBES.list_rows(connection, farm_id=farm_id):
        if probe.last_time > (last_time := last_times.get(probe.id, -1)):
            query = (
                select(schema.readings).filter_by(probe_id=probe.id).where(schema.readings.c.time > last_time)
            )
            for row in connection.execute(query).mappings():
                values = {name: row[name] for name in QUANTITIES if row[name] is not None}
                reading = Reading(
                    pond_names.get(probe.pond_id), probe.name, row["time"], values, row["claimed_time"]
                )
                result.append((probe.gateway_id, reading))
    return result


def copy_sqlite_file(database: Database, path: Path) -> None:
    """A consistent copy that blocks no writer, and is many times faster than copying rows."""
    with database.connect() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(path),))


def copy_identity(source: Connection, target: Connection) -> None:
    """Into an unused store only, so that a rebuilt server resumes the old one's broker sessions."""
    if not any(
        target.execute(select(table).limit(1)).first() for table in (schema.broker_sessions, schema.farms)
    ):
        for table in (schema.installation, schema.broker_sessions):
            target.execute(table.delete())
            for row in source.execute(select(table)).mappings():
                target.execute(table.insert().values(**row))


def _select_batches(
    source: Connection,
    columns: Sequence[ColumnElement[Any]],
    offsets: Mapping[str, int],
    condition: ColumnElement[bool],
    batch_size: int,
) -> Iterator[Sequence[Sequence[Any]]]:
    shifted = (
        column if (owner := _find_referenced_table(column)) is None else column + offsets[owner.name]
        for column in columns
    )
    return source.execute(
        select(*shifted).where(condition).execution_options(yield_per=batch_size)
    ).partitions()


def _find_referenced_table(column: ColumnElement[Any]) -> Table | None:
    """The table whose IDs `column` contains."""
    if column.name == "id":
        return column.table if isinstance(column.table, Table) else None
    if column is schema.readings.c.probe_id:
        return schema.probes
    return next((key.column.table for key in column.foreign_keys), None)


def _build_owner_filter(table: Table, farm_ids: Collection[int]) -> ColumnElement[bool]:
    """Follows each table's first foreign key, which must reference its owner."""
    if table is schema.farms:
        return table.c.id.in_(farm_ids)
    column, owner = next(
        (c, t) for c in table.c if c.name != "id" and (t := _find_referenced_table(c)) is not None
    )
    return column.in_(select(owner.c.id).where(_build_owner_filter(owner, farm_ids)))


def _reserve_ids(target: Connection, table: Table, count: int) -> int:
    if target.dialect.name == "sqlite":
        release = text("DELETE FROM sqlite_sequence WHERE name = :name RETURNING seq")
        used_count = int(target.scalar(release, {"name": table.name}) or 0)
        insert = text("INSERT INTO sqlite_sequence VALUES (:name, :seq)")
        target.execute(insert, {"name": table.name, "seq": used_count + count})
        return used_count
    reserve = text(
        "SELECT setval(sequence, coalesce(pg_sequence_last_value(sequence), 0) + :count + 1) - :count - 1"
        " FROM (SELECT pg_get_serial_sequence(:name, 'id')::regclass AS sequence) AS own"
    )
    return int(target.scalar(reserve, {"name": table.name, "count": count}))


def is_intact_store(data_directory: Path) -> bool:
    try:
        with closing(Database(data_directory)) as database, database.connect() as connection:
            is_intact = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
            return is_intact and get_revision(connection) is not None
    except DatabaseError, UnavailableError:
        return False

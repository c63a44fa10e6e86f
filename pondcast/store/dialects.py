"""The few statements that differ between SQLite and PostgreSQL, and the bulk paths that bypass SQLAlchemy."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Executable, FromClause, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql import and_, cast, func, literal, literal_column, select, tuple_
from sqlalchemy.types import JSON, BigInteger, Double, LargeBinary

# PostgreSQL's binary form of a two-dimensional array of doubles.
_ARRAY_HEADER, _ELEMENT = 28, np.dtype([("size", ">i4"), ("value", ">f8")])
_ROWS_PER_STATEMENT = 100
_NAN = literal_column("'NaN'", Double)


def build_upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def replace_rows(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Upsert complete rows, whose primary keys must be distinct."""
    if not rows:
        return
    insert, keys = build_upsert(connection, table), table.primary_key.columns
    changes = {column.name: insert.excluded[column.name] for column in table.c if column.name not in keys}
    insert = insert.on_conflict_do_update(index_elements=list(keys), set_=changes)
    if connection.dialect.name == "sqlite":
        connection.execute(insert, rows)
    else:
        connection.execute(insert.from_select(table.c.keys(), _build_row_source(table, rows).select()))


def update_rows(connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Each row contains its primary key, and new values for the same columns. The rows may be modified."""
    if not rows:
        return
    keys = table.primary_key.columns.keys()
    if connection.dialect.name == "sqlite":
        # SQLAlchemy's processing of each row's parameters would cost more than the update.
        names = [name for name in rows[0] if name not in keys]
        for name in (name for name in names if isinstance(table.c[name].type, JSON)):
            for row in rows:
                row[name] = None if row[name] is None else msgspec.json.encode(row[name]).decode()
        assignments, conditions = ([f'"{name}" = :{name}' for name in group] for group in (names, keys))
        statement = f"UPDATE {table.name} SET {', '.join(assignments)} WHERE {' AND '.join(conditions)}"
        connection.exec_driver_sql(statement, list(rows))
    else:
        new = _build_row_source(table, rows).c
        update = table.update().filter_by(**{key: new[key] for key in keys})
        connection.execute(update.values({name: new[name] for name in rows[0] if name not in keys}))


def _build_row_source(table: Table, rows: Sequence[dict[str, Any]]) -> FromClause:
    """A statement for each row would cost PostgreSQL's driver several times as much."""
    for name in (name for name in rows[0] if isinstance(table.c[name].type, LargeBinary)):
        rows = [row | {name: f"\\x{row[name].hex()}"} for row in rows]
    records = func.json_populate_recordset(literal_column(f"NULL::{table.name}"), literal(rows, JSON))
    return records.table_valued(*table.c.keys())


def append_rows(
    connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """Insert rows that are known to be new, by the driver's fastest method."""
    target = f"""{table.name} ({", ".join(f'"{name}"' for name in columns)})"""
    cursor: Any = connection.connection.cursor()
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        if connection.dialect.name == "sqlite":
            # Many rows in one statement take half the time.
            placeholders, full_row_count = (
                f"({','.join('?' * len(columns))})",
                len(rows) - len(rows) % _ROWS_PER_STATEMENT,
            )
            starts = range(0, full_row_count, _ROWS_PER_STATEMENT)
            groups = (
                list(chain.from_iterable(rows[index : index + _ROWS_PER_STATEMENT])) for index in starts
            )
            cursor.executemany(
                f"INSERT INTO {target} VALUES {','.join([placeholders] * _ROWS_PER_STATEMENT)}", groups
            )
            cursor.executemany(f"INSERT INTO {target} VALUES {placeholders}", rows[full_row_count:])
            return
        with cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types([table.c[name].type.compile(connection.dialect).lower() for name in columns])
            for row in rows:
                copy.write_row(row)
    except driver_error as error:
        raise DBAPIError.instance(None, None, error, driver_error) from error


def build_pair_filter(
    connection: Connection,
    first: ColumnElement[int],
    second: ColumnElement[int],
    pairs: Collection[tuple[int, int]],
) -> ColumnElement[bool]:
    """`(first, second) IN pairs`, in the form that each database answers from its index."""
    if connection.dialect.name == "sqlite":
        pair = func.json_each(msgspec.json.encode(list(pairs)).decode()).table_valued("value").c.value
        return tuple_(first, second).in_(
            select(*(func.json_extract(pair, f"$[{index}]") for index in (0, 1)))
        )
    firsts, seconds = zip(*pairs, strict=True)
    arrays = (literal(numbers, postgresql.ARRAY(BigInteger)) for numbers in (firsts, seconds))
    # The range lets TimescaleDB skip the other chunks.
    return and_(
        tuple_(first, second).in_(select(*map(func.unnest, arrays))),
        second.between(min(seconds), max(seconds)),
    )


def fetch_tuples(connection: Connection, query: Executable) -> list[tuple[Any, ...]]:
    """The driver's own tuples, which NumPy reads far faster than SQLAlchemy's rows."""
    driver_error = connection.dialect.loaded_dbapi.Error
    with connection.execute(query) as result:
        try:
            return list(result.cursor.fetchall())
        except driver_error as error:
            raise DBAPIError.instance(None, None, error, driver_error) from error


def fetch_numeric_columns(
    connection: Connection,
    group: ColumnElement[int],
    columns: Sequence[ColumnElement[Any]],
    *conditions: ColumnElement[bool],
) -> dict[int, NDArray[np.float64]]:
    """For each group, an array by column and row, in the order of the first column. NULL becomes NaN."""
    if connection.dialect.name == "sqlite":
        rows = fetch_tuples(
            connection, select(group, *columns).where(*conditions).order_by(group, columns[0])
        )
        cells = np.fromiter(chain.from_iterable(rows), float, len(rows) * (width := 1 + len(columns)))
        table = cells.reshape(-1, width).T.copy()
        ids, starts = np.unique(table[0], return_index=True)
        return dict(zip(ids.astype(int).tolist(), np.split(table[1:], starts[1:], axis=1), strict=False))
    # A Python object for each value would cost several times as much as the query.
    row = postgresql.array([func.coalesce(cast(column, Double), _NAN) for column in columns])
    query = select(group, func.array_send(func.array_agg(row))).where(*conditions).group_by(group)
    tables = {}
    for id, packed in fetch_tuples(connection, query.execution_options(binary=True)):
        table = np.frombuffer(packed, _ELEMENT, offset=_ARRAY_HEADER)["value"].reshape(-1, len(columns))
        table = np.array(table.T, float, order="C")
        tables[id] = table.take(table[0].argsort(kind="stable"), axis=1)
    return tables

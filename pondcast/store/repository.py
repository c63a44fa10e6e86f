"""Generic queries for tables whose rows map to dataclasses with the same fields."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, fields, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, select

from pondcast.domain.errors import ConflictError, NotFoundError
from pondcast.store.dialects import build_upsert


@dataclass(frozen=True)
class Repository[Record]:
    table: Table
    build: Callable[..., Record]

    def list_rows(
        self, connection: Connection, *conditions: ColumnElement[bool], ordered: bool = True, **filters: Any
    ) -> list[Record]:
        """Each filter is a column's value, or a set of values. `ordered=False` lets SQLite use a partial index."""
        query = select(self.table).where(*conditions)
        for name, value in filters.items():
            column = self.table.c[name]
            query = query.where(column.in_(value) if isinstance(value, Set) else column == value)
        result = connection.execute(query.order_by(self.table.c.id) if ordered else query)
        names = tuple(result.keys())
        return [self.build(**dict(zip(names, row, strict=True))) for row in result.all()]

    def find(self, connection: Connection, **filters: Any) -> Record | None:
        # PostgreSQL rejects a comparison with NUL, which no stored text contains.
        if any(isinstance(value, str) and not value.isprintable() for value in filters.values()):
            return None
        return next(iter(self.list_rows(connection, **filters)), None)

    def get(self, connection: Connection, id: int) -> Record:
        if (record := self.find(connection, id=id)) is None:
            raise NotFoundError(f"the {self._entity_name} has been removed")
        return record

    def get_by_name(self, connection: Connection, name: str, **filters: Any) -> Record:
        if (record := self.find(connection, name=name, **filters)) is None:
            raise NotFoundError(f"there is no {self._entity_name} {name!r}")
        return record

    def get_for_update(self, connection: Connection, id: int) -> Record:
        """The row, locked against other writers until the transaction ends."""
        connection.execute(select(self.table.c.id).filter_by(id=id).with_for_update(key_share=True))
        return self.get(connection, id)

    def insert_missing(self, connection: Connection, records: Sequence[Record]) -> None:
        if records:
            insert = build_upsert(connection, self.table).on_conflict_do_nothing()
            connection.execute(insert, [get_column_values(record) for record in records])

    def insert(self, connection: Connection, values: Mapping[str, Any]) -> Record:
        insert = build_upsert(connection, self.table).values(**values).on_conflict_do_nothing()
        if (row := connection.execute(insert.returning(self.table)).mappings().first()) is None:
            raise ConflictError(f"{self._entity_name} {values.get('name')!r} already exists")
        return self.build(**row)

    def update(self, connection: Connection, id: int, **values: Any) -> None:
        if values:
            connection.execute(self.table.update().filter_by(id=id).values(**values))

    def delete(self, connection: Connection, id: int) -> None:
        connection.execute(self.table.delete().filter_by(id=id))

    @property
    def _entity_name(self) -> str:
        return self.table.name.removesuffix("s")


def trim_to_newest(connection: Connection, table: Table, condition: ColumnElement[bool], count: int) -> None:
    """Delete all but the newest `count` of the rows that match `condition`."""
    cutoff_id = select(table.c.id).where(condition).order_by(table.c.id.desc()).offset(count).limit(1)
    connection.execute(table.delete().where(condition, table.c.id <= cutoff_id.scalar_subquery()))


def get_column_values(record: Any) -> dict[str, Any]:
    """Every field but `id`, which the database assigns."""
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name != "id"}


def get_changed_columns(before: Any, after: Any) -> dict[str, Any]:
    return {name: value for name, value in get_column_values(after).items() if value != getattr(before, name)}


def apply_changes[Record](record: Record, changes: Mapping[str, object]) -> Record:
    """A copy of the dataclass `record`, with those of `changes` that are fields of it."""
    target: Any = record
    result: Record = replace(target, **{name: changes[name] for name in changes if hasattr(record, name)})
    return result

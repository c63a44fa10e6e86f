"""Direct SQL access to a store of any revision. The schema is reflected, so no table can be overlooked."""

import re
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
from sqlalchemy import MetaData, NullPool, create_engine, inspect, make_url, text

# What migrations renamed: {old table: new table} and {(old table, old column): new column}.
RENAMED_TABLES = {}
RENAMED_COLUMNS = {}


@dataclass(frozen=True)
class Store:
    data_directory: Path
    database_url: str | None = None

    @property
    def options(self):
        database_options = ["--database", self.database_url] if self.database_url else []
        return ["--data", str(self.data_directory), *database_options]

    def load_recording(self, recording):
        """Install the release's files and tables, without migrating them."""
        recording.extract_files("data/**/*", self.data_directory.parent)
        if self.database_url:
            with psycopg.connect(self.database_url) as connection:
                connection.execute(recording.read_file("store.sql").decode())

    @contextmanager
    def connect(self):
        if self.database_url:
            url = make_url(self.database_url).set(drivername="postgresql+psycopg")
        else:
            url = f"sqlite:///{self.data_directory / 'pondcast.db'}"
        with create_engine(url, poolclass=NullPool).begin() as connection:
            yield connection

    def execute(self, statement, **parameters):
        with self.connect() as connection:
            result = connection.execute(text(statement), parameters)
            return result.all() if result.returns_rows else None

    def read_revision(self):
        return self.execute("SELECT version_num FROM alembic_version")[0][0]

    def read_tables(self):
        """{table: [row as a dict]}, for every table but Alembic's."""
        metadata = MetaData()
        with self.connect() as connection:
            metadata.reflect(connection)
            return {
                name: [dict(row) for row in connection.execute(table.select()).mappings()]
                for name, table in metadata.tables.items()
                if name != "alembic_version"
            }

    def read_sequences(self):
        """{table: the last id that its sequence issued}."""
        if not self.database_url:
            return dict(self.execute("SELECT name, seq FROM sqlite_sequence"))
        return dict(
            self.execute(
                "SELECT table_name, pg_sequence_last_value(pg_get_serial_sequence(table_name, 'id'))"
                " FROM information_schema.columns WHERE table_schema = 'public' AND column_name = 'id'"
            )
        )

    def read_schema(self):
        with self.connect() as connection:
            inspector = inspect(connection)
            columns = inspector.get_multi_columns()
            schema = {
                "columns": {
                    table: {
                        item["name"]: (str(item["type"]), item["nullable"], item["default"]) for item in items
                    }
                    for table, items in columns.items()
                },
                "indexes": {
                    table: {item["name"]: (item["column_names"], item["unique"]) for item in items}
                    for table, items in inspector.get_multi_indexes().items()
                },
                "primary_keys": inspector.get_multi_pk_constraint(),
                "foreign_keys": inspector.get_multi_foreign_keys(),
                "unique_constraints": inspector.get_multi_unique_constraints(),
            }
        if self.database_url:
            schema["hypertables"] = self.execute(
                "SELECT hypertable_name, column_name, integer_interval"
                " FROM timescaledb_information.dimensions ORDER BY 1, 2"
            )
        return schema

    def redirect_channel(self, name, port):
        """The recorded URL has the port of a server that ran during the recording."""
        ((url,),) = self.execute("SELECT url FROM channels WHERE name = :name", name=name)
        url = re.sub(r"(?<=//127\.0\.0\.1:)\d+", str(port), url)
        self.execute("UPDATE channels SET url = :url WHERE name = :name", url=url, name=name)


def find_row_differences(expected_tables, actual_tables):
    """Yield a description of each row that is missing, changed or added. New tables and columns are ignored."""
    for table, expected_rows in expected_tables.items():
        actual_rows = actual_tables[RENAMED_TABLES.get(table, table)]
        columns = {
            name: RENAMED_COLUMNS.get((table, name), name) for row in expected_rows[:1] for name in row
        }
        expected = Counter(repr(row) for row in expected_rows)
        actual = Counter(repr({old: row[new] for old, new in columns.items()}) for row in actual_rows)
        yield from (f"{table}: missing row {row}" for row in expected - actual)
        yield from (f"{table}: unexpected row {row}" for row in actual - expected)

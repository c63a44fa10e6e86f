import importlib
import socket
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import text

from pondcast.domain.errors import InvalidInputError, PondcastError, UnavailableError
from pondcast.migrations import open_store
from pondcast.store.schema import metadata
from testkit.waiting import wait_until

REDACTION_MIGRATION = "0006_redacted_errors"


def test_migrations_match_the_schema(database):
    with database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@pytest.mark.parametrize("database", ["timescale"], indirect=True)
def test_readings_are_a_hypertable(database):
    with database.connect() as connection:
        assert (
            connection.scalar(text("SELECT hypertable_name FROM timescaledb_information.hypertables"))
            == "readings"
        )


def test_a_database_of_a_newer_release_is_refused(tmp_path):
    with closing(open_store(tmp_path)) as store, store.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(PondcastError, match="written by a newer pondcast"):
        open_store(tmp_path)


def test_url_errors_omit_the_password(tmp_path):
    with pytest.raises(InvalidInputError, match="must look like"):
        open_store(tmp_path, "mysql://user:hunter2@127.0.0.1/ponds")
    with socket.socket() as refusing_socket:
        refusing_socket.bind(("127.0.0.1", 0))  # Bound without listen(), so connections are refused.
        with pytest.raises(UnavailableError, match="is unavailable") as raised:
            open_store(
                tmp_path, f"postgresql://user:hunter2@127.0.0.1:{refusing_socket.getsockname()[1]}/ponds"
            )
    assert "hunter2" not in str(raised.value)


def test_stored_errors_that_could_quote_a_url_are_redacted(harness, webhook):
    webhook.status = 500
    harness.add_channel(webhook.url)
    harness.send_oxygen(2.0)
    migration = importlib.import_module(f"pondcast.migrations.versions.{REDACTION_MIGRATION}")
    columns = {"channels": "last_error", "farms": "heartbeat_error", "alert_events": "detail"}
    for stored, expected in (
        ("it answered HTTP 401", "it answered HTTP 401"),
        ('it answered with an error: {"errcode": 93000, "errmsg": "key=s3cret', "failed with code 93000;"),
    ):
        with (
            harness.database.begin() as connection,
            Operations.context(MigrationContext.configure(connection)),
        ):
            for table, column in columns.items():
                connection.execute(text(f"UPDATE {table} SET {column} = :error"), {"error": stored})
            migration.upgrade()
            for table, column in columns.items():
                condition = "event = 'failed'" if table == "alert_events" else "TRUE"
                (message,) = connection.scalars(text(f"SELECT {column} FROM {table} WHERE {condition}"))
                assert expected in message
                assert "s3cret" not in message


def test_a_lock_has_one_holder(database):
    first, second = database.create_lock("role"), database.create_lock("role")
    assert (first.try_acquire(), second.try_acquire(), first.try_acquire()) == (True, False, True)
    first.release()
    assert wait_until(second.try_acquire)
    second.release()

"""Triggers raise the errors, since the Apache edition of TimescaleDB cannot compress."""

import json

import pytest

from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.application.ponds import delete_pond
from pondcast.domain.errors import UnavailableError
from pondcast.store.repositories.messages import list_rejected_messages
from testkit.farm import START_TIME

timescale_only = pytest.mark.parametrize("database", ["timescale"], indirect=True)


@pytest.fixture(autouse=True)
def _drop_trigger(database):
    """Tests share the PostgreSQL database."""
    yield
    if not database.is_sqlite:
        with database.begin() as connection:
            connection.exec_driver_sql("DROP FUNCTION raise_error CASCADE")


def add_trigger(database, condition, sqlstate="53400", event="INSERT"):
    """Each row of `readings` for which `condition` holds raises `sqlstate`, or a constraint error on SQLite."""
    with database.begin() as connection:
        if database.is_sqlite:
            action = f"WHEN {condition} BEGIN SELECT RAISE(ABORT, 'test error'); END"
        else:
            action = "FOR EACH ROW EXECUTE FUNCTION raise_error()"
            connection.exec_driver_sql(
                f"CREATE OR REPLACE FUNCTION raise_error() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
                f" IF {condition} THEN RAISE 'test error' USING ERRCODE = '{sqlstate}'; END IF;"
                " RETURN NEW; END $$"
            )
        connection.exec_driver_sql(f"CREATE TRIGGER raise_error AFTER {event} ON readings {action}")


def ingest_values(database, values):
    payloads = [json.dumps({"pond": f"p{value}", "do": value}).encode() for value in values]
    messages = [InboundMessage("pondcast/gw/readings", payload, START_TIME, "gw") for payload in payloads]
    return ingest_messages(database, messages)


def list_rejection_reasons(database):
    with database.connect() as connection:
        return [entry.outcome for _, entry in list_rejected_messages(connection, None, 10)]


def test_refused_message_is_rejected_and_the_rest_of_its_batch_is_stored(harness):
    add_trigger(harness.database, 'NEW."do" = 3')
    results = ingest_values(harness.database, [1, 2, 3, 4, 5])
    assert [len(result.readings) for result in results] == [1, 1, 0, 1, 1]
    assert {pond for pond, _, _ in harness.load_stored_values()} == {"p1", "p2", "p4", "p5"}
    assert list_rejection_reasons(harness.database) == ["the database refused the data: test error"]


def test_refused_http_message_is_rejected_with_the_cause(harness, api):
    add_trigger(harness.database, 'NEW."do" = 3')
    headers = {"Authorization": f"Bearer {harness.secret}"}
    response = api.post("http://testserver/api/v1/ingest", json={"do": 3}, headers=headers)
    assert response.status_code < 500
    assert "test error" in response.text
    assert len(list_rejection_reasons(harness.database)) == 1


@timescale_only
@pytest.mark.parametrize("sqlstate", ["53400", "54000", "57014", "53200"])
def test_batch_that_is_too_large_is_stored_in_parts(harness, sqlstate):
    add_trigger(
        harness.database,
        "(SELECT count(*) FROM readings WHERE xmin = pg_current_xact_id()::xid) > 2",
        sqlstate,
    )
    ingest_values(harness.database, [1, 2, 3, 4, 5])
    assert len(harness.load_stored_values()) == 5
    assert list_rejection_reasons(harness.database) == []


@timescale_only
@pytest.mark.parametrize("sqlstate", ["08006", "25006", "40P01", "42501", "53100", "55P03", "57014", "57P01"])
def test_transient_error_rejects_nothing(harness, sqlstate):
    add_trigger(harness.database, "true", sqlstate)
    with pytest.raises(UnavailableError, match="test error"):
        ingest_values(harness.database, [1, 2])
    assert list_rejection_reasons(harness.database) == []


@timescale_only
def test_writes_and_deletions_have_no_decompression_limit(harness):
    condition = "current_setting('timescaledb.max_tuples_decompressed_per_dml_transaction') <> '0'"
    add_trigger(harness.database, condition, event="INSERT OR UPDATE OR DELETE")
    harness.publish({"pond": "7", "do": 6})
    harness.publish({"pond": "7", "ph": 8})
    assert list(harness.load_stored_values().values()) == [{"do": 6, "ph": 8}]
    delete_pond(harness.get_context(), "7")
    assert harness.load_stored_values() == {}

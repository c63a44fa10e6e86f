import time
from contextlib import contextmanager
from unittest.mock import Mock

from sqlalchemy import Engine, event

from pondcast.application.actuators import NewActuator, create_actuator
from pondcast.domain.control import ActuatorKind
from pondcast.domain.errors import UnavailableError
from pondcast.runtime.health import Health
from pondcast.services.ingest.command_publisher import RESEND_SECONDS, CommandPublisher
from pondcast.services.ingest.queue import IngestQueue
from pondcast.services.ingest.service import IngestService
from pondcast.store.repositories.liveness import is_service_live
from testkit.farm import sqlite_only
from testkit.stack import wait_until

pytestmark = sqlite_only


@contextmanager
def run_service(database, connector):
    service = IngestService(database, IngestQueue(database, Mock()), connector, Mock(), health := Health())
    service.start()
    try:
        yield health
    finally:
        service.stop()


@contextmanager
def record_statements():
    statements = []

    def record_statement(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", record_statement)
    try:
        yield statements
    finally:
        event.remove(Engine, "before_cursor_execute", record_statement)


def is_ingest_live(database):
    with database.connect() as connection:
        return is_service_live(connection, "ingest", int(time.time()))


def test_liveness_is_saved_only_while_the_connector_is_healthy(database):
    connector = Mock()
    connector.reconcile_state.side_effect = UnavailableError("no broker")
    with run_service(database, connector):
        wait_until(lambda: connector.reconcile_state.call_count >= 3)
        assert not is_ingest_live(database)
        connector.reconcile_state.side_effect = None
        assert wait_until(lambda: is_ingest_live(database))


def test_idle_service_runs_no_query_until_a_gateway_changes(harness):
    connector = Mock()
    reconcile = connector.reconcile_state
    with run_service(harness.database, connector) as health:
        wait_until(lambda: is_ingest_live(harness.database) and health.get_report()["mappings"].ok)
        reconcile.reset_mock()
        with record_statements() as statements:
            wait_until(lambda: reconcile.call_count >= 3)
        assert statements == []
        assert {call.args for call in reconcile.call_args_list} == {(False,)}
        harness.add_gateway("new")
        assert wait_until(lambda: (True,) in [call.args for call in reconcile.call_args_list], 5)


def test_command_is_sent_on_its_event_and_resent_until_confirmed(harness, clock):
    transport = Mock()
    publisher = CommandPublisher(harness.database, transport, clock)

    def count_sent_commands():
        publisher.publish_due_commands(int(clock()))
        return transport.send_command.call_count

    assert count_sent_commands() == 0
    harness.set_farm(control=True)
    harness.publish({"pond": "7", "do": 2})
    create_actuator(
        harness.get_context(), NewActuator(name="wheel", kind=ActuatorKind.AERATOR, gateway="gw", pond="7")
    )
    harness.run_until_idle()
    assert [count_sent_commands(), count_sent_commands()] == [1, 1]
    clock.now += RESEND_SECONDS
    assert count_sent_commands() == 2
    (command,) = transport.send_command.call_args.args
    assert (command.gateway, command.pond, command.actuator.wanted) == ("gw", "7", True)
    harness.publish(
        {"id": command.actuator.command_id, "actuator": "wheel", "on": True}, "pondcast/gw/confirmations"
    )
    clock.now += RESEND_SECONDS
    assert count_sent_commands() == 2

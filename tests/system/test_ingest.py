"""No acknowledged reading is lost, on either stack."""

import json
import signal
import socket
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from paho.mqtt.client import MQTTv5, MQTTv31, MQTTv311

from pondcast.store.database import SQLITE_FILE
from pondcast.store.installation import list_broker_slots
from pondcast.store.repositories.messages import list_rejected_messages
from testkit.farm import load_stored_values
from testkit.network import is_listening
from testkit.raw_mqtt import DISCONNECT, encode_connect, encode_publish
from testkit.stack import box_only, company_only
from testkit.waiting import wait_for_value, wait_until

START_TIME = int(time.time()) - 10**6
MESSAGE_COUNTER = "pondcast_messages_total"


@pytest.fixture
def server(stack):
    return stack.start_server("ingest").wait_until_healthy()


@pytest.fixture
def gateway(stack, server):
    return stack.start_gateway().wait_until_connected()


def build_readings(count, start=0):
    return [{"pond": index % 7, "time": START_TIME + index, "do": 6} for index in range(start, start + count)]


def load_stored_indexes(stack):
    """Returns the sorted `build_readings` indexes of the stored readings."""
    return sorted(timestamp - START_TIME for _, _, timestamp in load_stored_values(stack.database))


def assert_readings_are_stored(stack, count):
    """Waits for the readings of `build_readings(count)`, and checks that each is stored once."""
    stack.wait_for_reading_count(count)
    assert load_stored_indexes(stack) == list(range(count))


@contextmanager
def block_database(stack):
    if stack.is_company:
        stack.database_proxy.disconnect()
        yield
        stack.database_proxy.reconnect()
    else:
        path = stack.data_directory / SQLITE_FILE
        with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


def test_kill_during_database_outage_loses_no_reading(stack, server, gateway):
    with block_database(stack):
        for reading in build_readings(500):
            gateway.publish(reading)
        wait_until(lambda: server.get_metric("pondcast_intake_backlog"))
        assert stack.is_company or not gateway.acknowledged_ids
        server.kill()
    server.start()
    wait_for_value(lambda: len(gateway.acknowledged_ids), 500)
    assert_readings_are_stored(stack, 500)


def test_kill_during_stream_loses_no_acknowledged_reading(stack, server, gateway):
    indexes = {gateway.publish(reading): index for index, reading in enumerate(build_readings(6000))}
    wait_until(stack.count_readings)
    server.kill()
    if not stack.is_company:
        acknowledged_indexes = {indexes[message_id] for message_id in gateway.acknowledged_ids.copy()}
        assert acknowledged_indexes <= set(load_stored_indexes(stack))
    server.start()
    assert_readings_are_stored(stack, 6000)


def test_every_protocol_version_and_qos_is_accepted(stack, server):
    for index, protocol in enumerate((MQTTv31, MQTTv311, MQTTv5)):
        gateway = stack.start_gateway(protocol=protocol).wait_until_connected()
        for qos, reading in enumerate(build_readings(3, start=3 * index)):
            gateway.publish_and_wait(reading, qos=qos)
        gateway.close()  # Mosquitto allows one connection per login.
    assert_readings_are_stored(stack, 9)


def test_oversized_payload_is_rejected_and_next_large_payload_is_stored(stack, gateway):
    gateway.publish_and_wait(b" " * 8_900_000, build_readings(20_000))
    stack.wait_for_reading_count(20_000)
    with stack.database.connect() as connection:
        assert "over the limit" in list_rejected_messages(connection, None, 1)[0][1].outcome


@box_only
def test_publish_pipelined_between_connect_and_disconnect_is_stored(stack, server):
    publish = encode_publish("pondcast/gw/readings", json.dumps(build_readings(1)).encode())
    session = encode_connect("gw", stack.secrets["gw"]) + publish + DISCONNECT
    # The first two connections are invalid, and must not affect the third.
    for data in (b"GET / HTTP/1.1\r\n\r\n" * 9, publish, session):
        with socket.create_connection(("127.0.0.1", stack.mqtt_port)) as connection:
            connection.sendall(data)
    assert_readings_are_stored(stack, 1)


def test_retained_message_is_not_ingested_again_after_restart(stack):
    stack.run_in_process("device", "map", "buoy", "--gateway", "gw", "--pond", "7")
    server = stack.start_server("ingest").wait_until_healthy()
    gateway = stack.start_gateway().wait_until_connected()
    gateway.publish_and_wait(b"6.5", topic="pondcast/gw/buoy/sensor/do/state", retain=True)
    stack.wait_for_reading_count(1)
    assert server.stop() == 0
    server.start()
    server.wait_until_healthy()
    gateway.wait_until_connected().publish_and_wait(*build_readings(1))
    wait_until(lambda: server.get_metric(MESSAGE_COUNTER))
    assert (stack.count_readings(), server.get_metric(MESSAGE_COUNTER)) == (2, 1)


@company_only
def test_backlog_queued_by_mosquitto_is_ingested_in_large_batches(stack, server, gateway):
    server.stop()
    gateway.publish_and_wait(*build_readings(5000))
    server.start()
    stack.wait_for_reading_count(5000)
    batch_count = server.wait_until_healthy().get_metric("pondcast_intake_lag_seconds_count")
    assert 5000 / batch_count > 40


@company_only
def test_subscriber_resumes_after_broker_loses_its_sessions(stack, server, gateway):
    stack.mosquitto.kill()
    wait_until(lambda: not server.get_health()["ok"])
    for path in (stack.directory / "mosquitto/data").glob("mosquitto.*"):
        path.unlink()
    stack.mosquitto.start()
    wait_until(lambda: is_listening(stack.mqtt_port))
    server.wait_until_healthy()
    gateway.wait_until_connected().publish_and_wait(*build_readings(10))
    assert_readings_are_stored(stack, 10)


@company_only
@pytest.mark.parametrize("server_count", [1, 2])
def test_broker_restart_while_subscribers_are_down_loses_no_reading(stack, server_count):
    servers = [stack.start_server("ingest").wait_until_healthy() for _ in range(server_count)]
    gateway = stack.start_gateway().wait_until_connected()
    for server in servers:
        # Otherwise the last server to be killed would first leave the shared subscription.
        server.popen.send_signal(signal.SIGSTOP)
    for server in servers:
        server.kill()
    stack.mosquitto.stop()
    stack.mosquitto.start()
    message_ids = {gateway.publish(reading) for reading in build_readings(100)}
    wait_until(
        lambda: gateway.refusal_reason if server_count == 2 else message_ids <= gateway.acknowledged_ids
    )
    servers[0].start()
    assert_readings_are_stored(stack, 100)


@company_only
def test_two_subscribers_share_messages_and_one_takes_over_after_a_kill(stack, server, gateway):
    servers = [server, stack.start_server("ingest").wait_until_healthy()]

    def count_messages_of_one_burst():
        initial_counts = {server: server.get_metric(MESSAGE_COUNTER) for server in servers}

        def get_increments():
            return [server.get_metric(MESSAGE_COUNTER) - count for server, count in initial_counts.items()]

        gateway.publish_and_wait(*build_readings(1000))
        wait_until(lambda: min(get_increments()) >= 500)
        return get_increments()

    # Both receive every message until the first has detected the second.
    wait_for_value(count_messages_of_one_burst, [500, 500])
    server.kill()
    gateway.publish_and_wait(*build_readings(1000, start=1000))
    assert_readings_are_stored(stack, 2000)
    with stack.database.connect() as connection:
        wait_for_value(lambda: list(list_broker_slots(connection)), [1])


@box_only
def test_second_server_on_the_same_mqtt_port_names_the_option(stack, server):
    result = stack.run_command("serve", "--only", "ingest", *stack.broker_options, check=False)
    assert result.returncode != 0
    assert "--mqtt" in result.stderr


@pytest.mark.parametrize("protocol", [MQTTv311, MQTTv5])
def test_command_is_published_and_its_confirmation_is_recorded(stack, protocol):
    api = stack.create_api_client(stack.start_server().wait_until_healthy())
    gateway = stack.start_gateway(protocol=protocol).wait_until_connected()
    assert gateway.subscribe("pondcast/gw/commands")
    stack.run_in_process("farm", "set", "delta", "--control")
    api.post("/actuators", json={"name": "wheel", "kind": "aerator", "gateway": "gw", "pond": "7"})
    command = json.loads(wait_until(lambda: gateway.received_messages)[0].payload)
    assert (command["on"], command["fallback"]) == (True, True)
    confirmation = {"id": command["id"], "actuator": "wheel", "on": True}
    gateway.publish_and_wait(confirmation, topic="pondcast/gw/confirmations")
    wait_until(lambda: api.get("/actuators").json()["actuators"][0]["reported"])

"""The embedded broker in this process, with the test in charge of each commit."""

import socket
import ssl
from contextlib import ExitStack, suppress
from unittest.mock import Mock

import pytest
import trustme
from paho.mqtt.client import MQTTv5

from pondcast.application.gateways import grant_topic
from pondcast.domain.errors import UnavailableError
from pondcast.services.ingest.mqtt import broker as broker_module
from pondcast.services.ingest.mqtt import connection, login_state, stream
from pondcast.services.ingest.queue import IngestQueue
from pondcast.store.repositories.messages import list_rejected_messages
from testkit.farm import sqlite_only
from testkit.gateway import Gateway
from testkit.raw_mqtt import CONNACK_ACCEPTED, encode_connect, encode_publish
from testkit.waiting import wait_for_value, wait_until

pytestmark = sqlite_only
PUBLISH = encode_publish("pondcast/gw/readings", b'{"do": 6}', 1)
PUBACK, PUBREC, PUBREL, PUBCOMP = (bytes([header, 2, 0, 1]) for header in (0x40, 0x50, 0x62, 0x70))
QOS_2_PUBLISH, QOS_2_RESEND = b"\x34" + PUBLISH[1:], b"\x3c" + PUBLISH[1:]
PINGREQ, PINGRESP = b"\xc0\0", b"\xd0\0"


class BrokerHarness:
    def __init__(self, harness, cleanup, tls):
        self._cleanup, self.secrets = cleanup, {"gw": harness.secret, "other": harness.add_gateway("other")}
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port, self.queue = listener.getsockname()[1], IngestQueue(harness.database, Mock())
        self.queue.submit_entries = Mock(wraps=self.queue.submit_entries)
        self.broker = broker_module.EmbeddedBroker(harness.database, self.queue, listener, tls)
        self.broker.start()
        cleanup.callback(self.broker.stop)
        self.broker.reconcile_state(True)

    def count_submitted_messages(self):
        return sum(len(call.args[0]) for call in self.queue.submit_entries.call_args_list)

    def open_socket(self):
        return self._cleanup.enter_context(socket.create_connection(("127.0.0.1", self.port), 20))

    def log_in(self, name="gw", client_id=None):
        (client := self.open_socket()).sendall(encode_connect(name, self.secrets[name], client_id))
        assert client.recv(4) == CONNACK_ACCEPTED
        return client

    def start_gateway(self, **options):
        gateway = Gateway(self.port, "gw", self.secrets["gw"], **options)
        self._cleanup.callback(gateway.close)
        return gateway.wait_until_connected()


@pytest.fixture
def start_broker(harness):
    with ExitStack() as cleanup:
        yield lambda tls=None: BrokerHarness(harness, cleanup, tls)


def send_and_sync(client, data):
    """Returns once the broker has processed `data`, and asserts that it has not acknowledged it."""
    for prefix in (data, b""):  # The first PINGRESP precedes the submission of `data`.
        client.sendall(prefix + PINGREQ)
        assert client.recv(2) == PINGRESP


def is_closed(client):
    client.setblocking(False)
    with suppress(ConnectionError):
        try:
            return client.recv(1) == b""
        except BlockingIOError:
            return False
    return True


@pytest.mark.parametrize("reconnects", [False, True])
@pytest.mark.parametrize("is_committed_first", [False, True])
def test_qos_2_resend_is_submitted_once(start_broker, reconnects, is_committed_first):
    client = (broker := start_broker()).log_in()
    send_and_sync(client, QOS_2_PUBLISH)
    if is_committed_first:
        broker.queue.commit_next_batch()
        assert client.recv(4) == PUBREC
    client = broker.log_in() if reconnects else client
    if is_committed_first:
        client.sendall(QOS_2_RESEND)
    else:
        send_and_sync(client, QOS_2_RESEND)
        broker.queue.commit_next_batch()
    expected = PUBREC if reconnects or is_committed_first else 2 * PUBREC
    assert (client.recv(len(expected)), broker.count_submitted_messages()) == (expected, 1)
    client.sendall(PUBREL)
    assert client.recv(4) == PUBCOMP
    send_and_sync(client, QOS_2_PUBLISH)
    assert broker.count_submitted_messages() == 2


def test_new_session_may_reuse_an_unreleased_packet_id(start_broker):
    broker = start_broker()
    for _ in range(2):
        send_and_sync(broker.log_in(), QOS_2_PUBLISH)
    assert broker.count_submitted_messages() == 2


def test_takeover_sends_its_reason_code(start_broker):
    client = (broker := start_broker()).open_socket()
    client.sendall(encode_connect("gw", broker.secrets["gw"], "device", version=5))
    assert client.recv(100)[3] == 0
    broker.log_in(client_id="device")
    assert client.recv(100) == b"\xe0\1\x8e"


def test_forbidden_publish_is_refused_and_kept_as_rejected(harness, start_broker):
    grant_topic(harness.get_context(), "gw", "tele/own/#")
    broker, reason_codes = start_broker(), []
    gateway = broker.start_gateway(protocol=MQTTv5)
    gateway.client.on_publish = lambda _client, _data, _id, reason, _properties: reason_codes.append(
        reason.value
    )
    for topic in (
        "pondcast/other/readings",
        "tele/foreign/SENSOR",
        "tele/own/SENSOR",
        "pondcast/gw/readings",
    ):
        gateway.publish({"do": 6}, topic)
    wait_for_value(broker.count_submitted_messages, 4)
    broker.queue.commit_next_batch()
    wait_for_value(lambda: reason_codes, [0x87, 0x87, 0, 0])
    with harness.database.connect() as database_connection:
        assert len(list_rejected_messages(database_connection, None, 10)) == 2


def test_cached_credentials_work_while_the_store_is_unavailable(harness, start_broker, monkeypatch):
    broker = start_broker()
    monkeypatch.setattr(harness.database, "connect", Mock(side_effect=UnavailableError))
    with pytest.raises(UnavailableError):
        broker.broker.reconcile_state(True)
    send_and_sync(broker.log_in(), PUBLISH)
    assert broker.count_submitted_messages() == 1
    for name, expected_code in (("gw", 5), ("unknown", 3)):
        (client := broker.open_socket()).sendall(encode_connect(name, "wrong"))
        assert client.recv(4)[3] == expected_code


@pytest.mark.parametrize("uses_tls", [False, True])
def test_stalled_connections_are_limited_and_admit_a_gateway(start_broker, monkeypatch, uses_tls):
    monkeypatch.setattr(broker_module, "get_file_limit", lambda: 80)
    ca, server_tls, client_tls = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.create_default_context(),
    )
    ca.issue_cert("127.0.0.1").configure_cert(server_tls)
    ca.configure_trust(client_tls)
    broker = start_broker(server_tls if uses_tls else None)
    stalled, client = [broker.open_socket() for _ in range(30)], broker.open_socket()
    with client_tls.wrap_socket(client, server_hostname="127.0.0.1") if uses_tls else client as client:
        client.sendall(encode_connect("gw", broker.secrets["gw"]))
        assert client.recv(4) == CONNACK_ACCEPTED
    wait_until(lambda: sum(map(is_closed, stalled)) >= 20, 5)


def test_connection_limit_closes_those_of_the_login_with_the_most(start_broker, monkeypatch):
    monkeypatch.setattr(broker_module, "get_file_limit", lambda: 16)
    broker = start_broker()
    other, clients = broker.log_in("other"), [broker.log_in(client_id=str(index)) for index in range(20)]
    assert sum(map(is_closed, clients)) >= 14
    assert not is_closed(other)


def test_incomplete_packet_times_out_without_keep_alive(start_broker, monkeypatch):
    monkeypatch.setattr(stream, "PACKET_STALL_TIMEOUT_SECONDS", 0.05)
    broker = start_broker()
    idle, stalled = broker.log_in("other"), broker.log_in()
    stalled.sendall(PUBLISH[:-1])
    wait_until(lambda: is_closed(stalled), 5)
    assert not is_closed(idle)


def test_incomplete_packets_are_limited_per_login(start_broker, monkeypatch):
    monkeypatch.setattr(connection, "MAX_BUFFERED_BYTES", 2500)
    broker = start_broker()
    clients = [broker.log_in("other"), *(broker.log_in(client_id=str(index)) for index in range(5))]
    for client in clients:
        client.sendall(encode_publish("pondcast/gw/readings", bytes(1000), 1)[:-1])
    wait_for_value(lambda: sum(map(is_closed, clients)), 3, 5)
    assert not is_closed(clients[0])


def test_uncommitted_messages_of_closed_connections_pause_only_their_login(start_broker, monkeypatch):
    monkeypatch.setattr(login_state, "MAX_QUEUED_MESSAGES", 3)
    broker = start_broker()
    broker.log_in().sendall(3 * PUBLISH)
    wait_for_value(broker.count_submitted_messages, 3, 5)
    (client := broker.log_in()).sendall(PUBLISH)
    send_and_sync(broker.log_in("other"), b"")
    assert broker.count_submitted_messages() == 3
    broker.queue.commit_next_batch()
    wait_for_value(broker.count_submitted_messages, 4, 5)
    broker.queue.commit_next_batch()
    assert client.recv(4) == PUBACK

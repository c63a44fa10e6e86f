import resource
import socket
import threading
from contextlib import ExitStack, suppress
from functools import partial

import httpx
import pytest
import trustme

from pondcast.application.gateways import create_gateway
from pondcast.runtime.health import Health
from pondcast.services.api import connections, uploads
from pondcast.services.api.app import create_app
from pondcast.services.api.service import HttpService
from pondcast.services.api.state import AppState
from testkit.farm import sqlite_only
from testkit.waiting import wait_until

pytestmark = sqlite_only
READING = b'{"pond": "7", "do": 0.8}'


class RunningApi:
    def __init__(self, harness, stack, certificate=None):
        self._harness, self._stack = harness, stack
        state = AppState(database=harness.database, health=Health(), clock=harness.clock)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address, self.secret = listener.getsockname(), self.add_gateway("first")
        service = HttpService(create_app(state), state, listener, certificate, None)
        service.start()
        stack.callback(service.stop)

    def add_gateway(self, name):
        return create_gateway(self._harness.get_context(), name)

    def open_connection(self, data):
        client = self._stack.enter_context(socket.create_connection(self.address, timeout=10))
        client.sendall(data)
        return client

    def start_upload(self, size, secret=None):
        """Returns the connection and the first status, which is 100 once the server reads the body."""
        client = self.open_connection(
            f"POST /api/v1/ingest HTTP/1.1\r\nHost: farm\r\nAuthorization: Bearer {secret or self.secret}\r\n"
            f"Expect: 100-continue\r\nContent-Length: {size}\r\n\r\n".encode()
        )
        return client, read_status(client)

    def post_reading(self, content=READING):
        url, headers = f"http://127.0.0.1:{self.address[1]}/api/v1/ingest", f"Bearer {self.secret}"
        return httpx.post(url, content=content, headers={"Authorization": headers}, verify=False).status_code


def read_status(client):
    return int(client.recv(4096).split()[1])


def is_closed(client):
    client.setblocking(False)
    try:
        while client.recv(4096):
            pass
    except BlockingIOError:
        return False
    except ConnectionError:
        pass
    return True


@pytest.fixture
def start_api(harness):
    with ExitStack() as stack:
        yield partial(RunningApi, harness, stack)


def test_unfinished_requests_are_evicted_and_other_clients_are_served(start_api, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (128, 128))
    api = start_api()
    upload, _ = api.start_upload(len(READING))
    stalled_body = b"POST /api/v1/farms/delta/channels HTTP/1.1\r\nHost: farm\r\nContent-Length: 9\r\n\r\n"
    clients = [api.open_connection(data) for data in (b"", b"GET / HT", stalled_body) * 40]
    assert api.post_reading() == 200
    wait_until(lambda: sum(not is_closed(client) for client in clients) < 32, 5)
    upload.sendall(READING)
    assert read_status(upload) == 200


@pytest.mark.parametrize("first_request", [b"", b"GET /healthz HTTP/1.1\r\nHost: farm\r\n\r\n"])
def test_headers_that_arrive_slowly_time_out(start_api, monkeypatch, first_request):
    monkeypatch.setattr(connections, "HEADER_TIMEOUT_SECONDS", 0.2)
    client = start_api().open_connection(first_request + b"GET / HTTP/1.1\r\nX-Slow: ")

    def send_byte_until_closed():
        with suppress(OSError):
            client.send(b"x")
        return is_closed(client)

    assert wait_until(send_byte_until_closed, 4)


def test_unfinished_tls_handshakes_are_evicted_and_time_out(start_api, monkeypatch, tmp_path):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (128, 128))
    monkeypatch.setattr(connections, "HEADER_TIMEOUT_SECONDS", 1)
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    api = start_api(tmp_path / "tls.pem")
    clients = [api.open_connection(b"\x16\x03") for _ in range(120)]
    assert httpx.get(f"https://127.0.0.1:{api.address[1]}/healthz", verify=False).json()
    assert sum(not is_closed(client) for client in clients) <= 32
    wait_until(lambda: all(map(is_closed, clients)), 5)


def test_stalled_uploads_are_limited_and_block_no_reading(start_api):
    api = start_api()
    stalled = [api.start_upload(8 * 2**20) for _ in range(80)]
    assert [status for _, status in stalled] == [100] * 4 + [429] * 76
    assert api.post_reading() == 200
    secrets = [api.add_gateway(f"other-{number}") for number in range(4)]
    assert [api.start_upload(10**5, secrets[0])[1] for _ in range(17)] == [100] * 16 + [429]
    statuses = [api.start_upload(8 * 2**20, secret)[1] for secret in secrets[1:] for _ in range(4)]
    assert statuses == [100] * 11 + [503]
    assert api.post_reading(iter([READING, *[b" " * 2**16] * 20])) == 429  # of unknown length
    stalled[0][0].close()
    wait_until(lambda: api.post_reading(READING + b" " * 10**5) == 200, 5)


def test_body_times_out_unless_it_progresses(start_api, monkeypatch):
    monkeypatch.setattr(uploads, "STALL_TIMEOUT_SECONDS", 0.5)
    api = start_api()
    (stalled, _), (trickling, _) = api.start_upload(10**6), api.start_upload(10**6)
    progressing, _ = api.start_upload(20 * 500 + len(READING))
    for _ in range(20):
        threading.Event().wait(0.05)
        progressing.sendall(b" " * 500)
        with suppress(OSError):
            trickling.sendall(b" ")
    progressing.sendall(READING)
    trickling.settimeout(0.1)
    assert [read_status(client) for client in (trickling, stalled, progressing)] == [408, 408, 200]

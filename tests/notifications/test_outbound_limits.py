import gzip
import json
import socket
import socketserver
import threading
import time
import tracemalloc
from contextlib import suppress
from urllib.parse import quote

import pytest

from pondcast.domain.alerting.channels import Channel
from pondcast.notifications import apprise, deadline, http
from pondcast.notifications.interface import DeliveryError, Notification
from pondcast.notifications.redaction import redact_secrets
from pondcast.notifications.rendering import render_test_message
from pondcast.notifications.senders import get_sender
from testkit.farm import FARM_PATH, sqlite_only
from testkit.waiting import wait_until

TOKEN = "Zq7-k9XwPl42_mnbVC"
OK_STATUS = b"HTTP/1.1 200 OK\r\n"


def send_to_url(url):
    notification = Notification(id="1", farm_name="delta", message=render_test_message("delta", "en"))
    get_sender(url).send_notification(Channel(1, "test", url, 1, None, 60, True, "key"), notification)


def count_outbound_threads():
    return sum(thread.name == "outbound" for thread in threading.enumerate())


@pytest.fixture
def short_timeouts(monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(apprise, "TIMEOUT_SECONDS", 0.3)


@pytest.fixture
def start_peer():
    """Returns a function that starts a server and returns its port. It sends `prefix`, then repeats `chunk`."""
    servers = []

    def start_server(prefix, chunk=b"", interval_seconds=0.02):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with suppress(OSError):
                    self.request.sendall(prefix)
                    while chunk:
                        self.request.sendall(chunk)
                        time.sleep(interval_seconds)
                    while self.request.recv(2**16):
                        pass

        # Closing it joins the handlers, so a connection that the client leaves open fails the test.
        servers.append(server := socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server.server_address[1]

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("url", "prefix"),
    [
        ("http://{}/", OK_STATUS + b"X-Slow: "),
        ("http://{}/", OK_STATUS + b"Content-Length: 9999\r\n\r\n"),
        ("https://{}/", b"\x16\x03\x03\x20\x00"),  # the header of a TLS handshake record
        ("json://{}/", OK_STATUS + b"X-Slow: "),
        ("json://{}/", OK_STATUS + b"Content-Length: 9999\r\n\r\n"),
        ("mailto://{}/?from=pond@farm.test&to=owner@farm.test", b"220 "),
    ],
)
@pytest.mark.usefixtures("short_timeouts")
def test_slow_peer_fails_at_the_deadline_and_leaves_no_thread(start_peer, url, prefix):
    with pytest.raises(DeliveryError, match=r"timed out after 0\.3 seconds"):
        send_to_url(url.format(f"127.0.0.1:{start_peer(prefix, b'x')}"))
    wait_until(lambda: count_outbound_threads() == 0, 5)


@pytest.mark.usefixtures("short_timeouts")
def test_blocked_name_lookups_are_bounded_and_never_send_late(webhook, monkeypatch):
    resolved, resolve = threading.Event(), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: resolved.wait() and resolve(*arguments))
    monkeypatch.setattr(deadline, "MAX_ABANDONED_THREADS_PER_URL", 2)
    for _ in range(4):
        with pytest.raises(DeliveryError, match="timed out"):
            send_to_url(webhook.url)
    assert count_outbound_threads() == 2
    resolved.set()
    wait_until(lambda: count_outbound_threads() == 0, 5)
    assert not webhook.calls


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_compressed_or_endless_response_is_read_only_up_to_the_limit(start_peer, webhook, scheme):
    body = gzip.compress(gzip.compress(bytes(10**6)) * 600)
    headers = b"Content-Encoding: gzip, gzip\r\nContent-Length: %d\r\n\r\n" % len(body)
    send_to_url(f"{scheme}://127.0.0.1:{webhook.port}/")  # Loads the libraries.
    assert webhook.calls[0].headers["Accept-Encoding"] == "identity"
    tracemalloc.start()
    try:
        for port in (
            start_peer(OK_STATUS + headers + body),
            start_peer(OK_STATUS + b"\r\n", bytes(2**16), 0),
        ):
            send_to_url(f"{scheme}://127.0.0.1:{port}/")
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


def test_error_in_a_compressed_response_is_detected(start_peer):
    body = gzip.compress(b'{"errcode": 310000}')
    port = start_peer(OK_STATUS + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
    with pytest.raises(DeliveryError, match="310000"):
        send_to_url(f"http://127.0.0.1:{port}/")


def test_endless_smtp_reply_is_aborted(start_peer):
    port = start_peer(b"", (b"220-" + b"x" * 8000 + b"\r\n") * 10, 0)
    with pytest.raises(DeliveryError, match="more than 16 MiB"):
        send_to_url(f"mailto://127.0.0.1:{port}/?from=pond@farm.test&to=owner@farm.test")


@pytest.mark.parametrize(
    "encode",
    [
        str,
        str.upper,
        lambda text: quote(quote(text, safe=""), safe=""),
        lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
        lambda text: json.dumps(json.dumps(text).replace("/", "\\/")),
        lambda text: "".join(f"\\u{ord(char):04x}" for char in text),
        lambda text: "".join(f"&#{ord(char)};" for char in text),
    ],
)
@pytest.mark.parametrize(
    "quoted", ["url", TOKEN, f"bot{TOKEN}", TOKEN[:10], "p@ss", "ab-12-cd", "dXNlcjpwQHNz"]
)
def test_secret_is_redacted_in_any_encoding(encode, quoted):
    url = f"https://user:p%40ss@hooks.test/ab-12-cd/send?access_token={TOKEN}&to=owner@farm.test"
    if encode is str.upper and quoted in ("p@ss", "ab-12-cd", "dXNlcjpwQHNz"):
        encode = str  # These would be different secrets.
    message = redact_secrets(
        f"invalid access_token: {encode(url if quoted == 'url' else quoted)} (40014)", url
    )
    assert message.replace('"', "") == "invalid access_token: … (40014)"


@sqlite_only
def test_echoed_url_reaches_no_response_or_log(harness, api, webhook, caplog):
    url = f"{webhook.url}/{TOKEN}"
    webhook.response_body = json.dumps(
        {"errcode": 93000, "errmsg": f"bad {quote(url, safe='')} {TOKEN}"}
    ).encode()
    harness.add_channel(url)
    harness.send_oxygen(2.0)
    (alert,) = api.get(f"{FARM_PATH}/alerts").json()["alerts"]
    texts = [api.get(FARM_PATH + path).text for path in ("", "/channels", f"/alerts/{alert['id']}/history")]
    for text in (*texts, caplog.text):
        assert "93000" in text
        assert "k9XwPl42" not in text

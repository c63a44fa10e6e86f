"""An HTTP server on the loopback address that records its requests."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from testkit.waiting import wait_until


class Call(NamedTuple):
    method: str
    headers: dict
    body: bytes
    received_at: float


class Webhook:
    def __init__(self):
        self.calls = []
        self.status, self.response_body = 200, b"{}"
        self.may_respond = threading.Event()  # While it is clear, requests are recorded but get no response.
        self.may_respond.set()
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                webhook.calls.append(Call(self.command, dict(self.headers), body, time.time()))
                webhook.may_respond.wait()
                self.send_response_only(webhook.status)
                self.send_header("Content-Length", str(len(webhook.response_body)))
                self.end_headers()
                self.wfile.write(webhook.response_body)

            do_GET = do_POST

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/hook"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def messages(self):
        return [json.loads(call.body) for call in self.calls if call.method == "POST"]

    def alerts(self, kind=None):
        return [
            alert for message in self.messages for alert in message["alerts"] if kind in (None, alert["kind"])
        ]

    def wait_for_alert(self, kind, pond):
        """Returns the first notified alert of `kind` for `pond`."""
        return wait_until(lambda: [alert for alert in self.alerts(kind) if alert["pond"] == pond])[0]

    def stop(self):
        self.may_respond.set()
        self._server.shutdown()
        self._server.server_close()

"""Limits on HTTP connections, so that they never use the file descriptors that alerts and MQTT need.

Uvicorn has no timeout for a request's headers, and counts a connection only after accepting it and after
its TLS handshake. These limits therefore apply in the listening socket.
"""

import asyncio
import logging
import os
import resource
import socket
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from pondcast.services.api.state import get_credential

log = logging.getLogger(__name__)
MAX_CONNECTIONS = 1000
HEADER_TIMEOUT_SECONDS = 10
SEND_TIMEOUT_SECONDS = 60
# An evicted connection closes a few iterations of the event loop later, so few are accepted in each.
_ACCEPTS_PER_ITERATION = 8
_MAX_CLOSING_CONNECTIONS = 64
_WARNING_INTERVAL_SECONDS = 60


@dataclass(slots=True, eq=False)
class _Connection:
    socket: socket.socket
    host: str
    scope: Scope | None = None  # of the request in progress
    changed_at: float = field(default_factory=time.monotonic)
    header_timer: asyncio.TimerHandle | None = None
    is_evicted: bool = False

    def set_request(self, scope: Scope | None) -> None:
        self.scope, self.changed_at = scope, time.monotonic()
        if self.header_timer:
            self.header_timer.cancel()
        if scope is None:
            # Only the reading side, so that a slow client still receives the rest of the last response.
            self.header_timer = asyncio.get_running_loop().call_later(
                HEADER_TIMEOUT_SECONDS, self.shut_down, socket.SHUT_RD
            )

    def shut_down(self, how: int) -> None:
        """The event loop then reads the end of the stream, and closes the socket."""
        with suppress(OSError):
            self.socket.shutdown(how)


class LimitedListener(socket.socket):
    """At the limit, a new connection evicts the oldest one of the client that has the most."""

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(fileno=os.dup(listener.fileno()))
        file_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.max_connections = min(MAX_CONNECTIONS, file_limit // 4) if file_limit > 0 else MAX_CONNECTIONS
        self._connections: dict[tuple[Any, ...], _Connection] = {}
        self._accept_count, self._next_warning_at = 0, 0.0

    def accept(self) -> tuple[socket.socket, Any]:
        self._accept_count += 1
        if self._accept_count % (_ACCEPTS_PER_ITERATION + 1) == 0:
            raise BlockingIOError
        client, address = super().accept()
        if len(self._connections) >= self.max_connections:
            self._connections = {
                k: item for k, item in self._connections.items() if item.socket.fileno() >= 0
            }
            if len(self._connections) >= self.max_connections + _MAX_CLOSING_CONNECTIONS:
                client.close()
                raise ConnectionAbortedError
            self._evict_connection()
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, SEND_TIMEOUT_SECONDS * 1000)
        connection = _Connection(client, address[0])
        self._connections[*address[:2], *client.getsockname()[:2]] = connection
        connection.set_request(None)
        return client, address

    def track_requests(self, app: ASGIApp) -> ASGIApp:
        """Must wrap any middleware that rewrites the client's address."""

        async def run_request(scope: Scope, receive: Receive, send: Send) -> None:
            if (connection := self._connections.get((*(scope["client"] or ()), *scope["server"]))) is None:
                return await app(scope, receive, send)  # It has already closed.
            connection.set_request(scope)
            try:
                await app(scope, receive, send)
            finally:
                if connection.scope is scope:  # A pipelined request may have started.
                    connection.set_request(None)

        return run_request

    def _evict_connection(self) -> None:
        # A client is a credential or else an address, so a flood through a proxy spares authenticated requests.
        clients = {
            item: (item.scope and get_credential(item.scope)) or item.host
            for item in self._connections.values()
            if not item.is_evicted
        }
        if len(clients) < self.max_connections:
            return
        counts = Counter(clients.values())
        victim = max(clients, key=lambda c: (counts[clients[c]], clients[c] == c.host, -c.changed_at))
        victim.is_evicted = True
        victim.shut_down(socket.SHUT_RDWR)
        if (now := time.monotonic()) >= self._next_warning_at:
            self._next_warning_at = now + _WARNING_INTERVAL_SECONDS
            log.warning(
                "HTTP is at its limit of %d connections; closing the oldest of %s", len(clients), victim.host
            )

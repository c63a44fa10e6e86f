"""Accepts connections within a share of the open-file limit, so that they cannot starve the store or the alarms."""

import asyncio
import logging
import resource
import socket
import ssl
import sys
from collections import Counter
from collections.abc import Callable, Collection

from pondcast.protocols.mqtt.packets import ReasonCode
from pondcast.services.ingest.mqtt.connection import BrokerContext, MqttConnection

log = logging.getLogger(__name__)
MAX_PENDING_CONNECTIONS = 512
# A new connection gets this long to log in before another may displace it.
LOGIN_GRACE_SECONDS = 0.25
SWEEP_SECONDS = 0.25


def get_file_limit() -> int:
    soft_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if soft_limit == resource.RLIM_INFINITY else soft_limit


class MqttListener:
    """asyncio's own server accepts without limit, and hides a connection until its TLS handshake ends."""

    def __init__(
        self, context: BrokerContext, listener: socket.socket, tls: ssl.SSLContext | None, file_limit: int
    ) -> None:
        self._context, self._listener, self._tls = context, listener, tls
        self._max_connections = file_limit * 3 // 8
        self._max_pending = min(file_limit // 8, MAX_PENDING_CONNECTIONS)

    async def serve_connections(self) -> None:
        self._listener.setblocking(False)
        self._listener.listen(4096)
        sweeper = asyncio.create_task(self._sweep_connections())
        try:
            while True:
                await self._accept_connection()
        finally:
            sweeper.cancel()
            for connection in self._context.connections.copy():
                connection.close(ReasonCode.SHUTTING_DOWN)

    async def _accept_connection(self) -> None:
        loop, pending = asyncio.get_running_loop(), self._context.pending_connections
        try:
            client, address = await loop.sock_accept(self._listener)
        except OSError as error:
            log.warning("cannot accept an MQTT connection: %s", error)
            await asyncio.sleep(1)
            return
        MqttConnection(self._context, str(address[0])).open_socket(client, self._tls)
        await asyncio.sleep(0)  # `sock_accept` does not yield while connections are waiting.
        while len(pending) > self._max_pending:
            # One that awaits its credential check has done its part.
            stalled = [connection for connection in pending if not connection.is_checking_credentials]
            oldest = _select_victim(stalled, lambda connection: connection.address)
            if oldest and loop.time() - oldest.received_at > LOGIN_GRACE_SECONDS:
                oldest.close()
            else:
                await asyncio.sleep(0.02)
        if len(self._context.connections) - len(pending) > self._max_connections:
            logged_in = [connection for connection in self._context.connections if connection.is_logged_in]
            if len(logged_in) > self._max_connections and (
                idlest := _select_victim(logged_in, lambda connection: connection.connect.username)
            ):
                log.warning(
                    "over %d MQTT connections; closed one of %s",
                    self._max_connections,
                    idlest.connect.username,
                )
                idlest.close(ReasonCode.QUOTA_EXCEEDED)

    async def _sweep_connections(self) -> None:
        """Runs on the event loop, so that timeouts apply while the store is unavailable."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            for connection in self._context.connections.copy():
                connection.check_progress()
            for state in self._context.logins.values():
                state.release_committed_entries()


def _select_victim(
    connections: Collection[MqttConnection], get_owner: Callable[[MqttConnection], str]
) -> MqttConnection | None:
    """The longest idle connection of the owner that has the most."""
    counts = Counter(map(get_owner, connections))
    return min(connections, key=lambda item: (-counts[get_owner(item)], item.received_at), default=None)

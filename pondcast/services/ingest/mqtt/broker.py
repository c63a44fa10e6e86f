"""The embedded broker. It relays nothing: gateways publish to the store, and receive only their own commands."""

import asyncio
import socket
import ssl

from pondcast.domain.commands import Command
from pondcast.domain.errors import UnavailableError
from pondcast.protocols.mqtt.packets import ReasonCode
from pondcast.protocols.mqtt.topics import COMMANDS, build_gateway_topic
from pondcast.protocols.payloads.commands import encode_command
from pondcast.services.ingest.event_loop import EventLoopThread
from pondcast.services.ingest.mqtt.connection import BrokerContext, MqttConnection
from pondcast.services.ingest.mqtt.credentials import CredentialCache
from pondcast.services.ingest.mqtt.listener import MqttListener, get_file_limit
from pondcast.services.ingest.queue import IngestQueue
from pondcast.store.database import Database


class EmbeddedBroker:
    def __init__(
        self, database: Database, queue: IngestQueue, listener: socket.socket, tls: ssl.SSLContext | None
    ) -> None:
        self._listener, self._tls, self._thread = listener, tls, EventLoopThread()
        self._context = BrokerContext(credentials=CredentialCache(database), queue=queue)

    def start(self) -> None:
        self._thread.start()
        listener = MqttListener(self._context, self._listener, self._tls, get_file_limit())
        self._serving = asyncio.run_coroutine_threadsafe(listener.serve_connections(), self._thread.loop)

    def stop(self) -> None:
        self._thread.stop()

    def reconcile_state(self, reload: bool) -> str:
        """Closes the connections whose secret was rotated or deleted."""
        if self._serving.done():
            raise UnavailableError(f"the MQTT listener has stopped: {self._serving.exception()!r}")
        clients = [client for client in self._context.connections.copy() if client.is_logged_in]
        # An unknown secret is either newer than the last load, or was revoked during its login.
        if reload or not all(map(self._has_cached_secret, clients)):
            self._context.credentials.reload_all()
            self._thread.call(self._apply_credentials, clients)
        return f"{len(clients)} connection(s)"

    def send_command(self, command: Command) -> None:
        topic, payload = build_gateway_topic(command.gateway, COMMANDS), encode_command(command)
        for client in self._context.connections.copy():
            self._thread.loop.call_soon_threadsafe(client.deliver_message, topic, payload)

    def _has_cached_secret(self, client: MqttConnection) -> bool:
        cached = self._context.credentials.by_name.get(client.connect.username)
        return cached is not None and cached.gateway.secret_hash == client.credential.gateway.secret_hash

    def _apply_credentials(self, clients: list[MqttConnection]) -> None:
        for client in clients:
            if self._has_cached_secret(client):
                client.credential = self._context.credentials.by_name[client.connect.username]
            else:
                client.close(ReasonCode.NOT_AUTHORIZED)

"""A persistent MQTT 5 session on an external broker.

paho makes several system calls per message and has no public batch interface, so this uses our own codec.
"""

import asyncio
import ssl
from collections import deque
from dataclasses import replace

from pondcast.application.retained_messages import Retention
from pondcast.domain.control import COMMAND_TTL_SECONDS
from pondcast.protocols.mqtt import packets
from pondcast.protocols.mqtt.packets import Connect, PacketType
from pondcast.protocols.mqtt.topics import BRIDGE_STATE_FILTER, is_bridge_state_topic
from pondcast.protocols.mqtt.url import BrokerUrl
from pondcast.services.ingest.mqtt.stream import MqttStream
from pondcast.services.ingest.queue import IngestQueue, QueueEntry

KEEP_ALIVE_SECONDS = 20
DRAIN_SECONDS = 3
# The broker does not say which messages are a bridge's, so all are suspect for this long after one connects.
BRIDGE_REPLAY_SECONDS = 60
# Reading starts this long after connecting, so that the broker's queue commits as one batch. Otherwise its oldest
# reading without a time could be evaluated as current.
FIRST_READ_DELAY_SECONDS = 0.2
MAX_COMMANDS_IN_FLIGHT = 10  # low, since a broker disconnects a client that exceeds its receive maximum


class SubscriberSession(MqttStream):
    """Connects when it is created, and reconnects until `disconnect`.

    The supplied Mosquitto allows one session per login, and has a login named after each session's client ID.
    That is tried first, and then the login of the URL, which any other broker expects.
    """

    MAX_UNACKNOWLEDGED = 2 * packets.MAX_PACKET_ID  # The broker's window applies first, except at QoS 0.
    MAX_UNACKNOWLEDGED_BYTES = 64 * 2**20

    def __init__(self, queue: IngestQueue, url: BrokerUrl, tls: ssl.SSLContext | None, client_id: str):
        connect = Connect(
            version=5, keep_alive=KEEP_ALIVE_SECONDS, client_id=client_id, password=url.password
        )
        super().__init__(queue, replace(connect, username=url.username and client_id))
        self._replays_until, self._is_refused = 0.0, False
        self.error: str | None = "not connected yet"
        self._task = self._loop.create_task(self._maintain_connection(url, tls))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._requested_filters: dict[str, bool] = {}
        self._pending_request_count = self._commands_in_flight = self._optional_request_id = 0
        self._unsent_commands: deque[bytes] = deque()
        self._send(packets.encode_persistent_connect(self.connect))
        self._transport.pause_reading()
        self._loop.call_later(FIRST_READ_DELAY_SECONDS, self._apply_backpressure)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_connected, self.error = False, self.error or "the connection was lost"

    @property
    def has_slot_login(self) -> bool:
        """Whether the broker is the supplied Mosquitto."""
        return self._is_connected and self.connect.username == self.connect.client_id

    def is_drained(self) -> bool:
        is_idle = not self._unacknowledged and self._loop.time() - self._acknowledged_at > DRAIN_SECONDS
        return self._is_connected and is_idle

    def sync_subscriptions(self, filters: dict[str, bool]) -> bool:
        """Subscribe to the true filters and unsubscribe from all others. Returns whether the broker has done so."""
        if not self._is_connected:
            return False
        desired = dict.fromkeys(self._requested_filters, False) | filters
        # Subscribing comes first, so that a change of filter leaves no gap.
        for pattern in sorted(desired, key=lambda pattern: not desired[pattern]):
            if self._requested_filters.get(pattern) != desired[pattern]:
                self._send(packets.encode_subscription(pattern, self._allocate_packet_id(), desired[pattern]))
                self._pending_request_count += 1
                if pattern == BRIDGE_STATE_FILTER:
                    self._optional_request_id = self._packet_id
        self._requested_filters = desired
        return not self._pending_request_count and self.error is None

    def publish_command(self, topic: str, payload: bytes) -> None:
        if self._is_connected:
            packet_id = self._allocate_packet_id()
            packet = packets.encode_publish(topic, payload, 1, packet_id, version=5, ttl=COMMAND_TTL_SECONDS)
            self._unsent_commands.append(packet)
            self._flush_commands()

    def disconnect(self) -> None:
        self._task.cancel()

    async def _maintain_connection(self, url: BrokerUrl, tls: ssl.SSLContext | None) -> None:
        while True:
            try:
                async with asyncio.timeout(5):
                    await self._loop.create_connection(lambda: self, url.host, url.port, ssl=tls)
            except (OSError, UnicodeError) as error:
                self.error = f"cannot connect: {str(error) or 'timed out'}"
            else:
                await self._keep_alive()
            is_refused, self._is_refused = self._is_refused, False
            if is_refused and url.username and self.connect.username == self.connect.client_id:
                self.connect = replace(self.connect, username=url.username)
                continue
            self.connect = replace(self.connect, username=url.username and self.connect.client_id)
            await asyncio.sleep(1)
            # Packet IDs are valid on one connection only. Waiting also bounds the queue while the store is down.
            while self._unacknowledged:
                await asyncio.sleep(0.1)

    async def _keep_alive(self) -> None:
        ping_at = self._loop.time() + KEEP_ALIVE_SECONDS / 2
        try:
            while not self._transport.is_closing():
                if self._is_connected and self._loop.time() >= ping_at:
                    self._send(packets.encode_packet(PacketType.PINGREQ))
                    ping_at = self._loop.time() + KEEP_ALIVE_SECONDS / 2
                self.close_if_idle()
                await asyncio.sleep(0.25 if self._is_connected else 0.01)
        finally:
            self._send(packets.encode_packet(PacketType.DISCONNECT))
            self.close()

    def _inspect_entry(self, entry: QueueEntry, flags: int, packet_id: int) -> QueueEntry | None:
        if is_bridge_state_topic(entry.message.topic):
            if entry.message.payload == b"1":
                self._replays_until = self._loop.time() + BRIDGE_REPLAY_SECONDS
            entry.is_committed = True
            return entry
        if flags & packets.RETAIN_FLAG:
            is_suspect = self._loop.time() < self._replays_until
            entry.message.retention = Retention.AFTER_RECONNECT if is_suspect else Retention.UNKNOWN_SENDER
        return None

    def _handle_packet(self, packet_type: int, body: bytes) -> None:
        match packet_type:
            case PacketType.CONNACK if code := int.from_bytes(body[1:2]):
                self.error, self._is_refused = f"the login was refused: {_describe_reason(code)}", True
                self.close()
            case PacketType.CONNACK:
                self._is_connected, self.error, self._acknowledged_at = True, None, self._loop.time()
            case PacketType.SUBACK | PacketType.UNSUBACK:
                self._pending_request_count -= 1
                code, request_id = int.from_bytes(body[-1:]), int.from_bytes(body[:2])
                if code >= packets.FAILURE_CODE and request_id != self._optional_request_id:
                    self.error = f"a subscription was refused: {_describe_reason(code)}"
            case PacketType.PUBACK:
                self._commands_in_flight -= 1
                self._flush_commands()
            case PacketType.DISCONNECT:
                self.close()

    def _flush_commands(self) -> None:
        while self._unsent_commands and self._commands_in_flight < MAX_COMMANDS_IN_FLIGHT:
            self._send(self._unsent_commands.popleft())
            self._commands_in_flight += 1


def _describe_reason(code: int) -> str:
    return "not authorized" if code in (0x86, 0x87) else f"reason code {code:#04x}"

"""One gateway's connection to the embedded broker."""

import asyncio
import copy
import logging
import socket
import ssl
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from pondcast.application.retained_messages import Retention
from pondcast.domain.errors import UnavailableError
from pondcast.protocols.mqtt import packets
from pondcast.protocols.mqtt.packets import ConnackCode, Connect, MalformedPacketError, PacketType, ReasonCode
from pondcast.protocols.mqtt.topics import build_gateway_topic, filters_overlap, is_bridge_state_topic
from pondcast.runtime.rate_limit import LoginThrottle, RateLimit
from pondcast.services.ingest.mqtt.credentials import Credential, CredentialCache
from pondcast.services.ingest.mqtt.login_state import MAX_BUFFERED_BYTES, LoginState, Receipt
from pondcast.services.ingest.mqtt.replay_window import ReplayWindow
from pondcast.services.ingest.mqtt.stream import LOGIN_TIMEOUT_SECONDS, MqttStream
from pondcast.services.ingest.queue import IngestQueue, QueueEntry

log = logging.getLogger(__name__)
MAX_CONNECTIONS_PER_GATEWAY = 1000
MAX_SUBSCRIPTIONS = 100
MAX_FILTER_LENGTH = 256
_connection_ids = count()


@dataclass(slots=True, kw_only=True)
class BrokerContext:
    credentials: CredentialCache
    queue: IngestQueue
    # A closed connection stays until its messages are committed, since they count towards its login's limits.
    connections: set[MqttConnection] = field(default_factory=set)
    pending_connections: set[MqttConnection] = field(default_factory=set)  # not logged in yet
    logins: defaultdict[str, LoginState] = field(default_factory=lambda: defaultdict(LoginState))
    login_throttle: LoginThrottle = field(default_factory=LoginThrottle)
    rate_limit: RateLimit = field(default_factory=RateLimit)


class MqttConnection(MqttStream):
    credential: Credential  # set by the login

    def __init__(self, context: BrokerContext, address: str) -> None:
        super().__init__(context.queue, Connect())
        self.address, self.is_logged_in, self.is_checking_credentials = address, False, False
        self._context, self._id = context, next(_connection_ids)
        self._has_transport = self._is_closed = self._is_bridge = self._has_subscribed = False
        self._state, self._reported_usage = LoginState(), (0, 0, 0)
        self._subscriptions: dict[str, int] = {}  # the granted QoS by filter

    def open_socket(self, client: socket.socket, tls: ssl.SSLContext | None) -> None:
        async def attach_transport() -> None:
            with suppress(OSError):
                timeout = LOGIN_TIMEOUT_SECONDS if tls else None
                await self._loop.connect_accepted_socket(
                    lambda: self, client, ssl=tls, ssl_handshake_timeout=timeout
                )

        self._context.connections.add(self)
        self._context.pending_connections.add(self)
        self._open_task = self._loop.create_task(attach_transport(), eager_start=True)
        self._open_task.add_done_callback(
            lambda _: None if self._has_transport else self.connection_lost(None)
        )

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._has_transport = True

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_closed, self.is_logged_in, self._buffer = True, False, bytearray()
        self._context.pending_connections.discard(self)
        self._report_usage()

    def data_received(self, data: bytes) -> None:
        if self._is_connected and data:
            now = self._loop.time()
            is_waiting = self._unacknowledged or self._buffer
            self._replay_window.record_data(
                now, 0 if is_waiting else now - max(self.received_at, self._acknowledged_at)
            )
        super().data_received(data)
        self._report_usage()
        while self._state.buffered_bytes > MAX_BUFFERED_BYTES:
            log.warning(
                "gateway %s has over %d buffered bytes; closed a connection", self._login, MAX_BUFFERED_BYTES
            )
            # The oldest incomplete packet is the most likely to have stalled.
            holders = (
                other
                for other in self._context.connections
                if other._state is self._state and other._reported_usage[2]
            )
            min(holders, key=lambda other: other._packet_started_at).close(ReasonCode.QUOTA_EXCEEDED)

    def close(self, reason: ReasonCode | None = None) -> None:
        if not self._has_transport:
            self._open_task.cancel()
        else:
            if reason and self._is_connected and self.connect.version == 5:
                self._send(packets.encode_packet(PacketType.DISCONNECT, bytes([reason])))
            super().close()
        self.connection_lost(None)

    def check_progress(self) -> None:
        """Applies the timeouts, and resumes after another connection of the login has made room."""
        if self._unacknowledged and self._unacknowledged[0].is_committed:
            self._send_acknowledgements()
        if self._has_transport and not self._is_closed:
            self.close_if_idle()
            if self.is_logged_in and not self._transport.is_reading():
                self._apply_backpressure()

    def deliver_message(self, topic: str, payload: bytes) -> None:
        if levels := [qos for pattern, qos in self._subscriptions.items() if filters_overlap(pattern, topic)]:
            packet_id = self._allocate_packet_id()
            self._send(packets.encode_publish(topic, payload, max(levels), packet_id, self.connect.version))

    def _report_usage(self) -> None:
        state, previous = self._state, self._reported_usage
        buffered_bytes = (
            len(self._buffer) + self._transport.get_write_buffer_size() if self.is_logged_in else 0
        )
        self._reported_usage = len(self._unacknowledged), self._unacknowledged_bytes, buffered_bytes
        state.queued_count += len(self._unacknowledged) - previous[0]
        state.queued_bytes += self._unacknowledged_bytes - previous[1]
        state.buffered_bytes += buffered_bytes - previous[2]
        if self._is_closed and not self._unacknowledged:
            self._context.connections.discard(self)

    def _apply_backpressure(self) -> None:
        self._report_usage()
        super()._apply_backpressure()

    def _must_pause(self) -> bool:
        return super()._must_pause() or self._state.is_queue_full()

    def _throttle(self, message_count: int) -> None:
        if delay := self._context.rate_limit.consume_tokens(self.connect.username, message_count):
            self._throttled_until = self._loop.time() + delay
            self._loop.call_later(delay + 0.01, self._apply_backpressure)

    def _inspect_entry(self, entry: QueueEntry, flags: int, packet_id: int) -> QueueEntry | None:
        topic, qos = entry.message.topic, flags >> 1 & 3
        if not topic.startswith(self._topic_prefix) and not self.credential.may_publish(topic):
            if is_bridge_state_topic(topic):
                self._is_bridge = entry.is_committed = True
                return entry
            if self.connect.version == 5:
                entry.acknowledgement = packets.encode_publish_ack(qos, packet_id, ReasonCode.NOT_AUTHORIZED)
            return None
        if qos == 2:
            key, content_hash = (
                (hash(self.connect.client_id), packet_id),
                hash((topic, entry.message.payload)),
            )
            receipt = self._state.receipts.get(key)
            # A client that starts afresh reuses packet IDs, but without the DUP flag.
            if (
                receipt
                and receipt.content_hash == content_hash
                and (flags & packets.DUP_FLAG or receipt.connection_id == self._id)
            ):
                return receipt.entry or copy.replace(entry, is_committed=True)
            self._state.save_receipt(key, Receipt(self._id, content_hash, entry))
        if flags & packets.RETAIN_FLAG:
            entry.message.retention = (
                self._replay_window.classify_message(topic, qos) if self._is_bridge else Retention.LIVE
            )
        return None

    def _handle_packet(self, packet_type: int, body: bytes) -> None:
        if (packet_type == PacketType.CONNECT) == self._is_connected:
            raise MalformedPacketError("CONNECT must be the first packet, and be sent once")
        version = self.connect.version
        match packet_type:
            case PacketType.CONNECT:
                self.connect = packets.decode_connect(body)
                self._is_authenticating = self.is_checking_credentials = True
                self._transport.pause_reading()
                self._login_task = self._loop.create_task(self._log_in())
            case PacketType.SUBSCRIBE | PacketType.UNSUBSCRIBE:
                # Mosquitto's bridge begins by unsubscribing from the topics that it forwards.
                self._has_subscribed |= packet_type == PacketType.SUBSCRIBE
                self._is_bridge |= not self._has_subscribed
                packet_id, filters = packets.decode_filters(packet_type, body, version)
                codes = [self._update_subscription(packet_type, *entry) for entry in filters]
                self._send(packets.encode_filters_ack(PacketType(packet_type + 1), packet_id, codes, version))
            case PacketType.PUBREL:
                self._state.receipts.pop((hash(self.connect.client_id), int.from_bytes(body[:2])), None)
                self._send(packets.encode_packet(PacketType.PUBCOMP, body[:2]))
            case PacketType.PINGREQ:
                self._send(packets.encode_packet(PacketType.PINGRESP))
            case PacketType.DISCONNECT:
                self._transport.close()

    async def _log_in(self) -> None:
        connect, context = self.connect, self._context
        code, self.is_checking_credentials = await self._check_credentials(), False
        if code is ConnackCode.NOT_AUTHORIZED:
            log.warning("refused the MQTT login of %r from %s", connect.username[:64], self.address)
            await asyncio.sleep(context.login_throttle.record_failure(self.address))
        if self._is_closed:
            return
        assigned_id = "" if connect.client_id else uuid.uuid4().hex
        self._send(packets.encode_connack(code, connect.version, assigned_id))
        if code is not ConnackCode.ACCEPTED:
            self._transport.close()
            return
        self._evict_connections()
        context.pending_connections.discard(self)
        self._login, self._state = connect.username, context.logins[connect.username]
        self._topic_prefix, self._is_bridge = build_gateway_topic(connect.username, ""), connect.is_bridge
        self._replay_window = ReplayWindow(self._loop.time())
        self.is_logged_in, self._is_connected, self._is_authenticating = True, True, False
        self._apply_backpressure()
        self.data_received(b"")  # Packets may have arrived with the CONNECT.

    async def _check_credentials(self) -> ConnackCode:
        if self.connect.version not in (3, 4, 5):
            return ConnackCode.WRONG_VERSION
        try:
            credential = await self._context.credentials.authenticate(
                self.connect.username, self.connect.password
            )
        except UnavailableError:
            return ConnackCode.UNAVAILABLE
        if credential is None:
            return ConnackCode.NOT_AUTHORIZED
        self.credential = credential
        is_full = self._context.logins[self.connect.username].is_queue_full(factor=2)
        return ConnackCode.UNAVAILABLE if is_full else ConnackCode.ACCEPTED

    def _evict_connections(self) -> None:
        """A client ID evicts its earlier connection, but only within one login."""
        name, client_id = self.connect.username, self.connect.client_id
        others = [other for other in self._context.connections if other.is_logged_in and other._login == name]
        replaced = [other for other in others if client_id and other.connect.client_id == client_id]
        for other in replaced:
            other.close(ReasonCode.SESSION_TAKEN_OVER)
        if len(others) - len(replaced) >= MAX_CONNECTIONS_PER_GATEWAY:
            min(others, key=lambda other: other.received_at).close(ReasonCode.QUOTA_EXCEEDED)

    def _update_subscription(self, packet_type: int, pattern: str, qos: int) -> int:
        if packet_type == PacketType.UNSUBSCRIBE:
            return ReasonCode.NO_SUBSCRIPTION if self._subscriptions.pop(pattern, None) is None else 0
        if pattern.startswith("$share/"):
            reason = ReasonCode.SHARING_UNSUPPORTED
        elif not pattern.startswith(self._topic_prefix):
            reason = ReasonCode.NOT_AUTHORIZED
        elif len(self._subscriptions) >= MAX_SUBSCRIPTIONS or len(pattern) > MAX_FILTER_LENGTH:
            reason = ReasonCode.QUOTA_EXCEEDED
        else:
            self._subscriptions[pattern] = min(qos, 1)
            return min(qos, 1)
        return reason if self.connect.version == 5 else packets.FAILURE_CODE

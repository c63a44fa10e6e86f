"""Framing, acknowledgement order and backpressure, for either end of an MQTT connection."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from pondcast.application.ingestion import InboundMessage
from pondcast.protocols.mqtt import packets
from pondcast.protocols.mqtt.packets import Connect, MalformedPacketError, PacketType, ReasonCode
from pondcast.protocols.mqtt.topics import ROOT
from pondcast.protocols.payloads.lenient_json import MAX_PAYLOAD_BYTES, PAYLOAD_TOO_LARGE
from pondcast.services.ingest.queue import IngestQueue, QueueEntry

LOGIN_TIMEOUT_SECONDS = 30
# An incomplete packet must grow within the first timeout, and end within the second, whatever the keep-alive.
PACKET_STALL_TIMEOUT_SECONDS, PACKET_TIMEOUT_SECONDS = 60, 600
# The limit for any packet but a PUBLISH, and the part that is kept of an oversized PUBLISH.
_MAX_PREFIX_BYTES = 2**17
_RETAIN_OR_QOS_2 = packets.RETAIN_FLAG | 2 << 1


class MqttStream(asyncio.Protocol):
    """Submits each PUBLISH to the queue. All but `acknowledge_committed` runs on the event loop."""

    # Past either limit, reading pauses until the store has caught up.
    MAX_UNACKNOWLEDGED = 8000
    MAX_UNACKNOWLEDGED_BYTES = MAX_PAYLOAD_BYTES

    def __init__(self, queue: IngestQueue, connect: Connect) -> None:
        self.connect, self._queue, self._loop = connect, queue, asyncio.get_running_loop()
        self._login: str | None = None
        self._topic_prefix = f"{ROOT}/"  # of the topics that need no inspection
        self._is_connected = self._is_authenticating = False
        self._unacknowledged: deque[QueueEntry] = deque()
        self._unacknowledged_bytes = self._packet_id = 0
        self._throttled_until = self._acknowledged_at = 0.0
        self.received_at = self._packet_started_at = self._loop.time()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self.received_at = cast(asyncio.Transport, transport), self._loop.time()
        self._buffer, self._discard_count = bytearray(), 0

    def data_received(self, data: bytes) -> None:
        if self._is_connected:
            self.received_at = self._loop.time()
        if not self._buffer and not self._discard_count:
            self._packet_started_at = self.received_at
        self._buffer += data[self._discard_count :]
        self._discard_count = max(0, self._discard_count - len(data))
        entries: list[QueueEntry] = []
        previous_count = len(self._unacknowledged)
        try:
            entries.extend(self._read_packets())
        except MalformedPacketError:
            self.close(ReasonCode.MALFORMED_PACKET)
        if message_count := len(self._unacknowledged) - previous_count:
            self._queue.submit_entries(entries)
            self._throttle(message_count)
            if len(entries) < message_count:
                self._send_acknowledgements()
            self._apply_backpressure()

    def acknowledge_committed(self) -> None:
        with suppress(RuntimeError):  # The loop has closed, and the peer will resend the messages.
            self._loop.call_soon_threadsafe(self._send_acknowledgements)

    def close_if_idle(self) -> None:
        now = self._loop.time()
        timeout = 1.5 * self.connect.keep_alive if self._is_connected else LOGIN_TIMEOUT_SECONDS
        if self._is_connected and not self._transport.is_reading():
            self.received_at = self._packet_started_at = now
        elif timeout and now - self.received_at > timeout:
            self.close(ReasonCode.KEEP_ALIVE_TIMEOUT)
        elif (self._buffer or self._discard_count) and (
            now - self.received_at > PACKET_STALL_TIMEOUT_SECONDS
            or now - self._packet_started_at > PACKET_TIMEOUT_SECONDS
        ):
            self.close(ReasonCode.MALFORMED_PACKET)

    def close(self, reason: ReasonCode | None = None) -> None:
        """Only a broker reports the `reason` to its peer."""
        self._transport.abort()

    def _inspect_entry(self, entry: QueueEntry, flags: int, packet_id: int) -> QueueEntry | None:
        """May amend `entry`. To keep it out of the queue, returns the entry whose commit acknowledges it."""
        raise NotImplementedError

    def _handle_packet(self, packet_type: int, body: bytes) -> None:
        raise NotImplementedError

    def _throttle(self, message_count: int) -> None:
        """May set `_throttled_until`."""

    def _read_packets(self) -> Iterator[QueueEntry]:
        buffer, offset, now = self._buffer, 0, time.time()
        while not self._is_authenticating and (bounds := packets.find_body(buffer, offset)):
            (start, end), packet_type, flags = bounds, buffer[offset] >> 4, buffer[offset] & 15
            is_message = packet_type == PacketType.PUBLISH and self._is_connected
            is_oversized = end - start > _MAX_PREFIX_BYTES + (MAX_PAYLOAD_BYTES if is_message else 0)
            if is_oversized and not is_message:
                raise MalformedPacketError("the packet is too large")
            if (body_end := start + _MAX_PREFIX_BYTES if is_oversized else end) > len(buffer):
                break
            body, offset = bytes(buffer[start:body_end]), end
            if not is_message:
                self._handle_packet(packet_type, body)
                continue
            topic, packet_id, payload = packets.decode_publish(
                qos := flags >> 1 & 3, body, self.connect.version
            )
            reason = PAYLOAD_TOO_LARGE if is_oversized or len(payload) > MAX_PAYLOAD_BYTES else None
            self._unacknowledged_bytes += len(topic) + len(payload)
            entry = QueueEntry(
                message=InboundMessage(topic, payload, now, self._login, reason),
                partition=self._login or "/".join(topic.split("/", 2)[:2]),
                acknowledger=self,
                acknowledgement=packets.encode_publish_ack(qos, packet_id),
            )
            is_ordinary = not flags & _RETAIN_OR_QOS_2 and topic.startswith(self._topic_prefix)
            substitute = None if is_ordinary else self._inspect_entry(entry, flags, packet_id)
            self._unacknowledged.append(substitute or entry)
            if not substitute:
                yield entry
        if offset:
            self._packet_started_at = self.received_at
        self._discard_count += max(0, offset - len(buffer))
        del buffer[:offset]

    def _send_acknowledgements(self) -> None:
        """MQTT requires arrival order, so only the committed prefix is acknowledged."""
        data, entries = bytearray(), self._unacknowledged
        while entries and entries[0].is_committed:
            data += entries[0].acknowledgement
            message = entries.popleft().message
            self._unacknowledged_bytes -= len(message.topic) + len(message.payload)
        self._acknowledged_at = self._loop.time()
        self._send(bytes(data))
        self._apply_backpressure()

    def _apply_backpressure(self) -> None:
        if self._transport.is_closing():
            return
        if self._must_pause():
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    def _must_pause(self) -> bool:
        return (
            len(self._unacknowledged) >= self.MAX_UNACKNOWLEDGED
            or self._unacknowledged_bytes >= self.MAX_UNACKNOWLEDGED_BYTES
            or self._loop.time() < self._throttled_until
        )

    def _allocate_packet_id(self) -> int:
        self._packet_id = self._packet_id % packets.MAX_PACKET_ID + 1
        return self._packet_id

    def _send(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
            if self._transport.get_write_buffer_size() > 2**20:
                self.close()  # The peer has stopped reading.

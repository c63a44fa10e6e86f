"""The subset of the MQTT 3.1, 3.1.1 and 5 wire format that the broker and the subscriber need."""

from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import lru_cache

MAX_PACKET_ID = 0xFFFF
FAILURE_CODE = 0x80  # the lowest reason code that means a failure
RETAIN_FLAG, DUP_FLAG = 0x01, 0x08
# Session expiry 0, no subscription identifiers, no shared subscriptions. Topic aliases are off by default.
# The retain flag stays available: a client would otherwise withhold the message, and a bridge would clear the flag.
_CONNACK_PROPERTIES = b"\x11\0\0\0\0" + b"\x29\0" + b"\x2a\0"
# The headers of a PUBACK and of a PUBREC, by the QoS that they acknowledge.
_ACK_HEADERS = {1: b"\x40\x02", 2: b"\x50\x02"}


class PacketType(IntEnum):
    CONNECT, CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP = range(1, 8)
    SUBSCRIBE, SUBACK, UNSUBSCRIBE, UNSUBACK, PINGREQ, PINGRESP, DISCONNECT = range(8, 15)


class ConnackCode(Enum):
    """The return code of MQTT 3, and the reason code of MQTT 5."""

    ACCEPTED = (0, 0)
    WRONG_VERSION = (1, 0x84)
    UNAVAILABLE = (3, 0x88)
    NOT_AUTHORIZED = (5, 0x87)


class ReasonCode(IntEnum):
    """MQTT 5 only."""

    NO_SUBSCRIPTION = 0x11
    MALFORMED_PACKET = 0x81
    NOT_AUTHORIZED = 0x87
    SHUTTING_DOWN = 0x8B
    KEEP_ALIVE_TIMEOUT = 0x8D
    SESSION_TAKEN_OVER = 0x8E
    QUOTA_EXCEEDED = 0x97
    SHARING_UNSUPPORTED = 0x9E


class MalformedPacketError(Exception):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Connect:
    version: int = 0
    keep_alive: int = 0
    client_id: str = ""
    username: str = ""
    password: str = ""
    is_bridge: bool = False


def find_body(buffer: bytes | bytearray, offset: int) -> tuple[int, int] | None:
    """The start and end of the body of the packet at `offset`, or None while its header is incomplete."""
    if len(buffer) > offset + 2 and buffer[offset + 2] < 0x80 <= (
        first := buffer[offset + 1]
    ):  # the usual size
        return offset + 3, offset + 3 + first - 0x80 + (buffer[offset + 2] << 7)
    length = 0
    for index, byte in enumerate(buffer[offset + 1 : offset + 5]):
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return offset + index + 2, offset + index + 2 + length
    if len(buffer) >= offset + 5:
        raise MalformedPacketError("a length field has more than 4 bytes")
    return None


class _BodyReader:
    __slots__ = ("body", "offset")

    def __init__(self, body: bytes) -> None:
        self.body, self.offset = body, 0

    def read_bytes(self, count: int) -> bytes:
        self.offset += count
        if self.offset > len(self.body):
            raise MalformedPacketError("the packet is truncated")
        return self.body[self.offset - count : self.offset]

    def read_integer(self, size: int = 2) -> int:
        return int.from_bytes(self.read_bytes(size))

    def read_string(self) -> str:
        return self.read_bytes(self.read_integer()).decode(errors="replace")

    def skip_properties(self, version: int) -> None:
        if version == 5:
            if (bounds := find_body(self.body, self.offset - 1)) is None:
                raise MalformedPacketError("the property length is missing")
            self.read_bytes(bounds[1] - self.offset)


def decode_connect(body: bytes) -> Connect:
    reader = _BodyReader(body)
    if reader.read_string() not in ("MQTT", "MQIsdp"):
        raise MalformedPacketError("the protocol name is unknown")
    level, flags, keep_alive = reader.read_integer(1), reader.read_integer(1), reader.read_integer()
    version, is_bridge = level & 0x7F, level >= 0x80  # Mosquitto's MQTT 3 bridges set the top bit.
    reader.skip_properties(version)
    client_id = reader.read_string()
    if flags & 0x04:  # The will is skipped: the staleness rule detects a lost gateway.
        reader.skip_properties(version)
        reader.read_string()
        reader.read_string()
    user, password = (reader.read_string() if flags & flag else "" for flag in (0x80, 0x40))
    return Connect(
        version=version,
        keep_alive=keep_alive,
        client_id=client_id,
        username=user,
        password=password,
        is_bridge=is_bridge,
    )


def decode_publish(qos: int, body: bytes, version: int) -> tuple[str, int, bytes]:
    """Returns the topic, the packet ID (0 at QoS 0) and the payload."""
    topic_end = 2 + int.from_bytes(body[:2])
    start = topic_end + 2 if qos else topic_end
    if qos == 3 or start > len(body):
        raise MalformedPacketError("the QoS is invalid, or the packet is truncated")
    decode_topic = _decode_topic if topic_end < 256 else _decode_topic.__wrapped__
    topic, packet_id = decode_topic(body[:topic_end]), int.from_bytes(body[topic_end:start])
    if version == 5 and body[start : start + 1] == b"\0":  # no properties
        start += 1
    elif version == 5:
        (reader := _BodyReader(body)).read_bytes(start)
        reader.skip_properties(version)
        start = reader.offset
    return topic, packet_id, body[start:]


@lru_cache(maxsize=16384)
def _decode_topic(field: bytes) -> str:
    topic = _BodyReader(field).read_string()
    if not topic or "+" in topic or "#" in topic:
        raise MalformedPacketError("the topic is empty or has a wildcard")
    return topic


def decode_filters(packet_type: int, body: bytes, version: int) -> tuple[int, list[tuple[str, int]]]:
    """Returns the packet ID of a SUBSCRIBE or UNSUBSCRIBE, and its filters, each with its QoS."""
    reader, has_options, filters = _BodyReader(body), packet_type == PacketType.SUBSCRIBE, []
    packet_id = reader.read_integer()
    reader.skip_properties(version)
    while reader.offset < len(body):
        filters.append((reader.read_string(), reader.read_integer(1) & 3 if has_options else 0))
    return packet_id, filters


def encode_packet(packet_type: PacketType, body: bytes = b"", flags: int = 0) -> bytes:
    header, length = bytearray([packet_type << 4 | flags]), len(body)
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + body


def encode_connack(code: ConnackCode, version: int, assigned_id: str = "") -> bytes:
    assignment = b"\x12" + _encode_string(assigned_id) if assigned_id else b""
    properties = _encode_properties(
        version, _CONNACK_PROPERTIES + assignment if code is ConnackCode.ACCEPTED else b""
    )
    return encode_packet(PacketType.CONNACK, bytes([0, code.value[version == 5]]) + properties)


def encode_filters_ack(packet_type: PacketType, packet_id: int, codes: list[int], version: int) -> bytes:
    payload = bytes(codes) if version == 5 or packet_type == PacketType.SUBACK else b""
    return encode_packet(packet_type, packet_id.to_bytes(2) + _encode_properties(version) + payload)


def encode_persistent_connect(connect: Connect) -> bytes:
    """An MQTT 5 CONNECT that resumes its session, which never expires."""
    # Mosquitto's default receive maximum of 20 would limit a batching reader to about 100 messages a second.
    properties = _encode_properties(5, b"\x11\xff\xff\xff\xff" + b"\x21" + MAX_PACKET_ID.to_bytes(2))
    login = (connect.username, connect.password) if connect.username else ()
    header = _encode_string("MQTT") + bytes([5, 0xC0 if login else 0]) + connect.keep_alive.to_bytes(2)
    strings = b"".join(map(_encode_string, (connect.client_id, *login)))
    return encode_packet(PacketType.CONNECT, header + properties + strings)


def encode_subscription(pattern: str, packet_id: int, subscribe: bool) -> bytes:
    """An MQTT 5 SUBSCRIBE or UNSUBSCRIBE."""
    # The options are QoS 1, the retain flag as published, and no retained messages, which are old readings.
    packet_type, options = (PacketType.SUBSCRIBE, b"\x29") if subscribe else (PacketType.UNSUBSCRIBE, b"")
    body = packet_id.to_bytes(2) + _encode_properties(5) + _encode_string(pattern) + options
    return encode_packet(packet_type, body, flags=2)


def encode_publish(topic: str, payload: bytes, qos: int, packet_id: int, version: int, ttl: int = 0) -> bytes:
    properties = _encode_properties(version, b"\x02" + ttl.to_bytes(4) if ttl else b"")
    header = _encode_string(topic) + (packet_id.to_bytes(2) if qos else b"") + properties
    return encode_packet(PacketType.PUBLISH, header + payload, qos << 1)


def encode_publish_ack(qos: int, packet_id: int, reason: ReasonCode | None = None) -> bytes:
    """Empty at QoS 0. At QoS 2 it is the PUBREC, on which the sender discards its message."""
    if qos and reason:
        return _ACK_HEADERS[qos][:1] + b"\3" + packet_id.to_bytes(2) + bytes([reason])
    return _ACK_HEADERS[qos] + packet_id.to_bytes(2) if qos else b""


def _encode_string(text: str) -> bytes:
    return len(text.encode()).to_bytes(2) + text.encode()


def _encode_properties(version: int, properties: bytes = b"") -> bytes:
    return bytes([len(properties)]) + properties if version == 5 else b""

"""Encodes MQTT client packets, independently of the codec under test."""

DISCONNECT = b"\xe0\0"
CONNACK_ACCEPTED = b"\x20\2\0\0"
PUBACK_SIZE = 4


def encode_connect(username, password, client_id=None, version=4):
    """Requests a clean session without keep-alive. `client_id` defaults to `username`."""
    credentials = b"".join(map(_encode_string, (client_id or username, username, password)))
    header = b"\0\4MQTT" + bytes([version]) + b"\xc2\0\0" + (b"\0" if version == 5 else b"")
    return _encode_packet(0x10, header + credentials)


def encode_publish(topic, payload, packet_id=None):
    """Uses QoS 1 with a `packet_id`, and QoS 0 without."""
    if packet_id is None:
        return _encode_packet(0x30, _encode_string(topic) + payload)
    return _encode_packet(0x32, _encode_string(topic) + packet_id.to_bytes(2) + payload)


def _encode_string(text):
    return len(data := text.encode()).to_bytes(2) + data


def _encode_packet(first_byte, body):
    header, length = bytearray([first_byte]), len(body)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + body

"""An MQTT publisher with negligible CPU cost, so that the receiver limits the rate."""

import socket
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

import msgspec

from testkit.raw_mqtt import CONNACK_ACCEPTED, PUBACK_SIZE, encode_connect, encode_publish


def encode_readings(gateway: str, readings: Iterable[object]) -> list[bytes]:
    """Returns one QoS 1 packet per reading."""
    return [
        encode_publish(f"pondcast/{gateway}/readings", msgspec.json.encode(reading), index % 0xFFFF + 1)
        for index, reading in enumerate(readings)
    ]


def publish_packets(port: int, gateway: str, secret: str, packets: list[bytes], window: int = 500) -> None:
    """Keeps at most `window` packets in flight, and returns when all are acknowledged."""
    with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(encode_connect(gateway, secret))
        assert connection.recv(4) == CONNACK_ACCEPTED, f"the broker refused gateway {gateway}"
        sent_count = received_size = 0
        while received_size < PUBACK_SIZE * len(packets):
            connection.sendall(b"".join(batch := packets[sent_count : received_size // PUBACK_SIZE + window]))
            sent_count += len(batch)
            received_size += len(data := connection.recv(65536))
            assert data, f"the broker closed the connection of gateway {gateway}"


def publish_concurrently(
    port: int, secrets: Mapping[str, str], packets_by_gateway: Mapping[str, list[bytes]], window: int = 500
) -> None:
    def publish(gateway: str) -> None:
        publish_packets(port, gateway, secrets[gateway], packets_by_gateway[gateway], window)

    with ThreadPoolExecutor(len(packets_by_gateway)) as executor:
        list(executor.map(publish, packets_by_gateway))

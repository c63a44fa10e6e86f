"""The gateway's MQTT client. It retains each message until the broker has acknowledged it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from itertools import batched
from typing import Any, Self

import msgspec
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from pondcast.domain.errors import InvalidInputError, PondcastError
from pondcast.domain.readings.reading import Reading
from pondcast.protocols.mqtt.topics import COMMANDS, CONFIRMATIONS, READINGS, build_gateway_topic
from pondcast.protocols.mqtt.url import BrokerUrl
from pondcast.runtime.mqtt_client import configure_client

log = logging.getLogger(__name__)
CONNECT_TIMEOUT_SECONDS = 8  # Covers a server's startup, or Mosquitto's reload of its password file.
_MAX_INFLIGHT_MESSAGES = 100
_READINGS_PER_MESSAGE = 500


def encode_readings(readings: Iterable[Reading]) -> bytes:
    items = [
        ({"pond": pond} if pond else {}) | ({"probe": probe} if probe else {}) | {"time": time} | values
        for pond, probe, time, values, _ in readings
    ]
    return msgspec.json.encode(items)


class Publisher:
    def __init__(self, url: BrokerUrl, stopping: threading.Event) -> None:
        if not url.username:
            raise InvalidInputError("--broker needs the gateway's login: mqtt://GATEWAY:SECRET@HOST:PORT")
        self.on_command: Callable[[bytes], bytes | None] = lambda _: None
        self._url, self._stopping = url, stopping
        self._connect_error = "cannot be reached"
        self._pending_count, self._pending_changed = 0, threading.Condition()
        self._client = configure_client(Client(CallbackAPIVersion.VERSION2), url)
        self._client.max_inflight_messages_set(_MAX_INFLIGHT_MESSAGES)
        self._client.reconnect_delay_set(1, 4)
        self._client.on_connect, self._client.on_disconnect = self._handle_connect, self._handle_disconnect
        self._client.on_publish = lambda *_: self._adjust_pending_count(-1)
        self._client.on_message = self._handle_command

    def __enter__(self) -> Self:
        self._client.connect_async(self._url.host, self._url.port)
        self._client.loop_start()
        deadline = time.monotonic() + CONNECT_TIMEOUT_SECONDS
        while self._connect_error and not self._stopping.wait(0.02):
            if time.monotonic() > deadline:
                self.__exit__()
                raise PondcastError(f"the broker at {self._url} {self._connect_error}")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def publish_payload(self, payload: bytes) -> None:
        self.wait_for_acknowledgements(max_pending=10 * _MAX_INFLIGHT_MESSAGES)
        self._publish_message(READINGS, payload)

    def publish_backlog(self, readings: Iterable[Reading]) -> int:
        """Publish `readings` in batches and wait for their acknowledgements. Return the reading count."""
        reading_count = 0
        for batch in batched(readings, _READINGS_PER_MESSAGE, strict=False):
            self.publish_payload(encode_readings(batch))
            reading_count += len(batch)
        self.wait_for_acknowledgements()
        return reading_count

    def wait_for_acknowledgements(self, max_pending: int = 0) -> None:
        with self._pending_changed:
            while self._pending_count > max_pending and not self._stopping.is_set():
                self._pending_changed.wait(0.1)

    def _publish_message(self, topic_suffix: str, payload: bytes) -> None:
        self._adjust_pending_count(1)
        self._client.publish(build_gateway_topic(self._url.username, topic_suffix), payload, qos=1)

    def _adjust_pending_count(self, change: int) -> None:
        with self._pending_changed:
            self._pending_count += change
            self._pending_changed.notify_all()

    def _handle_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        username = self._url.username
        self._connect_error = f"refused the login of {username}: {reason}" if reason.is_failure else ""
        if not reason.is_failure:
            client.subscribe(build_gateway_topic(username, COMMANDS), qos=1)

    def _handle_disconnect(self, *_: Any) -> None:
        if not self._connect_error:
            log.warning("disconnected from the broker at %s; buffering readings", self._url)

    def _handle_command(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        try:
            if confirmation := self.on_command(bytes(message.payload)):
                self._publish_message(CONFIRMATIONS, confirmation)
        except (msgspec.MsgspecError, KeyError, PondcastError) as error:
            log.warning("ignored an invalid command: %s", error)

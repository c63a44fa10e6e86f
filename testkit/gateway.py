"""A gateway for tests: a paho client that records its acknowledgements and received messages."""

import json

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from testkit.waiting import wait_for_value, wait_until


class Gateway:
    def __init__(self, port, name, secret, client_id="", ca=None, **client_options):
        self.name, self.refusal_reason, self.received_messages, self.connection_count = name, None, [], 0
        self.acknowledged_ids = set()
        self.client = Client(CallbackAPIVersion.VERSION2, client_id, **client_options)
        if name:
            self.client.username_pw_set(name, secret)
        if ca:
            self.client.tls_set(ca)
        self.client.max_inflight_messages_set(500)
        self.client.reconnect_delay_set(1, 1)
        self.client.on_connect = self._handle_connect
        self.client.on_publish = lambda _client, _data, message_id, *_: self.acknowledged_ids.add(message_id)
        self.client.on_message = lambda _client, _data, message: self.received_messages.append(message)
        self.client.connect_async("127.0.0.1", port)
        self.client.loop_start()

    def wait_until_connected(self):
        wait_until(self.client.is_connected)
        return self

    def publish(self, payload, topic=None, qos=1, **options):
        """Returns the message ID without waiting for the acknowledgement."""
        payload = payload if isinstance(payload, bytes) else json.dumps(payload)
        return self.client.publish(topic or f"pondcast/{self.name}/readings", payload, qos, **options).mid

    def publish_and_wait(self, *payloads, **options):
        """Returns once all `payloads` are acknowledged."""
        message_ids = {self.publish(payload, **options) for payload in payloads}
        wait_for_value(lambda: len(message_ids - self.acknowledged_ids), 0)

    def subscribe(self, topic):
        """Returns whether the broker granted the subscription."""
        reason_codes = []
        self.client.on_subscribe = lambda _client, _data, _id, codes, _properties: reason_codes.extend(codes)
        self.client.subscribe(topic, 1)
        return not wait_until(lambda: reason_codes)[0].is_failure

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def _handle_connect(self, _client, _data, _flags, reason, _properties):
        self.refusal_reason = str(reason) if reason.is_failure else None
        self.connection_count += not reason.is_failure

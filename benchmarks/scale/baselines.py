"""Baselines that run in their own process: `python -m benchmarks.scale.baselines NAME ARGUMENTS`."""

import asyncio
import sys
import time

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties


def run_subscriber(port: int, message_count: int, version: int) -> None:
    """Discards its messages. Prints "ready", then the seconds from the first message to the last.

    With `version` 5 the session is persistent, and a `message_count` of 0 only creates it.
    """
    client = Client(CallbackAPIVersion.VERSION2, "baseline", protocol=MQTTv5 if version == 5 else MQTTv311)
    client.username_pw_set("pondcast", "own-secret")
    received_count, start = 0, 0.0

    def handle_message(*_: object) -> None:
        nonlocal received_count, start
        received_count, start = received_count + 1, start or time.perf_counter()
        if received_count == message_count:
            print(time.perf_counter() - start, flush=True)
            client.disconnect()

    def handle_subscribe(*_: object) -> None:
        print("ready", flush=True)
        if not message_count:
            client.disconnect()

    client.on_message, client.on_subscribe = handle_message, handle_subscribe
    client.on_connect = lambda *_: client.subscribe("pondcast/+/readings", 1)
    properties = Properties(PacketTypes.CONNECT)
    properties.SessionExpiryInterval, properties.ReceiveMaximum = 3600, 65535
    session_options = {"clean_start": False, "properties": properties} if version == 5 else {}
    client.connect("127.0.0.1", port, **session_options)
    client.loop_forever()


def run_amqtt_broker(port: int) -> None:
    from amqtt.broker import Broker

    async def serve_forever() -> None:
        listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        await Broker({"listeners": listeners, "plugins": plugins}).start()
        await asyncio.Event().wait()

    asyncio.run(serve_forever())


if __name__ == "__main__":
    {"subscriber": run_subscriber, "amqtt": run_amqtt_broker}[sys.argv[1]](*map(int, sys.argv[2:]))

"""MQTT topics, and which gateway each belongs to."""

from itertools import zip_longest

from pondcast.domain.errors import InvalidInputError

ROOT = "pondcast"
READINGS, COMMANDS, CONFIRMATIONS = "readings", "commands", "confirmations"
# ThingsBoard's topics are the same for every gateway, so only the login identifies the sender.
SHAREABLE_TOPICS = ("v1/gateway/telemetry", "v1/devices/me/telemetry")
# A Mosquitto bridge publishes 1 here when it connects, before it replays its retained messages.
BRIDGE_STATE_FILTER = "$SYS/broker/connection/+/state"


def is_bridge_state_topic(topic: str) -> bool:
    return topic.startswith("$") and filters_overlap(BRIDGE_STATE_FILTER, topic)


def build_gateway_topic(gateway: str, subject: str) -> str:
    return f"{ROOT}/{gateway}/{subject}"


def parse_gateway_topic(topic: str) -> tuple[str | None, str]:
    """The gateway that a topic under `ROOT` names, and the rest of the topic."""
    parts = topic.split("/", 2)
    return (parts[1], parts[2]) if len(parts) == 3 and parts[0] == ROOT else (None, topic)


def filters_overlap(first: str, second: str) -> bool:
    """Whether some topic matches both filters. A plain topic is a filter too."""
    for left, right in zip_longest(first.split("/"), second.split("/")):
        if "#" in (left, right):
            return True
        if left is None or right is None or (left != right and "+" not in (left, right)):
            return False
    return True


def validate_topic_filter(topic: str) -> str:
    levels = topic.split("/")
    misplaced = "#" in levels[:-1] or any(len(level) > 1 and {"#", "+"} & set(level) for level in levels)
    if misplaced or not topic.isprintable() or topic != topic.strip() or not 0 < len(topic) <= 200:
        raise InvalidInputError(f"{topic[:80]!r} is not an MQTT topic filter")
    if levels[0] in (ROOT, "+", "#") or topic.startswith("$"):
        raise InvalidInputError(f"topic must start with a fixed level other than {ROOT!r}, got {levels[0]!r}")
    return topic

"""Converts other vendors' payloads, each recognized by its structure, to device reports."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC
from typing import Any

from pondcast.domain.devices import DeviceReport
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import normalize_spelling
from pondcast.domain.times import MAX_CLOCK_SKEW_SECONDS, parse_time
from pondcast.protocols.mqtt.topics import READINGS
from pondcast.protocols.payloads.lenient_json import (
    MAX_FIELDS,
    MAX_NESTING,
    NESTING_TOO_DEEP,
    TOO_MANY_FIELDS,
)
from pondcast.protocols.payloads.native import DEVICE_KEYS, parse_name

# Topic levels under which ESPHome and Tasmota publish their own state rather than sensor values.
_STATUS_LEVELS = {"status", "debug", "config", "LWT", "STATE", "INFO1", "INFO2", "INFO3", "RESULT", "POWER"}
_ESPHOME_COMPONENTS = {"binary_sensor", "text_sensor", "switch", "light", "select", "number", "button"}


class NotAnUplinkError(Exception):
    """A network server's event that is valid, but carries no readings."""


def is_status_topic(subject: str) -> bool:
    levels = subject.split("/")
    return levels[-1] in _STATUS_LEVELS or (len(levels) > 2 and levels[-3] in _ESPHOME_COMPONENTS)


def build_scalar_report(subject: str, value: object, gateway: str) -> DeviceReport:
    """For ESPHome's NODE/sensor/NAME/state, or any DEVICE/NAME."""
    levels = subject.split("/")
    if len(levels) > 2 and (levels[-3], levels[-1]) == ("sensor", "state"):
        levels = [*levels[:-3], levels[-2]]
    return DeviceReport(parse_name("device", "/".join(levels[:-1])) or gateway, None, {levels[-1]: value})


def is_network_event(item: Mapping[str, Any]) -> bool:
    """Whether `item` comes from ChirpStack or The Things Stack."""
    return isinstance(item.get("deviceInfo"), dict) or isinstance(item.get("end_device_ids"), dict)


def extract_uplink(item: Mapping[str, Any]) -> DeviceReport:
    if isinstance(info := item.get("deviceInfo"), dict):
        if "object" not in item and "data" not in item:
            raise NotAnUplinkError("a ChirpStack event other than an uplink")
        time, fields = _select_chirpstack_time(item), item.get("object")
        return _decode_uplink(info.get("devEui"), time, fields, "codec in ChirpStack")
    uplink, device = item.get("uplink_message"), item["end_device_ids"].get("device_id")
    if not isinstance(uplink, dict) or not uplink.keys() & {"frm_payload", "decoded_payload"}:
        raise NotAnUplinkError("an event of The Things Stack other than an uplink")
    if item.get("simulated") is True:
        raise InvalidInputError(
            f"the uplink of {_parse_device_name(device)} is simulated, so it is not stored"
        )
    time, fields = uplink.get("received_at") or item.get("received_at"), uplink.get("decoded_payload")
    return _decode_uplink(device, time, fields, "formatter in The Things Stack")


def extract_thingsboard_reports(subject: str, item: Mapping[str, Any]) -> list[DeviceReport]:
    """Empty unless each key of `item` is a device, with one entry or a list of them."""
    entries = []
    for name, value in item.items():
        if isinstance(value, dict) and (subject == "v1/gateway/telemetry" or _is_thingsboard_entry(value)):
            entries.append((name, value))
        elif isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value):
            entries += [(name, entry) for entry in value]
        else:
            return []
    return [build_report(_parse_device_name(name), entry) for name, entry in entries]


def get_device_name(subject: str, item: Mapping[str, Any], gateway: str) -> str:
    """Taken from a field, or else from the topic, or else from the gateway."""
    for key, value in item.items():
        if len(key) < 20 and normalize_spelling(key) in DEVICE_KEYS and type(value) in (str, int):
            return parse_name("device", value) or gateway
    if subject in (READINGS, "v1/devices/me/telemetry"):
        return gateway
    levels = subject.split("/")
    if levels[-1] == "SENSOR":
        levels = [level for level in levels[:-1] if level != "tele"]
    return parse_name("device", "/".join(levels)) or gateway


def build_report(device: str, item: Mapping[str, Any]) -> DeviceReport:
    if _is_thingsboard_entry(item):
        return DeviceReport(device, item.get("ts"), _flatten_fields(item["values"]))
    return DeviceReport(device, None, _flatten_fields(item))


def _is_thingsboard_entry(item: Mapping[str, Any]) -> bool:
    return isinstance(item.get("values"), dict) and item.keys() <= {"ts", "values"}


def _select_chirpstack_time(item: Mapping[str, Any]) -> object:
    """`time` may come from a LoRaWAN gateway's clock, whereas `nsTime` is the network server's."""
    match item.get("rxInfo"):
        case [{"nsTime": str(server_time)}, *_]:
            with suppress(InvalidInputError):
                drift = parse_time(item.get("time"), UTC) - parse_time(server_time, UTC)
                if abs(drift) <= MAX_CLOCK_SKEW_SECONDS:
                    return item["time"]
            return server_time
    return item.get("time")


def _decode_uplink(device: object, time: object, fields: object, decoder_hint: str) -> DeviceReport:
    name = _parse_device_name(device)
    if not isinstance(fields, dict) or not fields:
        raise InvalidInputError(f"the uplink of {name} is not decoded; set a payload {decoder_hint}")
    return DeviceReport(name, time, _flatten_fields(fields))


def _parse_device_name(value: object) -> str:
    if not (name := parse_name("device", value)):
        raise InvalidInputError("the message does not name its device")
    return name


def _flatten_fields(tree: Mapping[str, Any]) -> dict[str, Any]:
    fields = {}
    for path, value in _walk_tree(tree, "", 1):
        fields[path] = value
        if len(fields) > MAX_FIELDS:
            raise InvalidInputError(TOO_MANY_FIELDS)
    return fields


def _walk_tree(tree: Mapping[str, Any] | list[Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise InvalidInputError(NESTING_TOO_DEEP)
    for key, value in enumerate(tree) if isinstance(tree, list) else tree.items():
        path = f"{prefix}{key}"[:200]
        if isinstance(value, dict | list):
            yield from _walk_tree(value, f"{path}.", depth + 1)
        else:
            yield path, value

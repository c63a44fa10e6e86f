"""The native payload: flat objects of quantities, each with an optional pond, probe and time."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from pondcast.domain.devices import join_probe_name
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import WEATHER_NAMES, find_quantity, normalize_spelling
from pondcast.domain.readings.reading import LAB_PROBE, MAIN_PROBE, Reading
from pondcast.domain.validation import validate_name
from pondcast.protocols.payloads.field_names import is_diagnostic_path, is_value_key, parse_field_path
from pondcast.protocols.payloads.lenient_json import (
    MAX_FIELDS,
    TOO_MANY_FIELDS,
    encode_json,
    is_number,
    parse_number,
)
from pondcast.protocols.payloads.result import DecodeResult
from pondcast.protocols.payloads.times import TimeParser

POND_KEYS = ("pond", "pondid", "pondname", "pondno", "池塘", "塘号", "池号", "池號", "塘口", "池塘编号")
TIME_KEYS = ("time", "timestamp", "ts", "datetime", "时间", "時間")
# These take priority over TIME_KEYS, but only if they hold a valid time.
OPTIONAL_TIME_KEYS = ("epoch", "unixtime", "measuredat", "recordedat", "sampledat", "collecttime", "采集时间")
DEVICE_KEYS = ("device", "deviceid", "devicename", "deveui", "imei", "sn", "serial")
# These distinguish probes, but do not name a device for mapping.
SENSOR_KEYS = ("probeid", "sensorid", "nodeid", "node", "mac", "addr", "slave", "slaveid", "devid")
RESERVED_KEYS = frozenset((*POND_KEYS, *TIME_KEYS, *DEVICE_KEYS, *SENSOR_KEYS, "probe"))
_SPECIAL_KEYS = RESERVED_KEYS | {*OPTIONAL_TIME_KEYS, "date", "日期"}
_validate_name_cached = lru_cache(maxsize=16384)(validate_name)


class Layout(NamedTuple):
    """The keys of an object that hold each part of a reading."""

    pond: str | None
    probe: str | None
    time: str | None
    device: str | None
    quantities: tuple[tuple[str, str], ...]  # a quantity and its key
    has_quantity: bool
    unknown_keys: tuple[str, ...]
    is_plain: bool  # whether the keys above are all that needs interpreting


def get_layout(item: Mapping[str, Any]) -> Layout:
    if len(item) > MAX_FIELDS:
        raise InvalidInputError(TOO_MANY_FIELDS)
    keys = tuple(item)
    # Only short key lists are cached, or a sender could exhaust the memory.
    return _build_layout(keys) if len("".join(keys)) < 2000 else _build_layout.__wrapped__(keys)


@lru_cache(maxsize=1024)
def _build_layout(keys: tuple[str, ...]) -> Layout:
    spellings = {normalize_spelling(key): key for key in keys}
    pond, probe, time = (
        next((spellings[key] for key in known if key in spellings), None)
        for known in (POND_KEYS, ("probe",), TIME_KEYS)
    )
    device = next((key for spelling, key in spellings.items() if spelling in DEVICE_KEYS), None)
    quantities = {name: key for key in keys if (name := find_quantity(key))}
    known_keys = {pond, probe, time, device, *quantities.values()}
    unknown_keys = tuple(key for key in keys if key not in known_keys)
    # Without oxygen, an unknown value may be the oxygen, which the general path keeps pending.
    is_complete = not device or "do" in quantities or all(map(is_diagnostic_path, unknown_keys[:50]))
    is_plain = bool(quantities) and is_complete and all(map(_is_inert_key, unknown_keys))
    return Layout(
        pond, probe, time, device, tuple(quantities.items()), bool(quantities), unknown_keys, is_plain
    )


def _is_inert_key(key: str) -> bool:
    if len(key) > 64 or "#" in key or not key.isprintable():
        return False
    spelling = normalize_spelling(key)
    return not (spelling in _SPECIAL_KEYS or "unit" in spelling or is_value_key(key) or parse_field_path(key))


def decode_plain_item(
    item: Mapping[str, Any], layout: Layout, gateway: str, device: str, times: TimeParser
) -> DecodeResult | None:
    """The fast path, for a flat object of usual names and valid numbers. Returns None for any other."""
    if not layout.is_plain or (layout.device and type(item[layout.device]) not in (str, int)):
        return None
    values, unknown_fields, missing_keys = {}, {}, []
    try:
        for name, key in layout.quantities:
            value = item[key]
            if type(value) is float and 0 < value < 1e300:
                values[name] = value
            elif type(value) is int and 0 <= value < 2**53:
                values[name] = float(value)
            elif (number := parse_quantity_value(name, value)) is not None:
                values[name] = number
            else:
                missing_keys.append(key)
    except InvalidInputError:
        return None
    for key in layout.unknown_keys:
        if isinstance(value := item[key], dict | list):
            return None
        if is_number(value):
            unknown_fields[key] = value
    if not values:
        return None
    pond = parse_name("pond", item[layout.pond]) if layout.pond else ""
    probe = parse_probe_name(item[layout.probe]) if layout.probe else MAIN_PROBE
    if not probe and device != gateway:
        probe = join_probe_name(device)
    time = times.parse_time(item[layout.time] if layout.time else None)
    result = DecodeResult(build_readings(pond or gateway, probe, time, values))
    if missing_keys:
        result.note = f"no value in: {', '.join(missing_keys)}"
    if unknown_fields:
        result.unknown_fields = {device: unknown_fields}
    return result


def format_keys(item: Mapping[str, Any]) -> str:
    return ", ".join(islice(item, 10))


def parse_quantity_value(name: str, value: object) -> float | None:
    if name == "aerators" and str(value).lower() in ("true", "on", "false", "off"):
        return float(str(value).lower() in ("true", "on"))
    return parse_number(value)


def build_readings(pond: str, probe: str, time: int, values: dict[str, float]) -> list[Reading]:
    """Weather belongs to the farm, even when it arrives with a pond's values."""
    if WEATHER_NAMES.isdisjoint(values):
        return [Reading(pond, probe, time, values)]
    weather = {name: values.pop(name) for name in WEATHER_NAMES.intersection(values)}
    if not values:
        return [Reading(None, probe, time, weather)]
    return [Reading(pond, probe, time, values), Reading(None, MAIN_PROBE, time, weather)]


def parse_name(kind: str, value: object) -> str:
    """Normalize a name, so that 7, 7.0 and "7" are one pond. Returns "" if `value` is blank or None."""
    if type(value) is str:
        validate = _validate_name_cached if len(value) < 200 else validate_name
        return value.strip() and validate(kind, value)
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 10**30:
        return str(int(value) if value == int(value) else value)
    raise InvalidInputError(f"{kind} must be text or a number, got {encode_json(value)[:40].decode()}")


def parse_probe_name(value: object) -> str:
    name = parse_name("probe", value)
    return LAB_PROBE if name.lower() == LAB_PROBE else name

"""Sensors with a vendor's payload format, and the mapping of their fields to quantities."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import QUANTITIES, find_quantity
from pondcast.domain.readings.reading import CONTROL_PROBE, LAB_PROBE
from pondcast.domain.units import get_conversion
from pondcast.domain.validation import MAX_NAME_LENGTH, sanitize_text, validate_name

MAX_DEVICES = 5000
MAX_UNKNOWN_FIELDS = 100  # listed per device
IGNORED_FIELD, TIME_FIELD = "ignore", "time"


class DeviceReport(NamedTuple):
    """What a device sent, before its mapping is applied."""

    device: str
    time: Any
    fields: Mapping[str, Any]  # by path, such as DS18B20.Temperature
    is_native: bool = False  # whether it is read without a mapping, and may name its own pond
    is_deferred: bool = False  # whether it stays pending until the device's mapping changes


@dataclass(frozen=True, slots=True)
class Device:
    gateway_id: int
    name: str
    mapped: bool = False
    pond: str | None = None  # None for a weather station
    probe: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)  # path to quantity, "time" or "ignore"
    units: Mapping[str, str] = field(default_factory=dict)
    offsets: Mapping[str, float] = field(default_factory=dict)
    unknown_fields: Mapping[str, Any] = field(default_factory=dict)  # a value of each unread numeric path
    # For a mapped path in a list, KEY=VALUE of its sensor, which is followed when the list is renumbered.
    identities: dict[str, str] = field(default_factory=dict)
    id: int = 0

    def validate(self) -> Device:
        """Returns a copy with canonical quantity names."""
        device = replace(
            self,
            name=validate_name("device", self.name),
            pond=None if self.pond is None else validate_name("pond", self.pond),
            probe=self.probe and validate_name("probe", self.probe),
            fields={
                path: name if name in (IGNORED_FIELD, TIME_FIELD) else _resolve_quantity(name)
                for path, name in self.fields.items()
            },
            units={_resolve_quantity(name): unit for name, unit in self.units.items()},
            offsets={_resolve_quantity(name): offset for name, offset in self.offsets.items()},
        )
        for name, unit in device.units.items():
            get_conversion(name, unit)
        if not all(map(math.isfinite, device.offsets.values())):
            raise InvalidInputError(f"an offset must be a finite number, got {device.offsets}")
        if not all(text.isprintable() for text in (*device.fields, *device.units.values())):
            raise InvalidInputError("a field's path and a unit must be printable")
        return device


@lru_cache(maxsize=8192)
def join_probe_name(*parts: str) -> str:
    """The name of a probe within a device, such as buoy-bottom. Different long names stay different."""
    if parts[0] == LAB_PROBE and len(parts) > 1:
        return LAB_PROBE
    name = " ".join(sanitize_text("-".join(filter(None, parts))).split())
    if name in (LAB_PROBE, CONTROL_PROBE):
        return f"device-{name}"
    if len(name) > MAX_NAME_LENGTH:
        return f"{name[: MAX_NAME_LENGTH - 9]}-{zlib.crc32(name.encode()):08x}"
    return name


def merge_field_mappings(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """A new path for a quantity, or for the time, replaces the old paths for it."""
    replaced = set(new.values()) - {IGNORED_FIELD}
    return {path: target for path, target in old.items() if target not in replaced} | dict(new)


def _resolve_quantity(text: str) -> str:
    if (name := find_quantity(text)) is None:
        raise InvalidInputError(f"there is no quantity {text[:40]!r}; choose from {', '.join(QUANTITIES)}")
    return name

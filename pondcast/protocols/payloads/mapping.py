"""Converts a device's report to readings, through the device's mapping."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from pondcast.domain.devices import IGNORED_FIELD, TIME_FIELD, Device, DeviceReport, join_probe_name
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import OXYGEN_QUANTITIES, QUANTITIES, WEATHER_NAMES
from pondcast.domain.readings.reading import LAB_PROBE, collect_candidates, resolve_conflicts
from pondcast.domain.times import MAX_CLOCK_SKEW_SECONDS, MIN_VALID_TIME
from pondcast.domain.units import get_conversion
from pondcast.protocols.payloads import native
from pondcast.protocols.payloads.field_names import FieldName, is_value_key
from pondcast.protocols.payloads.fields import (
    IDENTITY_KEYS,
    MAPPED_RANK,
    FieldIndex,
    find_identities,
    infer_field_name,
    list_ancestors,
    resolve_mapped_paths,
    split_path,
)
from pondcast.protocols.payloads.lenient_json import encode_json, is_number, split_unit
from pondcast.protocols.payloads.result import DecodeResult
from pondcast.protocols.payloads.times import TimeParser

# Tasmota names its units in the message.
_UNIT_KEYS = {"water_temp": ("tempunit",), "air_temp": ("tempunit",), "pressure": ("pressureunit",)}
_METADATA_KEYS = native.RESERVED_KEYS | {*IDENTITY_KEYS, *native.OPTIONAL_TIME_KEYS}
_get_conversion_cached = lru_cache(maxsize=1024)(get_conversion)
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d")


class _Field(NamedTuple):
    path: str
    name: FieldName
    pattern: str = ""  # its path in the mapping, if it is mapped


class _Slot(NamedTuple):
    """Where one value is stored."""

    pond: str
    probe: str
    time: int
    quantity: str


class ReportReader:
    """Reads one report. For an unmapped device's native payload, `device` holds the default pond and probe."""

    def __init__(self, report: DeviceReport, device: Device, gateway: str, times: TimeParser) -> None:
        self._report, self._device, self._gateway, self._times = report, device, gateway, times
        self._index = index = FieldIndex(report.fields)
        self._new_identities = find_identities(index, device)
        # The rest of the batch shares `device`, and must follow the same sensors.
        device.identities.update(self._new_identities)
        self._targets, self._errors = resolve_mapped_paths(index, device)
        self._names_pond = report.is_native and any(
            index.find_sibling(group, native.POND_KEYS) for group in index.groups
        )
        self._is_station = device.pond is None and not self._names_pond
        self._fields: list[_Field] = []
        self._missing_paths: list[str] = []
        self._has_unit_fields = any(
            key == "u" or "unit" in key for keys in index.groups.values() for key in keys
        )
        self.unknown_fields: dict[str, Any] = {}
        for path in report.fields:
            self._classify_field(path)
        self.quantities = {field.name.quantity for field in self._fields}

    @property
    def may_lack_oxygen(self) -> bool:
        """Whether a pond's sensor sent no field that is read as oxygen."""
        is_weather = self._is_station or (self.quantities and self.quantities <= WEATHER_NAMES)
        return not is_weather and self.quantities.isdisjoint(OXYGEN_QUANTITIES)

    def read_report(self) -> DecodeResult:
        rows: dict[tuple[str, str, int], dict[str, float]] = {}
        for slot, fields in self._assign_slots().items():
            for quantity, value in self._read_slot(fields).items():
                rows.setdefault(slot[:3], {}).setdefault(quantity, value)
        result, report = DecodeResult(), self._report
        for key, values in rows.items():
            result.readings += native.build_readings(*key, values)
        if self._errors:
            prefix = f"device {report.device}: " if self._device.mapped else ""
            suffix = "; the other values were stored" if rows else ""
            result.rejections.append(
                (prefix + "; ".join(self._errors[:10]) + suffix, encode_json(report.fields))
            )
        elif not rows:
            subject = "value" if self._fields else "mapped quantity"
            result.note = f"no {subject} among: {native.format_keys(report.fields)}"
        elif self._missing_paths:
            result.note = f"no value in: {', '.join(self._missing_paths[:10])}"
        if (
            self._names_pond
            and not rows
            and (self.unknown_fields or self.quantities.intersection(OXYGEN_QUANTITIES))
        ):
            paths = [*(field.path for field in self._fields), *self.unknown_fields]
            result.unread_ponds = {self._find_probe(split_path(paths[0]).group)[0]}
        if self.unknown_fields:
            result.unknown_fields = {report.device: self.unknown_fields}
        if self._new_identities:
            result.identities = {report.device: self._new_identities}
        return result

    def _classify_field(self, path: str) -> None:
        target, pattern = self._targets.get(path, ("", ""))
        if target in (IGNORED_FIELD, TIME_FIELD):
            return
        name = FieldName(target, "", "", MAPPED_RANK) if target else infer_field_name(self._index, path)
        if name and not target and self._is_station and name.quantity == "water_temp":
            name = name._replace(quantity="air_temp")
        if name and self._is_station and name.quantity not in WEATHER_NAMES:
            name = None
        if name and (target or not self._is_superseded(path, name)):
            self._fields.append(_Field(path, name, pattern))
        else:
            self._record_unknown_field(path)

    def _is_superseded(self, path: str, name: FieldName) -> bool:
        """Whether the mapping takes this quantity from another field, even one that is missing now."""
        patterns = self._list_patterns(name.quantity)
        if not patterns or self._names_pond or name.position:
            return False
        return not self._index.find_label(path) or not self._device.identities.keys().isdisjoint(patterns)

    def _list_patterns(self, quantity: str) -> list[str]:
        return [pattern for pattern, target in self._device.fields.items() if target == quantity]

    def _record_unknown_field(self, path: str) -> None:
        value = self._report.fields[path]
        if split_path(path).key not in _METADATA_KEYS and path.isprintable() and is_number(value):
            self.unknown_fields[path] = value

    def _assign_slots(self) -> dict[_Slot, list[_Field]]:
        origins: dict[str, tuple[str, str, int]] = {}
        slots: dict[_Slot, list[_Field]] = {}
        for field in self._fields:
            if (group := split_path(field.path).group) not in origins:
                origins[group] = (*self._find_probe(group), self._find_time(group))
            pond, probe, time = origins[group]
            quantity, position = field.name.quantity, field.name.position
            if field.pattern and len(self._list_patterns(quantity)) > 1 and quantity not in WEATHER_NAMES:
                position = field.pattern
            slots.setdefault(_Slot(pond, join_probe_name(probe, position), time, quantity), []).append(field)
        # Oxygen from several sensors is never merged, or a healthy one would hide the others.
        for slot, fields in list(slots.items()):
            if slot.quantity in OXYGEN_QUANTITIES and len(fields) > 1:
                sensors = list(map(self._get_sensor_name, fields))
                if len(set(sensors)) > 1:
                    del slots[slot]
                    for sensor, field in zip(sensors, fields, strict=True):
                        own_slot = slot._replace(probe=join_probe_name(slot.probe, sensor))
                        slots.setdefault(own_slot, []).append(field)
        return slots

    def _get_sensor_name(self, field: _Field) -> str:
        group = split_path(field.path).group
        identity = self._index.find_identity(group)
        return identity.partition("=")[2] if identity else group or field.pattern

    def _find_probe(self, group: str) -> tuple[str, str]:
        """The pond and the probe of a group's values."""
        device, pond = (
            self._device,
            self._find_name("pond", group, native.POND_KEYS) if self._names_pond else "",
        )
        probe = self._find_name("probe", group, ("probe",))
        if probe.lower() == LAB_PROBE:
            return pond or device.pond or self._gateway, LAB_PROBE
        if device.mapped and not self._names_pond:
            return device.pond or "", join_probe_name(device.probe, probe)
        pond = pond or device.pond or self._gateway
        if probe or (device.mapped and pond == device.pond):
            return pond, probe or device.probe
        sensor = self._find_name("device", group, native.SENSOR_KEYS + native.DEVICE_KEYS)
        if sensor in ("", device.name):
            path = self._index.find_sibling("device", ("id", "name"))
            sensor = native.parse_name("device", self._report.fields[path]) if path else ""
        return pond, join_probe_name("" if device.name == self._gateway else device.name, sensor)

    def _find_name(self, kind: str, group: str, keys: tuple[str, ...]) -> str:
        path = self._index.find_nearest(group, keys)
        if path is None or path in self._targets:
            return ""
        if f"{path}#2" in self._report.fields:
            raise InvalidInputError(f"the key {path} is repeated with another value; send a list of objects")
        return native.parse_name(kind, self._report.fields[path])

    def _find_time(self, group: str) -> int:
        """The time in the nearest enclosing object, so that each item of a history keeps its own."""
        fields, parse_time = self._report.fields, self._times.parse_time
        mapped = {
            split_path(path).group: path for path, (name, _) in self._targets.items() if name == TIME_FIELD
        }
        if mapped:
            nearest = next((mapped[outer] for outer in list_ancestors(group) if outer in mapped), None)
            return parse_time(fields[nearest or next(iter(mapped.values()))])
        uplink_time = self._report.time
        for outer in list_ancestors(group):
            if (time := self._read_group_time(outer)) is not None:
                if uplink_time is None or outer:
                    return time
                # The network's clock is better than the device's, unless the device resends an old value.
                is_resent = MIN_VALID_TIME <= time < parse_time(uplink_time) - MAX_CLOCK_SKEW_SECONDS
                return time if is_resent else parse_time(uplink_time)
        if uplink_time is None and not self._report.is_native:
            # A header such as `meta.time` dates the whole report, which a list's item does not.
            for header in self._index.groups:
                if not re.search(r"\.\d+", header) and (time := self._read_group_time(header)) is not None:
                    return time
        return parse_time(uplink_time)

    def _read_group_time(self, group: str) -> int | None:
        fields, find_sibling = self._report.fields, self._index.find_sibling
        # Tasmota's `Epoch` is right even where the zone of its `Time` is not.
        path = find_sibling(group, native.OPTIONAL_TIME_KEYS)
        if path and path not in self._targets and fields[path]:
            time = self._times.parse_time(fields[path])
            if time >= MIN_VALID_TIME:
                return time
        path = find_sibling(group, native.TIME_KEYS)
        if path is None or path in self._targets or fields[path] in (None, ""):
            return None
        if (date_path := find_sibling(group, ("date", "日期"))) and _TIME_OF_DAY.match(str(fields[path])):
            return self._times.parse_time(f"{fields[date_path]} {fields[path]}")
        return self._times.parse_time(fields[path])

    def _read_slot(self, fields: list[_Field]) -> dict[str, float]:
        """The most explicit name wins, such as `water_temp` over an enclosure's `temp`."""
        if len(fields) > 1:
            best_rank = min(field.name.rank for field in fields)
            for field in fields:
                if field.name.rank > best_rank:
                    self._record_unknown_field(field.path)
            fields = [field for field in fields if field.name.rank == best_rank]
            if len({split_path(field.path).group for field in fields}) > 1:
                (first, name, _), other = fields[0], fields[-1].path
                self._errors.append(f"{first}: {other} could be {name.quantity} too; choose one with --field")
                for field in fields:
                    self._record_unknown_field(field.path)
                return {}
        converted_values = []
        for field in fields:
            try:
                if converted := self._convert_value(field):
                    converted_values.append(converted)
                else:
                    self._missing_paths.append(field.path)
            except InvalidInputError as error:
                self._errors.append(f"{field.path}: {error}")
        if len(converted_values) < 2:
            return dict(converted_values)
        candidates = collect_candidates({quantity: value} for quantity, value in converted_values)
        for quantity, values in candidates.items():
            if len(values) > 1:
                self._errors.append(
                    f"{quantity} has the values {sorted(values)}, and the most dangerous stands"
                )
        return resolve_conflicts(candidates)

    def _convert_value(self, field: _Field) -> tuple[str, float] | None:
        quantity, device = field.name.quantity, self._device
        raw_value = self._report.fields[field.path]
        has_conversion = field.name.unit or device.units or device.offsets or self._has_unit_fields
        if type(raw_value) is float and 0 < raw_value < 1e300 and not has_conversion:  # the fast path
            return quantity, raw_value
        # A field that is read beside a mapped one is another sensor, with its own unit.
        is_adjusted = bool(field.pattern) or not self._list_patterns(quantity)
        mapped_unit = device.units.get(quantity, "") if is_adjusted else ""
        # No oxygen value is in the thousands, so 2,100 has a decimal comma.
        has_no_thousands = not mapped_unit and QUANTITIES[quantity].high < 500
        number, unit = split_unit(raw_value, has_no_thousands)
        if (value := native.parse_quantity_value(quantity, number)) is None:
            return None
        convert = _get_conversion_cached(
            quantity, unit or mapped_unit or field.name.unit or self._find_unit(field)[:40]
        )
        offset = is_adjusted and (device.offsets.get(convert.quantity) or device.offsets.get(quantity))
        # An exact zero may come from a dead probe, and must stay recognizable.
        converted = round(convert(value) + offset, 6) if offset and value else convert(value)
        if abs(converted) > 1e300:
            raise InvalidInputError(f"{value:g} is out of range")
        return convert.quantity, converted

    def _find_unit(self, field: _Field) -> str:
        group, key, _ = split_path(field.path)
        keys = ("unit", "units", "u") if is_value_key(field.path.rpartition(".")[2]) else (f"{key}unit",)
        path = self._index.find_sibling(group, keys)
        path = path or self._index.find_sibling("", _UNIT_KEYS.get(field.name.quantity, ()))
        unit = self._report.fields[path] if path else ""
        if (
            not path
            and field.name.quantity == "do"
            and (path := self._index.find_sibling(group, ("unit", "units")))
        ):
            # A bare unit may be any sibling's, but only oxygen read as mg/L can hide a low.
            is_percent = str(self._report.fields[path]).lstrip().startswith("%")
            unit = "%" if is_percent and self.quantities.isdisjoint(("do_pct", "humidity")) else ""
        return unit if isinstance(unit, str) and not is_number(unit) else ""

"""Assigns a report's fields their meanings, from the device's mapping or else from their names."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pondcast.domain.devices import IGNORED_FIELD, TIME_FIELD, Device
from pondcast.domain.quantities import normalize_spelling
from pondcast.protocols.payloads.field_names import FieldName, is_value_key, parse_field_path

# Keys whose value says what a sibling measures, and keys whose value identifies a sensor.
_LABEL_KEYS = ("type", "name", "parameter", "param", "quantity", "variable", "key", "label", "sensor", "n")
IDENTITY_KEYS = ("measurementid", "sensorid", "id", "address", "addr", "channel", "serial", "sn")
# A list's item, or Tasmota's DS18B20-2. Both are renumbered when an earlier sensor drops out.
_NUMBERED_GROUP = re.compile(r".*[.-]\d+")
_LIST_INDEX = re.compile(r"(?<=\.)\d+(?=\.|$)")
_REPETITION_SUFFIX = re.compile(r"#\d+(?=\.|$)")
_DIGITAL_PIN = re.compile(r"d([io])\d+")
_STATUS_GROUP = re.compile(r"(?i).*(?:status|state|quality|valid|health|code|qc)s?")
_SIMILAR_QUANTITIES = {"do_pct": "do", "air_temp": "water_temp", "nh3": "tan"}
MAPPED_RANK = -1


class ParsedPath(NamedTuple):
    group: str  # the path of the enclosing object or list; "" at the top level
    key: str  # the normalized last level
    original: str  # the path without the suffix of a repeated key


@lru_cache(maxsize=8192)
def split_path(path: str) -> ParsedPath:
    original = _REPETITION_SUFFIX.sub("", path)
    return ParsedPath(path.rpartition(".")[0], normalize_spelling(original.rpartition(".")[2]), original)


class FieldIndex:
    """A report's fields by their enclosing object. `find_*` methods take normalized keys, in order of priority."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.fields = fields
        self.groups: dict[str, dict[str, str]] = {}
        for path in fields:
            group, key, _ = split_path(path)
            self.groups.setdefault(group, {}).setdefault(key, path)

    def find_sibling(self, group: str, keys: tuple[str, ...]) -> str | None:
        if (paths := self.groups.get(group)) is None or paths.keys().isdisjoint(keys):
            return None
        return next(paths[key] for key in keys if key in paths)

    def find_nearest(self, group: str, keys: tuple[str, ...]) -> str | None:
        """The path of one of `keys`, in `group` or the nearest object that encloses it."""
        while (path := self.find_sibling(group, keys)) is None and group:
            group = group.rpartition(".")[0]
        return path

    def find_label(self, path: str) -> FieldName | None:
        """The name that a sibling gives, as in {"type": "Dissolved Oxygen", "value": 2.2}."""
        group = split_path(path).group
        if not is_value_key(path.rpartition(".")[2]):
            return None
        paths = self.groups[group]
        for label in (self.fields[paths[key]] for key in (*_LABEL_KEYS, "id") if key in paths):
            if isinstance(label, str) and (name := parse_field_path(f"{group}.{label[:60]}".lstrip("."))):
                return name
        return None

    def find_identity(self, group: str) -> str | None:
        """KEY=VALUE of a field that distinguishes a numbered group from the others."""
        if _NUMBERED_GROUP.fullmatch(group):
            for key in (*_LABEL_KEYS, *IDENTITY_KEYS):
                if path := self.groups.get(group, {}).get(key):
                    identity = f"{key}={self.fields[path]}"
                    if len(identity) < 80 and identity.isprintable() and len(self.list_groups(identity)) == 1:
                        return identity
        return None

    def list_groups(self, identity: str) -> list[str]:
        key, _, value = identity.partition("=")
        groups = self.groups.items()
        return [group for group, paths in groups if key in paths and str(self.fields[paths[key]]) == value]


def list_ancestors(group: str) -> Iterator[str]:
    """`group`, then each enclosing group up to the top level."""
    while group:
        yield group
        group = group.rpartition(".")[0]
    yield ""


def find_identities(index: FieldIndex, device: Device) -> dict[str, str]:
    """The sensors behind those of the device's numbered paths that are not bound to one yet."""
    return {
        path: identity
        for path, target in device.fields.items()
        if path in index.fields
        and path not in device.identities
        and target not in (IGNORED_FIELD, TIME_FIELD)
        and not _contradicts_label(index, path, target)
        and (identity := index.find_identity(split_path(path).group))
    }


def resolve_mapped_paths(index: FieldIndex, device: Device) -> tuple[dict[str, tuple[str, str]], list[str]]:
    """For each mapped field, its target and its path in the mapping. Also returns the errors."""
    targets, errors = {}, []
    if not device.fields:
        return {}, []
    for path in index.fields:
        original = split_path(path).original
        pattern = original if original in device.fields else _LIST_INDEX.sub("*", original)
        target = device.fields.get(pattern)
        if target and pattern not in device.identities and not _contradicts_label(index, path, target):
            targets[path] = target, pattern
    for pattern, identity in device.identities.items():
        key, groups = pattern.rpartition(".")[2], index.list_groups(identity)
        paths = [path for group in groups if (path := f"{group}.{key}") in index.fields]
        if pattern in paths or len(paths) == 1:
            targets[pattern if pattern in paths else paths[0]] = device.fields[pattern], pattern
        elif pattern in index.fields:
            errors.append(
                f"{pattern}: the sensor with {identity} is missing; if replaced, map the device again"
            )
    return targets, errors


def infer_field_name(index: FieldIndex, path: str) -> FieldName | None:
    group, key, original = split_path(path)
    if not (name := parse_field_path(original)):
        return index.find_label(path)
    # Beside `do`, `status.do` is a code and no second sensor.
    if _STATUS_GROUP.fullmatch(group) and key in index.groups.get("", ()):
        return None
    # Beside DI1, DO1 is a digital output.
    is_pin = name.position and _DIGITAL_PIN.fullmatch(key)
    if is_pin and any(_DIGITAL_PIN.fullmatch(other) and other[1] == "i" for other in index.groups[group]):
        return None
    return name


def _contradicts_label(index: FieldIndex, path: str, target: str) -> bool:
    """Whether a list's item names another quantity than the one that its index is mapped to."""
    if target in (IGNORED_FIELD, TIME_FIELD) or not _NUMBERED_GROUP.fullmatch(split_path(path).group):
        return False
    label = index.find_label(path)
    similar = _SIMILAR_QUANTITIES
    return label is not None and similar.get(label.quantity, label.quantity) != similar.get(target, target)

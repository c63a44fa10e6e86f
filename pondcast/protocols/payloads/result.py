"""The result of decoding a payload."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec

from pondcast.domain.control import Confirmation
from pondcast.domain.devices import MAX_UNKNOWN_FIELDS, DeviceReport
from pondcast.domain.readings.reading import Reading


class DecodeResult(msgspec.Struct):
    """A Struct, since one is built per list item and a dataclass takes several times as long."""

    readings: list[Reading] = []
    pending_reports: list[DeviceReport] = []  # of devices that are not mapped yet
    rejections: list[tuple[str, bytes]] = []  # a reason, and the rejected part of the payload
    confirmation: Confirmation | None = None
    is_command: bool = False
    note: str = ""  # why a valid message has no readings, or lacks a value
    is_network_event: bool = False  # its sender suspends a webhook that answers with errors
    unknown_fields: dict[str, dict[str, Any]] | None = None  # by device, a value of each unread numeric path
    identities: dict[str, dict[str, str]] | None = None  # by device, additions to `Device.identities`
    unread_ponds: set[str] | None = None  # named by items of which no value could be read

    def list_unknown_paths(self) -> list[str]:
        """The first 10."""
        paths = dict.fromkeys(path for fields in (self.unknown_fields or {}).values() for path in fields)
        return list(islice(paths, 10))

    @property
    def has_clock_skew(self) -> bool:
        return any(reading.claimed_time is not None for reading in self.readings)

    def describe_outcome(self) -> str:
        parts = []
        if self.readings:
            value_count = sum(len(reading.values) for reading in self.readings)
            parts.append(f"stored {value_count} value(s) in {len(self.readings)} reading(s)")
        if self.has_clock_skew:
            parts.append("the clock is wrong, so the arrival time is used")
        if reports := self.pending_reports:
            parts.append(f"{len(reports)} pending until device {reports[0].device} is mapped")
        if self.unknown_fields:
            parts.append(f"unknown fields: {', '.join(self.list_unknown_paths())}")
        if self.rejections:
            parts.append(f"rejected {len(self.rejections)}: {self.rejections[0][0]}")
        return "; ".join(filter(None, [*parts, self.note]))


def build_rejection(reason: str, payload: bytes) -> DecodeResult:
    return DecodeResult(rejections=[(reason, payload)])


def merge_results(results: Iterable[DecodeResult]) -> DecodeResult:
    merged = DecodeResult()
    for result in results:
        merged.readings += result.readings
        merged.pending_reports += result.pending_reports
        merged.rejections += result.rejections
        merged.note = result.note or merged.note
        merged.is_network_event |= result.is_network_event
        if result.unknown_fields:
            merged.unknown_fields = _merge_by_device(merged.unknown_fields or {}, result.unknown_fields)
        if result.unread_ponds:
            merged.unread_ponds = merged.unread_ponds or set()
            merged.unread_ponds |= result.unread_ponds
        if result.identities:
            merged.identities = _merge_by_device(merged.identities or {}, result.identities)
    return merged


def _merge_by_device[Value](
    merged: dict[str, dict[str, Value]], additions: dict[str, dict[str, Value]]
) -> dict[str, dict[str, Value]]:
    for device, values in additions.items():
        if len(known := merged.setdefault(device, {})) < MAX_UNKNOWN_FIELDS:
            known.update(values)
    return merged

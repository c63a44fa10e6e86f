"""Decodes a gateway's payload. Any bytes give readings or a stated reason, and nothing raises."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from pondcast.domain.devices import Device, DeviceReport
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.readings.reading import ArrivalTime
from pondcast.protocols.mqtt.topics import COMMANDS, CONFIRMATIONS, READINGS
from pondcast.protocols.payloads import native, vendors
from pondcast.protocols.payloads.commands import decode_confirmation
from pondcast.protocols.payloads.field_names import is_diagnostic_path, parse_field_path
from pondcast.protocols.payloads.lenient_json import encode_json, parse_json, parse_json_or_scalar
from pondcast.protocols.payloads.mapping import ReportReader
from pondcast.protocols.payloads.result import DecodeResult, build_rejection, merge_results
from pondcast.protocols.payloads.times import TimeParser


@dataclass(frozen=True, slots=True, kw_only=True)
class PayloadSource:
    gateway: str
    subject: str  # the topic without its `pondcast/GATEWAY/` prefix, if it has one
    zone: tzinfo
    devices: Mapping[str, Device]  # the gateway's mapped devices, by name


def decode_payload(source: PayloadSource, payload: bytes, received_at: int) -> DecodeResult:
    try:
        if source.subject == COMMANDS:
            return DecodeResult(is_command=True, note="a command for the gateway")
        if source.subject == CONFIRMATIONS:
            return DecodeResult(confirmation=decode_confirmation(payload), note="a confirmation")
        if source.subject != READINGS and vendors.is_status_topic(source.subject):
            return DecodeResult(note="a status message")
        document = parse_json(payload) if source.subject == READINGS else parse_json_or_scalar(payload)
        times = TimeParser(source.zone, received_at)
        if isinstance(document, list):
            results = (_decode_list_item(source, item, times) for item in document)
            result = merge_results(results) if document else DecodeResult(note="an empty list")
        elif type(document) is dict or source.subject == READINGS:
            result = _decode_object(source, document, times, payload)
        else:
            report = vendors.build_scalar_report(source.subject, document, source.gateway)
            result = _decode_report(source, report, times)
        times.order_folds(result.readings)
        return result
    except InvalidInputError as error:
        return build_rejection(str(error), payload)


def decode_report(source: PayloadSource, report: DeviceReport, received_at: int) -> DecodeResult:
    """Decode a pending report of a device that is now mapped. One that may hold more stays pending."""
    times = TimeParser(source.zone, received_at)
    result = _decode_report(source, report, times, is_pending=True)
    times.order_folds(result.readings)
    return result


def _decode_list_item(source: PayloadSource, item: Any, times: TimeParser) -> DecodeResult:
    try:
        return _decode_object(source, item, times)
    except InvalidInputError as error:
        return build_rejection(str(error), encode_json(item))


def _decode_object(source: PayloadSource, item: Any, times: TimeParser, payload: bytes = b"") -> DecodeResult:
    if not isinstance(item, dict):
        raise InvalidInputError("a reading must be a JSON object")
    layout, gateway, subject = native.get_layout(item), source.gateway, source.subject
    if not layout.has_quantity and vendors.is_network_event(item):
        result = _decode_network_event(source, item, times, payload)
        result.is_network_event = True
        return result
    if not layout.has_quantity and (entries := _unwrap_native_list(source, item)):
        return merge_results(_decode_list_item(source, entry, times) for entry in entries)
    if not layout.has_quantity and (reports := vendors.extract_thingsboard_reports(subject, item)):
        return merge_results(_decode_report(source, report, times) for report in reports)
    if layout.device and type(item[layout.device]) is str:
        name = native.parse_name("device", item[layout.device]) or gateway
    elif layout.device or subject != READINGS:
        name = vendors.get_device_name(subject, item, gateway)
    else:
        name = gateway
    may_be_native = layout.pond is not None or subject == READINGS
    is_plain = may_be_native and name not in source.devices
    if is_plain and (plain_result := native.decode_plain_item(item, layout, gateway, name, times)):
        return plain_result
    try:
        report, rejections = vendors.build_report(name, item), []
    except InvalidInputError as error:
        if not layout.has_quantity:
            raise
        # An oversized attachment must not cost the values beside it.
        scalars = {key: value for key, value in item.items() if not isinstance(value, dict | list)}
        report, rejections = vendors.build_report(name, scalars), [(str(error), payload or encode_json(item))]
    is_native = layout.pond is not None or (
        is_plain
        and (layout.has_quantity or (name == gateway and any(map(parse_field_path, report.fields))))
        and report.time is None
    )
    result = _decode_report(source, report._replace(is_native=is_native), times)
    result.rejections += rejections
    return result


def _unwrap_native_list(source: PayloadSource, item: dict[str, Any]) -> list[Any] | None:
    """The list of {"readings": [{"pond": …}]}, which has the structure of a ThingsBoard gateway's message."""
    if source.subject != READINGS or len(item) != 1:
        return None
    ((key, entries),) = item.items()
    match entries:
        case [dict(first), *_] if key not in source.devices and native.get_layout(first).pond:
            return list(entries)
    return None


def _decode_network_event(
    source: PayloadSource, item: dict[str, Any], times: TimeParser, payload: bytes
) -> DecodeResult:
    try:
        return _decode_report(source, vendors.extract_uplink(item), times)
    except vendors.NotAnUplinkError as error:
        return DecodeResult(note=str(error))
    except InvalidInputError as error:
        return build_rejection(str(error), payload or encode_json(item))


def _decode_report(
    source: PayloadSource, report: DeviceReport, times: TimeParser, is_pending: bool = False
) -> DecodeResult:
    if not report.fields:
        return build_rejection("the reading is empty", b"{}")
    device = source.devices.get(report.device)
    if device is None and not report.is_native:
        return _defer_report(source, report)
    reader = ReportReader(
        report, device or Device(0, report.device, pond=source.gateway), source.gateway, times
    )
    try:
        result = reader.read_report()
    except InvalidInputError as error:
        return build_rejection(str(error), encode_json(report.fields))
    has_unread_value = not all(map(is_diagnostic_path, reader.unknown_fields))
    if reader.quantities:
        # The unknown field may be the oxygen, so the report is kept for a better mapping.
        is_new_device = device is None and report.device != source.gateway
        must_keep = has_unread_value and reader.may_lack_oxygen and (is_pending or is_new_device)
    else:
        must_keep = has_unread_value or (is_pending and bool(reader.unknown_fields))
    if must_keep:
        # Values that are read later must join these, and not follow them as a new reading.
        if result.readings and type(time := result.readings[0].time) is ArrivalTime:
            report = report._replace(time=int(time))
        result.pending_reports.append(report._replace(is_deferred=device is not None))
    if report.is_native and not result.readings and not result.rejections and not is_pending:
        reason = f"no value of a known quantity among: {native.format_keys(report.fields)}"
        result.rejections.append((reason, encode_json(report.fields)))
    return result


def _defer_report(source: PayloadSource, report: DeviceReport) -> DecodeResult:
    result = DecodeResult(pending_reports=[report])
    if report.device == source.gateway:
        # This is a misspelled quantity far more often than a custom format, so it is reported too.
        keys = native.format_keys(report.fields)
        reason = f"no mapped quantity among: {keys}; it is pending until `pondcast device map`"
        result.rejections.append((reason, encode_json(report.fields)))
    return result

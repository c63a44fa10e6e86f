"""Stores a batch of gateway messages. Every connector and the HTTP route call `ingest_messages`."""

import time
from collections.abc import Collection, Sequence
from copy import replace
from functools import lru_cache
from operator import attrgetter

import msgspec

from pondcast.application.confirmations import apply_confirmation
from pondcast.application.ponds import create_missing_ponds
from pondcast.application.retained_messages import RetainedMessage, Retention, reject_replays
from pondcast.application.routing import GatewayContext, load_gateway_contexts
from pondcast.domain.auth import Gateway
from pondcast.domain.devices import MAX_DEVICES, DeviceReport
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.readings.clock_offset import describe_clock_offset
from pondcast.domain.readings.clock_skew import correct_clock_skew
from pondcast.domain.readings.reading import ArrivalTime
from pondcast.protocols.mqtt.topics import READINGS, build_gateway_topic
from pondcast.protocols.payloads.decoder import decode_payload, decode_report
from pondcast.protocols.payloads.lenient_json import encode_json
from pondcast.protocols.payloads.result import DecodeResult, build_rejection, merge_results
from pondcast.runtime import metrics
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Connection, Database
from pondcast.store.errors import DataRefusedError, TransactionTooCostlyError
from pondcast.store.repositories import pending_reports
from pondcast.store.repositories.devices import save_device_observations
from pondcast.store.repositories.logins import GATEWAYS
from pondcast.store.repositories.messages import (
    LastMessage,
    MessageLogEntry,
    save_last_messages,
    save_rejected_messages,
)
from pondcast.store.repositories.readings_write import (
    FARM_LIMIT_REACHED,
    ReadingBatch,
    WriteResult,
    upsert_readings,
)
from pondcast.store.repositories.retained_messages import PayloadDigest, save_payload_digests

_get_arrival_time = lru_cache(maxsize=16)(ArrivalTime)  # A batch has few distinct seconds.


class InboundMessage(msgspec.Struct):
    topic: str
    payload: bytes
    received_at: float
    login: str | None = None  # None from an external broker, whose ACL has authorized the topic
    rejection_reason: str | None = None  # if set, the payload is not decoded
    retention: Retention = Retention.NONE


class _DecodedMessage(msgspec.Struct):
    gateway: Gateway | None
    topic: str
    payload: bytes
    received_at: int
    result: DecodeResult
    clock_warning: str = ""


def ingest_messages(database: Database, messages: Sequence[InboundMessage]) -> list[DecodeResult]:
    """Returns the result of each message, after all are committed.

    A batch that the store refuses is bisected, and a single refused message is rejected, so it blocks no other.
    """
    try:
        return _ingest_batch(database, messages)
    except (DataRefusedError, TransactionTooCostlyError) as error:
        if middle := len(messages) // 2:
            return ingest_messages(database, messages[:middle]) + ingest_messages(database, messages[middle:])
        if isinstance(error, TransactionTooCostlyError):
            raise
        try:
            # A conflict with a concurrent transaction, such as a gateway's deletion, does not repeat.
            return _ingest_batch(database, messages)
        except DataRefusedError:
            return _ingest_batch(database, [replace(messages[0], rejection_reason=str(error))])


def _ingest_batch(database: Database, messages: Sequence[InboundMessage]) -> list[DecodeResult]:
    with database.connect() as connection:
        contexts = load_gateway_contexts(connection, {(item.login, item.topic) for item in messages})
    decoded = [_decode_message(contexts[message.login, message.topic], message) for message in messages]
    digests = _reject_replays(database, messages, decoded)
    for item in decoded:
        item.result.readings = correct_clock_skew(item.result.readings, item.received_at)
    with database.begin() as connection:
        aerator_counts, unknown_actuators = _apply_confirmations(connection, decoded)
        _create_unread_ponds(connection, decoded)
        _save_device_observations(connection, decoded)
        pending_count, excess_reports = _save_pending_reports(connection, decoded)
        batches = [*_group_readings(decoded), *aerator_counts]
        written = upsert_readings(connection, batches)
        _apply_write_result(decoded, written)
        rejected = [*unknown_actuators, *excess_reports, *_list_rejections(decoded)]
        save_rejected_messages(connection, rejected)
        save_payload_digests(connection, digests)
        save_last_messages(connection, _list_last_messages(decoded))
        publish_change(connection, Topic.PONDS, {batch.farm_id for batch in batches})
    metrics.MESSAGES.inc(len(messages))
    _record_metrics(written, pending_count, len(rejected))
    return [item.result for item in decoded]


def ingest_pending_reports(database: Database) -> int:
    """Store the pending reports of devices that are now mapped. Returns the number of readings."""
    with database.connect() as connection:
        devices = pending_reports.list_mapped_devices_with_reports(connection)
    reading_count = 0
    while devices:
        device, decoded = devices[-1], []
        topic = f"(pending until {device.name} was mapped)"
        with database.begin() as connection:
            gateway = GATEWAYS.get(connection, device.gateway_id)
            origin = gateway.name, build_gateway_topic(gateway.name, READINGS)
            source = load_gateway_contexts(connection, {origin})[origin].source
            assert source
            for received_at, report in pending_reports.pop_pending_reports(connection, device, 2000):
                result = decode_report(source, report, ArrivalTime(received_at))
                result.readings = correct_clock_skew(result.readings, received_at)
                decoded.append(_DecodedMessage(gateway, topic, b"", received_at, result))
            _save_device_observations(connection, decoded)
            _save_pending_reports(connection, decoded)
            written = upsert_readings(connection, batches := _group_readings(decoded))
            _apply_write_result(decoded, written)
            reading_count += sum(len(item.result.readings) for item in decoded)
            save_rejected_messages(connection, rejected := _list_rejections(decoded))
            publish_change(connection, Topic.PONDS, {batch.farm_id for batch in batches})
        _record_metrics(written, 0, len(rejected))
        if not decoded:
            devices.pop()
    return reading_count


def _decode_message(context: GatewayContext, message: InboundMessage) -> _DecodedMessage:
    received_at = int(message.received_at)
    if context.source and not message.rejection_reason:
        result = decode_payload(context.source, message.payload, _get_arrival_time(received_at))
    else:
        result = build_rejection(message.rejection_reason or context.rejection_reason, message.payload)
    return _DecodedMessage(context.gateway, message.topic, message.payload, received_at, result)


def _reject_replays(
    database: Database, messages: Sequence[InboundMessage], decoded: Sequence[_DecodedMessage]
) -> Collection[PayloadDigest]:
    retained = [
        RetainedMessage(
            item.gateway.id, item.topic, item.payload, item.received_at, message.retention, item.result
        )
        for message, item in zip(messages, decoded, strict=True)
        if message.retention and item.gateway
    ]
    if not retained:
        return []
    with database.connect() as connection:
        return reject_replays(connection, retained)


def _apply_confirmations(
    connection: Connection, decoded: Sequence[_DecodedMessage]
) -> tuple[list[ReadingBatch], list[MessageLogEntry]]:
    batches, rejected = [], []
    confirmed = [(item.gateway, item) for item in decoded if item.result.confirmation and item.gateway]
    # Farms are locked in the order of their IDs, so that two processes cannot deadlock.
    for gateway, item in sorted(confirmed, key=lambda entry: entry[0].farm_id):
        confirmation = item.result.confirmation
        assert confirmation
        try:
            if readings := apply_confirmation(connection, gateway, confirmation, item.received_at):
                batches.append(ReadingBatch(gateway.farm_id, gateway.id, readings))
        except InvalidInputError as error:
            rejected.append(_build_log_entry(item, str(error), item.payload))
    return batches, rejected


def _create_unread_ponds(connection: Connection, decoded: Sequence[_DecodedMessage]) -> None:
    """A pond whose values cannot be read must exist, or nobody would learn that it is unmonitored."""
    names: dict[int, set[str]] = {}
    for item in decoded:
        if item.result.unread_ponds and item.gateway:
            names.setdefault(item.gateway.farm_id, set()).update(item.result.unread_ponds)
    for farm_id in sorted(names):
        create_missing_ponds(connection, farm_id, names[farm_id])


def _save_device_observations(connection: Connection, decoded: Sequence[_DecodedMessage]) -> None:
    groups: dict[int, list[DecodeResult]] = {}
    for item in decoded:
        if (item.result.unknown_fields or item.result.identities) and item.gateway:
            groups.setdefault(item.gateway.id, []).append(item.result)
    for gateway_id in sorted(groups):
        merged = merge_results(groups[gateway_id])
        save_device_observations(connection, gateway_id, merged.unknown_fields or {}, merged.identities or {})


def _save_pending_reports(
    connection: Connection, decoded: Sequence[_DecodedMessage]
) -> tuple[int, list[MessageLogEntry]]:
    groups: dict[Gateway, list[tuple[int, DeviceReport]]] = {}
    for item in decoded:
        if (reports := item.result.pending_reports) and item.gateway:
            groups.setdefault(item.gateway, []).extend((item.received_at, report) for report in reports)
    rejected = [
        _build_limit_entry(gateway.id, f"a gateway has at most {MAX_DEVICES} devices", report)
        for gateway in sorted(groups, key=lambda gateway: gateway.id)
        for report in pending_reports.save_pending_reports(connection, gateway.id, groups[gateway])
    ]
    # A device may have been mapped since the contexts were loaded.
    if groups and pending_reports.list_mapped_devices_with_reports(connection):
        publish_change(connection, Topic.GATEWAYS, {gateway.farm_id for gateway in groups})
    return sum(map(len, groups.values())), rejected


def _group_readings(decoded: Sequence[_DecodedMessage]) -> list[ReadingBatch]:
    batches = [
        ReadingBatch(gateway.farm_id, gateway.id, item.result.readings, item.received_at)
        for item in decoded
        if item.result.readings and (gateway := item.gateway)
    ]
    return sorted(batches, key=attrgetter("farm_id"))


def _apply_write_result(decoded: Sequence[_DecodedMessage], written: WriteResult) -> None:
    """Turn each refused reading into a rejection, and name each message's wrong clock."""
    for item in decoded if written.refused or written.clock_offsets else ():
        farm_id, result, stored = item.gateway.farm_id if item.gateway else 0, item.result, []
        for reading in result.readings:
            if (key := (farm_id, reading.pond, reading.probe)) in written.refused:
                content = {"pond": reading.pond, "probe": reading.probe, "time": int(reading.time)}
                result.rejections.append((FARM_LIMIT_REACHED, encode_json(content | reading.values)))
                continue
            stored.append(reading)
            if not item.clock_warning and (offset := written.clock_offsets.get(key)):
                item.clock_warning = f"; {describe_clock_offset(reading.pond, reading.probe, offset)}"
        result.readings = stored


def _list_rejections(decoded: Sequence[_DecodedMessage]) -> list[MessageLogEntry]:
    return [_build_log_entry(item, *rejection) for item in decoded for rejection in item.result.rejections]


def _list_last_messages(decoded: Sequence[_DecodedMessage]) -> list[LastMessage]:
    # An external broker echoes the server's own commands.
    newest = {item.gateway.id: item for item in decoded if item.gateway and not item.result.is_command}
    return [
        LastMessage(
            gateway_id=gateway_id,
            received_at=item.received_at,
            topic=item.topic,
            payload=item.payload,
            outcome=item.result.describe_outcome() + item.clock_warning,
            has_problem=bool(item.result.rejections or item.clock_warning) or item.result.has_clock_skew,
        )
        for gateway_id, item in newest.items()
    ]


def _build_log_entry(item: _DecodedMessage, reason: str, payload: bytes) -> MessageLogEntry:
    gateway_id = item.gateway.id if item.gateway else None
    return MessageLogEntry(
        gateway_id=gateway_id, received_at=item.received_at, topic=item.topic, payload=payload, outcome=reason
    )


def _build_limit_entry(gateway_id: int | None, reason: str, content: object) -> MessageLogEntry:
    now, payload = int(time.time()), encode_json(content)
    return MessageLogEntry(gateway_id=gateway_id, received_at=now, topic="", payload=payload, outcome=reason)


def _record_metrics(written: WriteResult, pending_count: int, rejected_count: int) -> None:
    metrics.REJECTED.inc(rejected_count)
    counts = {"added": written.added, "merged": written.changed, "repeated": written.repeated}
    for outcome, count in (counts | {"waiting": pending_count}).items():
        metrics.READINGS.labels(outcome).inc(count)

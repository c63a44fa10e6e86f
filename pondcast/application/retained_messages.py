"""Tells a replayed retained message from a live one.

A bridge republishes every retained message when it reconnects, with the same flag as a live publish. The
connector reports what it knows of the sender, and the store remembers the previous payload of each topic.
"""

import hashlib
from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import NamedTuple

from pondcast.domain.readings.reading import ArrivalTime
from pondcast.domain.times import MINUTE
from pondcast.protocols.payloads.result import DecodeResult
from pondcast.store.database import Connection
from pondcast.store.repositories.retained_messages import PayloadDigest, TopicKey, load_payload_digests

REPLAY_REASON = "a broker replayed this retained message, so it is not a new reading"
MAX_REPEAT_GAP_SECONDS = 20 * MINUTE


class Retention(IntEnum):
    NONE = 0  # without the retain flag
    LIVE = 1
    UNKNOWN_SENDER = 2  # a replay if it repeats the previous payload after MAX_REPEAT_GAP_SECONDS
    AFTER_RECONNECT = 3  # a replay if it repeats the previous payload
    BACKLOG = 4  # queued or replayed: also a replay if the topic is new
    REPLAYED = 5


class RetainedMessage(NamedTuple):
    gateway_id: int
    topic: str
    payload: bytes
    received_at: int
    retention: Retention
    result: DecodeResult


def reject_replays(connection: Connection, messages: Sequence[RetainedMessage]) -> Collection[PayloadDigest]:
    """Changes the `result` of each replay. Returns the digests to save with the readings."""
    keys = [(message.gateway_id, _hash_bytes(message.topic.encode())) for message in messages]
    stored = load_payload_digests(connection, set(keys))
    updated: dict[TopicKey, PayloadDigest] = {}
    for key, message in zip(keys, messages, strict=True):
        result, previous = message.result, updated.get(key) or stored.get(key)
        if result.readings or result.pending_reports or result.confirmation:
            updated[key] = PayloadDigest(*key, _hash_bytes(message.payload), message.received_at)
            if _is_replay(message, updated[key], previous):
                result.readings, result.pending_reports, result.confirmation = [], [], None
                result.rejections = [(REPLAY_REASON, message.payload)]
    return updated.values()


def _is_replay(message: RetainedMessage, digest: PayloadDigest, previous: PayloadDigest | None) -> bool:
    retention, result = message.retention, message.result
    if previous and previous.payload_hash == digest.payload_hash:
        is_late = abs(message.received_at - previous.received_at) > MAX_REPEAT_GAP_SECONDS
        return retention >= (Retention.UNKNOWN_SENDER if is_late else Retention.AFTER_RECONNECT)
    if retention < (Retention.REPLAYED if previous else Retention.BACKLOG):
        return False
    # A message with its own timestamps is stored at those, so it cannot pass for a new one.
    return (
        result.confirmation is not None
        or any(isinstance(reading.time, ArrivalTime) for reading in result.readings)
        or any(report.time is None for report in result.pending_reports)
    )


def _hash_bytes(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)

"""The message log: each gateway's last message, and its rejected messages."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import Connection, select

from pondcast.domain.validation import sanitize_text
from pondcast.store.dialects import replace_rows
from pondcast.store.repository import get_column_values, trim_to_newest
from pondcast.store.schema import gateways, last_messages, rejected

MAX_REJECTED_PER_GATEWAY = 2000
MAX_STORED_PAYLOAD_BYTES = 16384


@dataclass(frozen=True, slots=True, kw_only=True)
class MessageLogEntry:
    gateway_id: int | None  # None for an unknown gateway
    received_at: int
    topic: str
    payload: bytes
    outcome: str


@dataclass(frozen=True, slots=True, kw_only=True)
class LastMessage(MessageLogEntry):
    has_problem: bool  # whether a part was rejected or had a wrong clock


def save_rejected_messages(connection: Connection, entries: Iterable[MessageLogEntry]) -> None:
    by_gateway: dict[int | None, list[MessageLogEntry]] = {}
    for entry in entries:
        by_gateway.setdefault(entry.gateway_id, []).append(entry)
    for gateway_id, group in by_gateway.items():
        connection.execute(rejected.insert(), list(map(_build_row, group[-MAX_REJECTED_PER_GATEWAY:])))
        trim_to_newest(connection, rejected, rejected.c.gateway_id == gateway_id, MAX_REJECTED_PER_GATEWAY)


def list_rejected_messages(
    connection: Connection, farm_id: int | None, limit: int
) -> list[tuple[str | None, MessageLogEntry]]:
    """Each with its gateway's name. With `farm_id` of None, those of all gateways, including unknown ones."""
    names = [field.name for field in fields(MessageLogEntry)]
    query = select(gateways.c.name, rejected).select_from(rejected.outerjoin(gateways))
    if farm_id is not None:
        query = query.where(gateways.c.farm_id == farm_id)
    rows = connection.execute(query.order_by(rejected.c.id.desc()).limit(limit)).mappings()
    return [(row["name"], MessageLogEntry(**{name: row[name] for name in names})) for row in rows]


def save_last_messages(connection: Connection, entries: Iterable[LastMessage]) -> None:
    rows = sorted(map(_build_row, entries), key=lambda row: row["gateway_id"])
    replace_rows(connection, last_messages, rows)


def find_last_message(connection: Connection, gateway_id: int) -> LastMessage | None:
    row = connection.execute(select(last_messages).filter_by(gateway_id=gateway_id)).mappings().first()
    return LastMessage(**row) if row else None


def _build_row(entry: MessageLogEntry) -> dict[str, Any]:
    return get_column_values(entry) | {
        "topic": sanitize_text(entry.topic[:500]),
        "payload": entry.payload[:MAX_STORED_PAYLOAD_BYTES],
        "outcome": sanitize_text(entry.outcome[:500]),
    }

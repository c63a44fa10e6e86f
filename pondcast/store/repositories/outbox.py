"""The notification outbox, and the result of each delivery attempt."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection

from pondcast.domain.alerting.channels import Channel, OutboxEntry
from pondcast.domain.validation import sanitize_text
from pondcast.store.repositories.channels import CHANNELS
from pondcast.store.repository import Repository
from pondcast.store.schema import outbox

OUTBOX = Repository(outbox, OutboxEntry)


def save_delivery_attempt(connection: Connection, channel: Channel, error: str | None, now: int) -> None:
    if error:
        CHANNELS.update(connection, channel.id, last_error=sanitize_text(error[:300]), last_error_at=now)
    else:
        CHANNELS.update(connection, channel.id, last_sent_at=now)


def list_pending_entries(connection: Connection) -> list[OutboxEntry]:
    entries = OUTBOX.list_rows(connection, outbox.c.done_at.is_(None), ordered=False)
    return sorted(entries, key=lambda entry: entry.id)


def update_entries(connection: Connection, entries: Collection[OutboxEntry], **changes: Any) -> None:
    connection.execute(outbox.update().where(outbox.c.id.in_([entry.id for entry in entries])), changes)


def delete_completed_entries(connection: Connection, before: int) -> None:
    connection.execute(outbox.delete().where(outbox.c.done_at < before))

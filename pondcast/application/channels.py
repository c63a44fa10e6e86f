"""Notification channels."""

import math
import uuid
from dataclasses import dataclass, replace
from itertools import count
from typing import TypedDict

from pondcast.application.context import FarmContext
from pondcast.domain.alerting.channels import (
    CHAT_PER_MINUTE,
    MAX_CHANNELS,
    WEBHOOK_PER_MINUTE,
    Channel,
    OutboxEntry,
    is_webhook,
    redact_url,
)
from pondcast.domain.alerting.lifecycle import AlertEvent
from pondcast.domain.auth import generate_secret
from pondcast.domain.errors import ConflictError, InvalidInputError, PondcastError
from pondcast.domain.farms import LANGUAGES, Farm
from pondcast.domain.times import format_optional_time
from pondcast.domain.validation import validate_choice, validate_path_name, validate_range
from pondcast.notifications.interface import Notification
from pondcast.notifications.rendering import render_test_message
from pondcast.notifications.senders import get_sender, validate_channel_url
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Connection
from pondcast.store.repositories.alerts import ALERTS, get_open_alerts
from pondcast.store.repositories.channels import CHANNELS, list_farm_channels
from pondcast.store.repositories.farms import PONDS
from pondcast.store.repositories.outbox import OUTBOX, save_delivery_attempt
from pondcast.store.repositories.revisions import mark_ponds_changed
from pondcast.store.repository import get_changed_columns, get_column_values


@dataclass(slots=True, kw_only=True)
class ChannelView:
    name: str
    url: str
    step: int
    language: str | None
    per_minute: int
    failing: bool
    last_sent_at: str | None
    last_error_at: str | None
    last_error: str | None


class ChannelChanges(TypedDict, total=False):
    name: str
    step: int
    language: str | None
    per_minute: int


def list_channels(context: FarmContext) -> list[ChannelView]:
    with context.database.connect() as connection:
        channels = list_farm_channels(connection, context.farm.id)
    return [build_channel_view(channel, context.farm) for channel in channels]


def create_channel(context: FarmContext, url: str, settings: ChannelChanges) -> Channel:
    """By default the channel becomes the last step, and is named after its service."""
    validate_channel_url(url, context.trusted)
    service = "webhook" if is_webhook(url) else url.partition("://")[0].lower()
    rate = WEBHOOK_PER_MINUTE if is_webhook(url) else CHAT_PER_MINUTE
    with context.database.begin() as connection:
        mark_ponds_changed(connection, context.farm.id, [])
        channels = list_farm_channels(connection, context.farm.id)
        if len(channels) >= MAX_CHANNELS:
            raise InvalidInputError(f"a farm has at most {MAX_CHANNELS} channels")
        if duplicate := next((channel for channel in channels if channel.url == url), None):
            raise ConflictError(f"channel {duplicate.name} already has this URL")
        used_names = {channel.name for channel in channels}
        name = next(name for number in count(1) if (name := f"{service}-{number}") not in used_names)
        step = channels[-1].step + 1 if channels else 1
        channel = Channel(context.farm.id, name, url, step, None, rate, context.trusted, generate_secret())
        channel = CHANNELS.insert(
            connection, get_column_values(_validate_channel(replace(channel, **settings)))
        )
        _catch_up_channel(connection, channel, channels, context.now)
    return channel


def update_channel(context: FarmContext, name: str, changes: ChannelChanges) -> ChannelView:
    with context.database.begin() as connection:
        mark_ponds_changed(connection, context.farm.id, [])
        before = CHANNELS.get_by_name(connection, name, farm_id=context.farm.id)
        channel = _validate_channel(replace(before, **changes))
        if channel.name != name and CHANNELS.find(connection, farm_id=channel.farm_id, name=channel.name):
            raise ConflictError(f"channel {channel.name!r} already exists")
        CHANNELS.update(connection, channel.id, **get_changed_columns(before, channel))
    return build_channel_view(channel, context.farm)


def delete_channel(context: FarmContext, name: str) -> None:
    with context.database.begin() as connection:
        mark_ponds_changed(connection, context.farm.id, [])
        CHANNELS.delete(connection, CHANNELS.get_by_name(connection, name, farm_id=context.farm.id).id)


def send_test_notification(context: FarmContext, name: str) -> str | None:
    """Returns the delivery error, which is also stored as the channel's last error."""
    farm, error = context.farm, None
    with context.database.connect() as connection:
        channel = CHANNELS.get_by_name(connection, name, farm_id=farm.id)
    message = render_test_message(farm.name, channel.language or farm.language)
    notification = Notification(id=uuid.uuid4().hex, farm_name=farm.name, message=message)
    try:
        get_sender(channel.url).send_notification(channel, notification)
    except PondcastError as failure:
        error = str(failure)
    with context.database.begin() as connection:
        save_delivery_attempt(connection, channel, error, context.now)
    return error


def build_channel_view(channel: Channel, farm: Farm) -> ChannelView:
    return ChannelView(
        name=channel.name,
        url=redact_url(channel.url),
        step=channel.step,
        language=channel.language,
        per_minute=channel.per_minute,
        failing=channel.failing,
        last_sent_at=format_optional_time(channel.last_sent_at, farm.zone),
        last_error_at=format_optional_time(channel.last_error_at, farm.zone),
        last_error=channel.last_error,
    )


def _catch_up_channel(connection: Connection, channel: Channel, others: list[Channel], now: int) -> None:
    """Notify a new channel of the unacknowledged alerts that have passed its step, or have reached nobody."""
    ponds = {pond.id: pond for pond in PONDS.list_rows(connection, farm_id=channel.farm_id)}
    first_working_step = min((other.step for other in others if not other.failing), default=math.inf)
    for alert in get_open_alerts(connection, channel.farm_id).values():
        is_shelved = alert.pond_id is not None and ponds[alert.pond_id].is_shelved(now)
        is_due = channel.step <= alert.step or alert.step < first_working_step
        # An alert that has had no channel yet has step 0, and escalates by itself.
        if alert.step and is_due and alert.acknowledged_at is None and not is_shelved:
            entry = OutboxEntry(channel.id, alert.id, AlertEvent.RAISED.value, None, now, now)
            OUTBOX.insert_missing(connection, [entry])
            ALERTS.update(connection, alert.id, step=max(alert.step, channel.step))
            publish_change(connection, Topic.OUTBOX, [channel.farm_id])


def _validate_channel(channel: Channel) -> Channel:
    validate_range("step", channel.step, 1, 1000)
    validate_range("per_minute", channel.per_minute, 1, 6000)
    if channel.language is not None:
        validate_choice("language", channel.language, LANGUAGES)
    return replace(channel, name=validate_path_name("channel", channel.name))

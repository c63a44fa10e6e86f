"""Listing and acknowledging alerts."""

from collections.abc import Sequence
from dataclasses import dataclass

from pondcast.application.context import FarmContext
from pondcast.application.schemas.alerts import AlertView, build_alert_view
from pondcast.domain.alerting.lifecycle import Alert, AlertEvent, AlertKind
from pondcast.domain.farms import Farm
from pondcast.domain.times import DAY, format_time
from pondcast.notifications.rendering import RenderedMessage, render_alerts
from pondcast.store.database import Connection, Database
from pondcast.store.repositories import alerts as repository
from pondcast.store.repositories.alerts import ALERTS, get_farm_alert, get_pond_names, save_alert_event
from pondcast.store.repositories.channels import CHANNELS
from pondcast.store.repositories.farms import FARMS, PONDS
from pondcast.store.repositories.outbox import OUTBOX
from pondcast.store.repositories.revisions import mark_ponds_changed

LINK_TTL_SECONDS = DAY


@dataclass(slots=True)
class EventView:
    time: str
    event: str
    who: str | None
    detail: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class LinkedAlerts:
    """The alerts of the notification that an acknowledgement link came with."""

    context: FarmContext  # its actor is the channel
    language: str
    message: RenderedMessage | None
    open_alerts: list[Alert]


def list_alerts(
    context: FarmContext,
    limit: int,
    language: str | None = None,
    *,
    is_open: bool | None = None,
    pond: str | None = None,
    kind: AlertKind | None = None,
    since: int | None = None,
    before: int | None = None,
) -> list[AlertView]:
    """Newest first. `since` selects alerts still open at that time, and `before` those with a lower ID."""
    with context.database.connect() as connection:
        filters: dict[str, object] = {"kind": kind} if kind else {}
        if pond is not None:
            filters["pond_id"] = PONDS.get_by_name(connection, pond, farm_id=context.farm.id).id
        alerts = repository.list_newest_alerts(
            connection, context.farm.id, limit, before=before, is_open=is_open, since=since, **filters
        )
        return _build_views(connection, context.farm, alerts, language)


def get_alert(context: FarmContext, id: int, language: str | None = None) -> AlertView:
    with context.database.connect() as connection:
        alert = get_farm_alert(connection, context.farm.id, id)
        return _build_views(connection, context.farm, [alert], language)[0]


def list_alert_history(context: FarmContext, id: int) -> list[EventView]:
    with context.database.connect() as connection:
        rows = repository.list_alert_events(connection, get_farm_alert(connection, context.farm.id, id))
    return [EventView(format_time(row.time, context.farm.zone), *row[1:]) for row in rows]


def acknowledge_alerts(context: FarmContext, ids: Sequence[int]) -> None:
    """Stop the escalation of each alert. An earlier acknowledgement is kept."""
    changes = {"acknowledged_at": context.now, "acknowledged_by": context.actor, "escalates_at": None}
    with context.database.begin() as connection:
        pond_ids = {get_farm_alert(connection, context.farm.id, id).pond_id for id in ids}
        mark_ponds_changed(connection, context.farm.id, [id for id in pond_ids if id])
        for id in ids:
            if (alert := ALERTS.get_for_update(connection, id)).acknowledged_at is None:
                ALERTS.update(connection, id, told_value=alert.evidence.get("value"), **changes)
                save_alert_event(connection, [id], context.now, AlertEvent.ACKNOWLEDGED, context.actor)


def find_linked_alerts(database: Database, message_id: str, now: int) -> LinkedAlerts | None:
    """None if the link is unknown or has expired."""
    with database.connect() as connection:
        entries = OUTBOX.list_rows(connection, message_id=message_id) if message_id.isalnum() else []
        if not entries or now - entries[0].created_at > LINK_TTL_SECONDS:
            return None
        channel = CHANNELS.get(connection, entries[0].channel_id)
        farm = FARMS.get(connection, channel.farm_id)
        alerts = ALERTS.list_rows(connection, id={entry.alert_id for entry in entries})
        ponds = get_pond_names(connection, alerts)
    language = channel.language or farm.language
    return LinkedAlerts(
        context=FarmContext(database=database, farm=farm, now=now, actor=channel.name, trusted=False),
        language=language,
        message=render_alerts(farm.name, alerts, ponds, farm.zone, language, None, False) if alerts else None,
        open_alerts=[alert for alert in alerts if alert.cleared_at is None],
    )


def _build_views(
    connection: Connection, farm: Farm, alerts: list[Alert], language: str | None
) -> list[AlertView]:
    ponds, language = get_pond_names(connection, alerts), language or farm.language
    return [build_alert_view(alert, ponds.get(alert.pond_id), farm.zone, language) for alert in alerts]

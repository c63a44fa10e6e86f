"""Alerts and their history. A transition commits together with its outbox entries."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from pondcast.domain.alerting.channels import Channel, OutboxEntry, is_webhook
from pondcast.domain.alerting.lifecycle import (
    Alert,
    AlertEvent,
    AlertKind,
    AlertTransition,
    OpenAlerts,
    Severity,
)
from pondcast.domain.errors import NotFoundError
from pondcast.domain.validation import sanitize_text
from pondcast.store.changes import Topic, publish_change
from pondcast.store.repositories.outbox import OUTBOX
from pondcast.store.repository import Repository, get_changed_columns, get_column_values
from pondcast.store.schema import alert_events, alerts, ponds


class AlertEventRow(NamedTuple):
    time: int
    event: str
    who: str | None
    detail: str | None


def _build_alert(kind: str, severity: str, level: str, **columns: Any) -> Alert:
    return Alert(kind=AlertKind(kind), severity=Severity(severity), level=Severity(level), **columns)


ALERTS = Repository(alerts, _build_alert)


def get_open_alerts(connection: Connection, farm_id: int) -> OpenAlerts:
    rows = ALERTS.list_rows(connection, alerts.c.cleared_at.is_(None), farm_id=farm_id, ordered=False)
    return {alert.key: alert for alert in rows}


def get_farm_alert(connection: Connection, farm_id: int, id: int) -> Alert:
    if not 0 < id < 2**63 or (alert := ALERTS.find(connection, farm_id=farm_id, id=id)) is None:
        raise NotFoundError(f"there is no alert {id}")
    return alert


def list_newest_alerts(
    connection: Connection,
    farm_id: int,
    limit: int,
    *,
    before: int | None = None,
    is_open: bool | None = None,
    since: int | None = None,
    **filters: Any,
) -> list[Alert]:
    query = select(alerts).filter_by(farm_id=farm_id, **filters)
    if before is not None:
        query = query.where(alerts.c.id < before)
    if is_open is not None:
        query = query.where(alerts.c.cleared_at.is_(None) if is_open else alerts.c.cleared_at.is_not(None))
    if since is not None:
        query = query.where(alerts.c.cleared_at.is_(None) | (alerts.c.cleared_at >= since))
    # With `+ 0`, SQLite sorts the few open alerts instead of scanning the farm's whole history.
    order = alerts.c.id + 0 if is_open else alerts.c.id
    return [
        _build_alert(**row)
        for row in connection.execute(query.order_by(order.desc()).limit(limit)).mappings()
    ]


def get_pond_names(connection: Connection, listed_alerts: Collection[Alert]) -> dict[int | None, str]:
    query = select(ponds.c.id, ponds.c.name).where(ponds.c.id.in_({alert.pond_id for alert in listed_alerts}))
    return dict(connection.execute(query).all())


def save_transition(
    connection: Connection,
    before: Alert | None,
    transition: AlertTransition,
    channels: Sequence[Channel],
    now: float,
) -> None:
    alert, event = transition.alert, transition.event
    if before is None:
        alert = ALERTS.insert(connection, get_column_values(alert))
    else:
        # Only the changed columns, so that a concurrent acknowledgement is not overwritten.
        changes = get_changed_columns(before, alert)
        if event is AlertEvent.WORSENED:
            changes |= {"acknowledged_at": None, "acknowledged_by": None}
        ALERTS.update(connection, alert.id, **changes)
    if event and not (before and event is AlertEvent.RAISED):
        detail = alert.evidence.get("closed") if event is AlertEvent.CLEARED else alert.level.value
        save_alert_event(connection, [alert.id], int(now), event, detail=detail)
    entries = [
        OutboxEntry(
            channel_id=channel.id, alert_id=alert.id, event=str(event), text=None, created_at=now, due_at=now
        )
        for channel in channels
        if channel.step in transition.notify_steps and (transition.for_people or is_webhook(channel.url))
    ]
    if entries:
        OUTBOX.insert_missing(connection, entries)
        publish_change(connection, Topic.OUTBOX, [alert.farm_id])


def save_alert_event(
    connection: Connection,
    ids: Collection[int],
    now: int,
    event: AlertEvent,
    who: str | None = None,
    detail: str | None = None,
) -> None:
    row = {"time": now, "event": event.value, "who": who, "detail": detail and sanitize_text(detail)}
    if ids:
        connection.execute(alert_events.insert(), [row | {"alert_id": id} for id in ids])


def list_alert_events(connection: Connection, alert: Alert) -> list[AlertEventRow]:
    query = select(*(alert_events.c[name] for name in AlertEventRow._fields)).filter_by(alert_id=alert.id)
    return [AlertEventRow(*row) for row in connection.execute(query.order_by(alert_events.c.id))]

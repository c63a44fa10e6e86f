"""The evening outlook: which ponds are at risk tonight, how low, and from when."""

from datetime import datetime

from pondcast.application.pond_state import load_pond_states
from pondcast.domain.alerting.channels import OUTLOOK_EVENT, OutboxEntry
from pondcast.domain.farms import Farm
from pondcast.domain.risk import assess_night_risk
from pondcast.domain.times import HOUR
from pondcast.notifications.rendering import render_evening_outlook
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Connection, Database
from pondcast.store.repositories.alerts import get_open_alerts
from pondcast.store.repositories.channels import list_farm_channels
from pondcast.store.repositories.farms import FARMS, PONDS, PROBES
from pondcast.store.repositories.outbox import OUTBOX

# An outlook missed during downtime is still sent, but not so late that it wakes anyone.
MAX_DELAY_SECONDS = 3 * HOUR


def enqueue_evening_outlooks(database: Database, now: int) -> None:
    with database.connect() as connection:
        farms = [farm for farm in FARMS.list_rows(connection) if _is_outlook_due(farm, now)]
    for farm in farms:
        with database.begin() as connection:
            FARMS.update(connection, farm.id, outlook_sent_at=now)
            _enqueue_outlook(connection, farm, now)


def _is_outlook_due(farm: Farm, now: int) -> bool:
    if farm.outlook_at is None:
        return False
    hour, minute = map(int, farm.outlook_at.split(":"))
    today = datetime.fromtimestamp(now, farm.zone)
    due_at = today.replace(hour=hour, minute=minute, second=0, fold=0).timestamp()
    return due_at <= now < due_at + MAX_DELAY_SECONDS and not due_at <= farm.outlook_sent_at <= now


def _enqueue_outlook(connection: Connection, farm: Farm, now: int) -> None:
    ponds = PONDS.list_rows(connection, farm_id=farm.id, empty=False)
    probes = PROBES.list_rows(connection, farm_id=farm.id)
    at_risk, safe_count, unknown_names = [], 0, []
    for state in load_pond_states(
        connection, farm, ponds, probes, get_open_alerts(connection, farm.id), now
    ).values():
        if (night := assess_night_risk(state, now)) is None or not (
            night.at_risk or state.is_monitored("do", now)
        ):
            unknown_names.append(state.pond.name)
        elif night.at_risk:
            at_risk.append((state.pond.name, night, state.thresholds.do_critical))
        else:
            safe_count += 1
    for channel in (channels := list_farm_channels(connection, farm.id)):
        if ponds and channel.step == channels[0].step:
            language = channel.language or farm.language
            text = render_evening_outlook(language, farm.zone, at_risk, safe_count, unknown_names)
            OUTBOX.insert_missing(connection, [OutboxEntry(channel.id, None, OUTLOOK_EVENT, text, now, now)])
    publish_change(connection, Topic.OUTBOX, [farm.id])

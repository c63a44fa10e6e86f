"""Decides each actuator's state and commits the commands, in a transaction of its own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pondcast.domain.alerting.pond_state import PondState
from pondcast.domain.control import (
    Actuator,
    ActuatorKind,
    generate_command_id,
    get_desired_state,
    issue_command_if_due,
)
from pondcast.services.alert.snapshot import FarmSnapshot, load_farm_snapshot
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Database
from pondcast.store.repositories.actuators import ACTUATORS
from pondcast.store.repositories.farms import FARMS
from pondcast.store.repository import get_changed_columns


def issue_commands(
    database: Database, snapshot: FarmSnapshot, states: Mapping[int, PondState], now: int
) -> None:
    """Command the actuators of the ponds in `states`, the sirens, and every actuator with a manual override."""
    if not any(_list_changes(snapshot, states, now)):
        return
    with database.begin() as connection:
        # Decided again under the farm's lock: a shelving or an override may have been committed meanwhile.
        FARMS.get_for_update(connection, snapshot.farm.id)
        for before, after in _list_changes(load_farm_snapshot(connection, snapshot.farm.id), states, now):
            ACTUATORS.update(connection, before.id, **get_changed_columns(before, after))
        snapshot.actuators = ACTUATORS.list_rows(connection, farm_id=snapshot.farm.id)
        publish_change(connection, Topic.COMMANDS, [snapshot.farm.id])


def _list_changes(
    snapshot: FarmSnapshot, states: Mapping[int, PondState], now: int
) -> Iterator[tuple[Actuator, Actuator]]:
    alerts = snapshot.alerts.values()
    has_alarm = any(alert.is_alarming and not snapshot.is_suppressed(alert.pond_id, now) for alert in alerts)
    for before in snapshot.actuators:
        state = states.get(before.pond_id or 0)
        if not snapshot.farm.control and before.kind is not ActuatorKind.SIREN:
            after = replace(before, wanted=None, reason=None, unconfirmed_since=None, manual=None)
        elif state or before.pond_id is None or before.is_overridden(now):
            state = state and replace(state, pond=snapshot.ponds[before.pond_id])
            desired = get_desired_state(before, state, has_alarm, now)
            after = issue_command_if_due(before, desired, generate_command_id(), now)
        else:
            continue
        if after != before:
            yield before, after

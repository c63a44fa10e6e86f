"""Aerators, heaters, pumps and sirens."""

from dataclasses import dataclass, replace

from pondcast.application.context import FarmContext
from pondcast.application.ponds import get_or_create_pond
from pondcast.application.schemas.actuators import ActuatorView, list_actuator_views
from pondcast.domain.control import (
    MAX_OVERRIDE_SECONDS,
    Actuator,
    ActuatorKind,
    generate_command_id,
    get_desired_state,
    issue_command_if_due,
)
from pondcast.domain.errors import ConflictError, InvalidInputError
from pondcast.domain.times import DAY, MINUTE, format_optional_time, format_time, minutes_to_seconds
from pondcast.domain.validation import validate_path_name, validate_range
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Connection
from pondcast.store.repositories.actuators import ACTUATORS, list_actuator_runs
from pondcast.store.repositories.logins import GATEWAYS
from pondcast.store.repositories.revisions import mark_ponds_changed
from pondcast.store.repository import get_changed_columns, get_column_values

MAX_RUNS = 10_000


@dataclass(frozen=True, slots=True)
class NewActuator:
    name: str
    kind: ActuatorKind
    gateway: str
    pond: str | None = None
    min_run_minutes: float = 30
    min_rest_minutes: float = 5


@dataclass(slots=True)
class Run:
    start: str
    end: str | None
    reason: str | None


def list_actuators(context: FarmContext) -> list[ActuatorView]:
    with context.database.connect() as connection:
        return list_actuator_views(connection, context.farm, context.now)


def list_runs(context: FarmContext, name: str, start: int, end: int) -> list[Run]:
    with context.database.connect() as connection:
        actuator = ACTUATORS.get_by_name(connection, name, farm_id=context.farm.id)
        runs = list_actuator_runs(connection, actuator, start, end)[-MAX_RUNS:]
    zone = context.farm.zone
    return [
        Run(format_time(start, zone), format_optional_time(end, zone), reason) for start, end, reason in runs
    ]


def create_actuator(context: FarmContext, new: NewActuator) -> ActuatorView:
    farm, name = context.farm, validate_path_name("actuator", new.name)
    if (new.kind is ActuatorKind.SIREN) != (new.pond is None):
        raise InvalidInputError("pond must be omitted for a siren, and given for any other kind")
    validate_range("min_run_minutes", new.min_run_minutes, 0, DAY // MINUTE)
    validate_range("min_rest_minutes", new.min_rest_minutes, 0, DAY // MINUTE)
    limits = minutes_to_seconds(new.min_run_minutes), minutes_to_seconds(new.min_rest_minutes)
    with context.database.begin() as connection:
        gateway = GATEWAYS.get_by_name(connection, new.gateway, farm_id=farm.id)
        pond_id = None if new.pond is None else get_or_create_pond(connection, farm, new.pond).id
        actuator = Actuator(farm.id, pond_id, gateway.id, name, new.kind, *limits)
        _mark_actuator_changed(connection, actuator)
        actuator = ACTUATORS.insert(connection, get_column_values(actuator))
        return list_actuator_views(connection, farm, context.now, id=actuator.id)[0]


def switch_actuator(context: FarmContext, name: str, on: bool | None, minutes: float) -> ActuatorView:
    """Override the rules for `minutes`. `on` of None ends the override."""
    farm, seconds = context.farm, minutes_to_seconds(minutes)
    with context.database.begin() as connection:
        actuator = ACTUATORS.get_by_name(connection, name, farm_id=farm.id)
        if not farm.control and actuator.kind is not ActuatorKind.SIREN:
            raise ConflictError(f"control is off; turn it on with `pondcast farm set {farm.name} --control`")
        validate_range("the override's length in seconds", seconds, 1, MAX_OVERRIDE_SECONDS)
        _mark_actuator_changed(connection, actuator)
        before, until = ACTUATORS.get(connection, actuator.id), 0 if on is None else context.now + seconds
        actuator = replace(
            before, manual=on, manual_at=context.now, manual_until=until, manual_by=context.actor
        )
        if on is not None:  # Commanded here, so that it depends on no alert service.
            desired = get_desired_state(actuator, None, False, context.now)
            actuator = issue_command_if_due(actuator, desired, generate_command_id(), context.now)
            publish_change(connection, Topic.COMMANDS, [farm.id])
        ACTUATORS.update(connection, actuator.id, **get_changed_columns(before, actuator))
        return list_actuator_views(connection, farm, context.now, id=actuator.id)[0]


def delete_actuator(context: FarmContext, name: str) -> None:
    with context.database.begin() as connection:
        actuator = ACTUATORS.get_by_name(connection, name, farm_id=context.farm.id)
        _mark_actuator_changed(connection, actuator)
        ACTUATORS.delete(connection, actuator.id)


def _mark_actuator_changed(connection: Connection, actuator: Actuator) -> None:
    mark_ponds_changed(connection, actuator.farm_id, [actuator.pond_id] if actuator.pond_id else [])

"""Farms."""

from dataclasses import dataclass, replace
from typing import TypedDict

from pondcast.application.context import FarmContext
from pondcast.application.setup_warnings import get_setup_warnings
from pondcast.domain.alerting.channels import redact_url
from pondcast.domain.alerting.thresholds import validate_species
from pondcast.domain.errors import NotFoundError
from pondcast.domain.farms import SHELVING_LOCKOUT_SECONDS, Farm
from pondcast.domain.times import MINUTE, minutes_to_seconds
from pondcast.notifications.ssrf import validate_heartbeat_url
from pondcast.store.bulk import begin_bulk_write, delete_farm_rows, delete_orphans
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Database
from pondcast.store.repositories.farms import FARMS, PONDS
from pondcast.store.repositories.revisions import mark_ponds_changed
from pondcast.store.repository import apply_changes, get_changed_columns, get_column_values


@dataclass(slots=True)
class FarmView:
    name: str
    latitude: float
    longitude: float
    timezone: str
    species: str
    language: str
    altitude: float
    outlook_at: str | None
    heartbeat_url: str | None
    control: bool
    escalate_minutes: float
    silent_minutes: float | None
    shelving_lockout_minutes: float
    warnings: dict[str, str]


class FarmChanges(TypedDict, total=False):
    latitude: float
    longitude: float
    timezone: str
    species: str
    language: str
    altitude: float
    outlook_at: str | None
    heartbeat_url: str | None
    control: bool
    escalate_minutes: float
    silent_minutes: float | None


def get_farm(database: Database, name: str) -> Farm:
    with database.connect() as connection:
        if farm := FARMS.find(connection, name=name):
            return farm
        names = ", ".join(farm.name for farm in FARMS.list_rows(connection)[:20])
    hint = (
        f"the farms are: {names}" if names else "the store is empty; check --data, or run `pondcast farm add`"
    )
    raise NotFoundError(f"there is no farm {name!r}; {hint}")


def list_farms(database: Database, now: int) -> list[FarmView]:
    with database.connect() as connection:
        farms = FARMS.list_rows(connection)
    return [build_farm_view(database, farm, now) for farm in farms]


def create_farm(database: Database, farm: Farm) -> Farm:
    farm = replace(farm, species=validate_species(farm.species))
    farm.validate()
    if farm.heartbeat_url:
        validate_heartbeat_url(farm.heartbeat_url, farm.heartbeat_trusted)
    with database.begin() as connection:
        farm = FARMS.insert(connection, get_column_values(farm))
        mark_ponds_changed(connection, farm.id)
    return farm


def update_farm(context: FarmContext, changes: FarmChanges) -> Farm:
    # Outside the transaction, since it may wait for DNS.
    if (url := changes.get("heartbeat_url")) is not None:
        validate_heartbeat_url(url, context.trusted)
    with context.database.begin() as connection:
        mark_ponds_changed(connection, context.farm.id)
        before = FARMS.get(connection, context.farm.id)
        farm = _build_updated_farm(before, changes, context.trusted)
        farm.validate()
        for pond in PONDS.list_rows(connection, farm_id=farm.id):
            pond.validate(farm)
        FARMS.update(connection, farm.id, **get_changed_columns(before, farm))
    return farm


def delete_farm(context: FarmContext) -> None:
    with begin_bulk_write(context.database) as connection:
        delete_farm_rows(connection, context.farm.id)
        for topic in Topic:
            publish_change(connection, topic, [context.farm.id])
    delete_orphans(context.database)


def build_farm_view(database: Database, farm: Farm, now: int) -> FarmView:
    with database.connect() as connection:
        warnings = get_setup_warnings(connection, farm, now)
    fields = {name: getattr(farm, name) for name in FarmView.__slots__ if hasattr(farm, name)}
    fields["heartbeat_url"] = farm.heartbeat_url and redact_url(farm.heartbeat_url)
    return FarmView(
        **fields,
        escalate_minutes=farm.escalate_after / MINUTE,
        silent_minutes=farm.silent_after and farm.silent_after / MINUTE,
        shelving_lockout_minutes=SHELVING_LOCKOUT_SECONDS / MINUTE,
        warnings=warnings,
    )


def _build_updated_farm(farm: Farm, changes: FarmChanges, trusted: bool) -> Farm:
    farm = apply_changes(farm, changes)
    if "escalate_minutes" in changes:
        farm = replace(farm, escalate_after=minutes_to_seconds(changes["escalate_minutes"]))
    if "silent_minutes" in changes:
        minutes = changes["silent_minutes"]
        farm = replace(farm, silent_after=None if minutes is None else minutes_to_seconds(minutes))
    if "heartbeat_url" in changes:
        farm = replace(farm, heartbeat_trusted=trusted, heartbeat_error=None)
    return replace(farm, species=validate_species(farm.species))

"""Ponds and their probes."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypedDict

from pondcast.application.context import FarmContext
from pondcast.application.schemas.ponds import PondView, list_pond_views
from pondcast.domain.alerting.thresholds import validate_species
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.farms import MAX_PONDS, MAX_SHELVING_SECONDS, Farm, Pond
from pondcast.domain.times import MINUTE, minutes_to_seconds
from pondcast.domain.validation import validate_name, validate_range
from pondcast.store.bulk import begin_bulk_write, delete_orphans, delete_pond_rows
from pondcast.store.database import Connection
from pondcast.store.repositories.farms import PONDS, PROBES
from pondcast.store.repositories.revisions import mark_ponds_changed
from pondcast.store.repository import apply_changes, get_changed_columns


class PondChanges(TypedDict, total=False):
    """A species or a threshold of null reverts to the farm's preset."""

    species: str | None
    thresholds: dict[str, float | None]
    salinity: float
    probe_compensates: bool
    empty: bool


def list_ponds(context: FarmContext, language: str | None = None) -> list[PondView]:
    with context.database.connect() as connection:
        return list_pond_views(connection, context.farm, context.now, language=language)


def get_pond(context: FarmContext, name: str, language: str | None = None) -> PondView:
    with context.database.connect() as connection:
        pond = PONDS.get_by_name(connection, name, farm_id=context.farm.id)
        return list_pond_views(connection, context.farm, context.now, pond, language)[0]


def get_or_create_pond(connection: Connection, farm: Farm, name: str) -> Pond:
    """For samples and actuators, which can precede a pond's first reading."""
    name = validate_name("pond", name)
    if PONDS.find(connection, farm_id=farm.id, name=name) is None:
        if len(PONDS.list_rows(connection, farm_id=farm.id)) >= MAX_PONDS:
            raise InvalidInputError(f"a farm has at most {MAX_PONDS} ponds")
        PONDS.insert_missing(connection, [Pond(farm.id, name)])
    return PONDS.get_by_name(connection, name, farm_id=farm.id)


def create_missing_ponds(connection: Connection, farm_id: int, names: set[str]) -> None:
    """Up to the farm's limit. The alert service then reports those that get no readings."""
    existing = {pond.name for pond in PONDS.list_rows(connection, farm_id=farm_id)}
    if missing := sorted(names - existing)[: max(0, MAX_PONDS - len(existing))]:
        mark_ponds_changed(connection, farm_id, [])
        PONDS.insert_missing(connection, [Pond(farm_id, name) for name in missing])


def update_pond(context: FarmContext, name: str, changes: PondChanges) -> PondView:
    def update(before: Pond) -> Pond:
        pond = apply_changes(before, changes)
        overrides = {**pond.overrides, **changes.get("thresholds", {})}
        return replace(
            pond,
            species=validate_species(pond.species) if pond.species else None,
            overrides={name: level for name, level in overrides.items() if level is not None},
            stocked_at=context.now if before.empty and not pond.empty else pond.stocked_at,
        )

    return _save_pond(context, name, update)


def shelve_pond(context: FarmContext, name: str, minutes: float) -> PondView:
    """Suppress the pond's alerts for `minutes`; 0 ends the shelving."""
    validate_range("minutes", minutes, 0, MAX_SHELVING_SECONDS // MINUTE)
    until = context.now + minutes_to_seconds(minutes)
    return _save_pond(context, name, lambda pond: replace(pond, shelved_at=context.now, shelved_until=until))


def retire_probe(context: FarmContext, pond_name: str, probe_name: str) -> PondView:
    """Stop monitoring a probe until its next reading."""
    with context.database.begin() as connection:
        pond = PONDS.get_by_name(connection, pond_name, farm_id=context.farm.id)
        mark_ponds_changed(connection, pond.farm_id, [pond.id])
        probe = PROBES.get_by_name(connection, probe_name, pond_id=pond.id)
        PROBES.update(connection, probe.id, retired_at=probe.last_time)
    return get_pond(context, pond_name)


def delete_pond(context: FarmContext, name: str) -> None:
    with begin_bulk_write(context.database) as connection:
        pond = PONDS.get_by_name(connection, name, farm_id=context.farm.id)
        mark_ponds_changed(connection, pond.farm_id, [])
        delete_pond_rows(connection, pond.id)
    delete_orphans(context.database)


def _save_pond(context: FarmContext, name: str, update: Callable[[Pond], Pond]) -> PondView:
    with context.database.begin() as connection:
        pond_id = PONDS.get_by_name(connection, name, farm_id=context.farm.id).id
        mark_ponds_changed(connection, context.farm.id, [pond_id])
        before = PONDS.get(connection, pond_id)
        (pond := update(before)).validate(context.farm)
        PONDS.update(connection, pond_id, **get_changed_columns(before, pond))
    return get_pond(context, name)

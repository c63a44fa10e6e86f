"""Devices, and the mappings of their fields to a pond's quantities."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Required, TypedDict

from pondcast.application.context import FarmContext
from pondcast.application.gateways import begin_gateway_change
from pondcast.application.ingestion import ingest_pending_reports
from pondcast.application.ponds import create_missing_ponds
from pondcast.domain.auth import Gateway
from pondcast.domain.devices import Device, join_probe_name, merge_field_mappings
from pondcast.domain.errors import ConflictError
from pondcast.domain.readings.reading import MAIN_PROBE
from pondcast.protocols.payloads.fields import FieldIndex, find_identities
from pondcast.protocols.payloads.lenient_json import encode_json
from pondcast.store.database import Connection
from pondcast.store.repositories.devices import DEVICES
from pondcast.store.repositories.logins import get_gateway_names
from pondcast.store.repositories.pending_reports import resume_deferred_reports, summarize_pending_reports
from pondcast.store.repository import apply_changes, get_column_values

# What happens to a stored mapping. `create`: it is a conflict. `update`: the given keys are replaced.
# `merge`: the given fields, units and offsets are added to it.
type MappingMode = Literal["create", "update", "merge"]


@dataclass(slots=True, kw_only=True)
class DeviceView:
    gateway: str
    name: str
    mapped: bool
    pond: str | None
    probe: str
    fields: dict[str, str]
    units: dict[str, str]
    offsets: dict[str, float]
    unknown_fields: dict[str, Any]  # numeric fields that are not read, each with a sample value
    identities: dict[str, str]  # the sensor that each mapped path in a list follows
    waiting: int
    last_waiting: str | None  # the newest pending report's fields, as JSON


class DeviceMapping(TypedDict, total=False):
    """A pond of null makes the device a weather station."""

    pond: Required[str | None]
    probe: str
    fields: dict[str, str]
    units: dict[str, str]
    offsets: dict[str, float]


def list_devices(context: FarmContext) -> list[DeviceView]:
    views = []
    with context.database.connect() as connection:
        gateway_names = get_gateway_names(connection, context.farm.id)
        for device in DEVICES.list_rows(connection, gateway_id=set(gateway_names)):
            count, report = summarize_pending_reports(connection, device)
            views.append(
                DeviceView(
                    **{name: getattr(device, name) for name in DeviceView.__slots__ if hasattr(device, name)},
                    gateway=gateway_names[device.gateway_id],
                    waiting=count,
                    last_waiting=encode_json(report.fields).decode() if report else None,
                )
            )
    return views


def map_device(
    context: FarmContext, gateway_name: str, name: str, mapping: DeviceMapping, mode: MappingMode = "update"
) -> int:
    """Returns the number of readings that the device's pending reports gave."""
    with begin_gateway_change(context, gateway_name) as (connection, gateway):
        requested = Device(gateway.id, name, mapped=True, **mapping).validate()
        if requested.pond:
            create_missing_ponds(connection, gateway.farm_id, {requested.pond})
        DEVICES.insert_missing(connection, [Device(gateway.id, requested.name)])
        stored = DEVICES.get_by_name(connection, requested.name, gateway_id=gateway.id)
        if stored.mapped and mode == "create":
            raise ConflictError(
                f"gateway {gateway.name} already has a device {stored.name!r}; edit its mapping"
            )
        changes = {key: getattr(requested, key) for key in mapping}
        if mode == "merge":
            changes["fields"] = merge_field_mappings(stored.fields, requested.fields)
            changes["units"] = {**stored.units, **requested.units}
            changes["offsets"] = {**stored.offsets, **requested.offsets}
        # Fields that are still unknown are listed again with the next report.
        device = apply_changes(stored, changes | {"mapped": True, "identities": {}, "unknown_fields": {}})
        probe = requested.probe or _select_default_probe(connection, gateway, stored, device.pond)
        # The paths were chosen from the newest report, so its sensors are the intended ones.
        _, newest = summarize_pending_reports(connection, stored)
        identities = (
            find_identities(FieldIndex(newest.fields), device) if newest and not stored.mapped else {}
        )
        device = replace(device, probe=probe, identities=identities)
        DEVICES.update(connection, stored.id, **get_column_values(device))
        resume_deferred_reports(connection, stored.id)
    return ingest_pending_reports(context.database)


def _select_default_probe(connection: Connection, gateway: Gateway, stored: Device, pond: str | None) -> str:
    """A probe that no other device writes. A device that stays in its pond keeps its probe and history."""
    if stored.mapped and stored.pond == pond:
        return stored.probe
    if pond is None:
        return MAIN_PROBE
    gateway_ids = set(get_gateway_names(connection, gateway.farm_id))
    taken = {other.probe for other in DEVICES.list_rows(connection, gateway_id=gateway_ids, pond=pond)}
    names = [join_probe_name(stored.name), join_probe_name(gateway.name, stored.name)]
    # The main probe is where the gateway's own native payloads go.
    if stored.name == gateway.name:
        names.insert(0, MAIN_PROBE)
    return next((name for name in names if name not in taken), join_probe_name(stored.name, str(stored.id)))


def delete_device(context: FarmContext, gateway_name: str, name: str) -> None:
    with begin_gateway_change(context, gateway_name) as (connection, gateway):
        DEVICES.delete(connection, DEVICES.get_by_name(connection, name, gateway_id=gateway.id).id)

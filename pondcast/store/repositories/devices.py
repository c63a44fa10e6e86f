"""Devices and their mappings."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import batched, islice
from typing import Any

from sqlalchemy import Connection, func, select

from pondcast.domain.devices import MAX_DEVICES, MAX_UNKNOWN_FIELDS, Device
from pondcast.store import schema
from pondcast.store.repository import Repository, get_changed_columns

DEVICES = Repository(schema.devices, Device)


def save_device_observations(
    connection: Connection,
    gateway_id: int,
    unknown_fields: Mapping[str, Mapping[str, Any]],
    identities: Mapping[str, Mapping[str, str]],
) -> None:
    """Both mappings are by device name. Writes only for a path that is not stored yet."""
    names = list(islice({**identities, **unknown_fields}, MAX_DEVICES))
    stored = _list_devices(connection, gateway_id, names)
    if new_names := sorted(set(names) - {device.name for device in stored}):
        device_count = connection.scalar(
            select(func.count()).where(schema.devices.c.gateway_id == gateway_id)
        )
        new_names = new_names[: max(0, MAX_DEVICES - (device_count or 0))]
        DEVICES.insert_missing(connection, [Device(gateway_id, name) for name in new_names])
        stored += _list_devices(connection, gateway_id, new_names)
    for device in stored:
        # Stored paths come first and keep their values.
        fields = {**device.unknown_fields, **unknown_fields.get(device.name, {}), **device.unknown_fields}
        bound = {
            path: value for path, value in identities.get(device.name, {}).items() if path in device.fields
        }
        updated = replace(
            device,
            unknown_fields=dict(islice(fields.items(), MAX_UNKNOWN_FIELDS)),
            identities=bound | device.identities,
        )
        DEVICES.update(connection, device.id, **get_changed_columns(device, updated))


def _list_devices(connection: Connection, gateway_id: int, names: Iterable[str]) -> list[Device]:
    chunks = batched(names, 1000, strict=False)
    return [
        row for chunk in chunks for row in DEVICES.list_rows(connection, gateway_id=gateway_id, name={*chunk})
    ]

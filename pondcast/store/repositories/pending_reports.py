"""Reports that no mapping has read yet, each stored as the JSON array [device, time, fields, is_native]."""

import json
from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from pondcast.domain.devices import MAX_DEVICES, Device, DeviceReport
from pondcast.store.repositories.devices import DEVICES
from pondcast.store.repository import trim_to_newest
from pondcast.store.schema import devices, waiting

# Two months of a device that reports every minute.
MAX_REPORTS_PER_DEVICE = 100_000


def save_pending_reports(
    connection: Connection, gateway_id: int, reports: Sequence[tuple[int, DeviceReport]]
) -> list[DeviceReport]:
    """`reports` pairs each with its arrival time. Returns those of devices over the gateway's limit."""
    query = select(devices.c.name, devices.c.id).filter_by(gateway_id=gateway_id)
    ids: dict[str, int] = dict(connection.execute(query).all())
    new_names = list(dict.fromkeys(report.device for _, report in reports if report.device not in ids))
    if new_names := new_names[: max(0, MAX_DEVICES - len(ids))]:
        DEVICES.insert_missing(connection, [Device(gateway_id, name) for name in new_names])
        ids = dict(connection.execute(query).all())
    rows = [
        {
            "device_id": ids[report.device],
            "received_at": received_at,
            "report": _encode_report(report),
            "deferred": report.is_deferred,
        }
        for received_at, report in reports
        if report.device in ids
    ]
    if rows:
        connection.execute(waiting.insert(), rows)
    return [report for _, report in reports if report.device not in ids]


def trim_pending_reports(connection: Connection) -> None:
    query = select(waiting.c.device_id).group_by(waiting.c.device_id)
    for device_id in connection.scalars(query.having(func.count() > MAX_REPORTS_PER_DEVICE)).all():
        trim_to_newest(connection, waiting, waiting.c.device_id == device_id, MAX_REPORTS_PER_DEVICE)


def list_mapped_devices_with_reports(connection: Connection) -> list[Device]:
    has_reports = select(waiting.c.id).filter_by(device_id=devices.c.id, deferred=False).exists()
    return DEVICES.list_rows(connection, has_reports, mapped=True)


def pop_pending_reports(connection: Connection, device: Device, limit: int) -> list[tuple[int, DeviceReport]]:
    """The newest reports, so that a backlog does not delay a current low. Each has its arrival time."""
    query = select(waiting.c.id).filter_by(device_id=device.id, deferred=False)
    delete = waiting.delete().where(waiting.c.id.in_(query.order_by(waiting.c.id.desc()).limit(limit)))
    rows = connection.execute(delete.returning(waiting.c.id, waiting.c.received_at, waiting.c.report))
    return [
        (received_at, DeviceReport(*json.loads(report)))
        for _, received_at, report in sorted(map(tuple, rows))
    ]


def resume_deferred_reports(connection: Connection, device_id: int) -> None:
    connection.execute(waiting.update().filter_by(device_id=device_id, deferred=True).values(deferred=False))


def summarize_pending_reports(connection: Connection, device: Device) -> tuple[int, DeviceReport | None]:
    """The number of pending reports, and the newest."""
    query = select(waiting.c.report).filter_by(device_id=device.id).order_by(waiting.c.id.desc())
    count = connection.scalar(select(func.count()).where(waiting.c.device_id == device.id)) or 0
    newest = connection.scalar(query.limit(1))
    return count, DeviceReport(*json.loads(newest)) if newest else None


def _encode_report(report: DeviceReport) -> bytes:
    return json.dumps(report[:4], separators=(",", ":")).encode()

"""Actuators and their runs."""

from sqlalchemy import Connection, func, select

from pondcast.domain.control import Actuator, ActuatorKind
from pondcast.store.repository import Repository
from pondcast.store.schema import actuators, switches

ACTUATORS = Repository(actuators, lambda kind, **columns: Actuator(kind=ActuatorKind(kind), **columns))


def list_actuator_runs(
    connection: Connection, actuator: Actuator, start: int, end: int
) -> list[tuple[int, int | None, str | None]]:
    """The start, end and reason of each run that overlaps the period. A run in progress has no end."""
    columns = switches.c
    previous = select(func.max(columns.time)).filter_by(actuator_id=actuator.id).where(columns.time <= start)
    query = select(columns.time, columns.running, columns.reason).filter_by(actuator_id=actuator.id)
    query = query.where(columns.time >= (connection.scalar(previous) or 0), columns.time < end)
    rows = connection.execute(query.order_by(columns.time, columns.id)).all()
    ends = [*(time for time, _, _ in rows[1:]), None]
    return [(time, end, reason) for (time, running, reason), end in zip(rows, ends, strict=False) if running]

"""Deletes rows that were stored at wrong times, and returns them as readings at the right times."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, select

from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.clock_offset import Observation
from pondcast.domain.readings.clock_skew import StoredRows
from pondcast.domain.readings.reading import Reading, collect_candidates
from pondcast.domain.times import DAY
from pondcast.store.dialects import fetch_tuples
from pondcast.store.repositories.probes import NO_FIRST_TIME, ProbeSummary
from pondcast.store.schema import displaced, readings

# By time: the claimed time, and the row's values followed by each value that lost a conflict.
type _PoppedRows = dict[int, tuple[int | None, list[dict[str, float]]]]


def load_rows(connection: Connection, quantities: Collection[str], *where: Any) -> dict[int, StoredRows]:
    """By probe ID."""
    names = [name for name in QUANTITIES if name in quantities]
    query = select(*(readings.c[name] for name in ("probe_id", "time", "claimed_time", *names)))
    rows: dict[int, StoredRows] = {}
    for probe_id, time, claim, *row in fetch_tuples(connection, query.where(*where)):
        values = {name: value for name, value in zip(names, row, strict=True) if value is not None}
        rows.setdefault(probe_id, {})[time] = claim, values
    return rows


def load_probe_rows(connection: Connection, probe: ProbeSummary, *where: Any) -> StoredRows:
    return load_rows(connection, probe.newest, readings.c.probe_id == probe.id, *where).get(probe.id, {})


def pop_to_claimed_times(
    connection: Connection, probe: ProbeSummary, condition: ColumnElement[bool]
) -> list[Reading]:
    """`condition` must match only rows with a claimed time."""
    rows = _pop_rows(connection, probe, condition).values()
    return [_build_reading(claim or 0, values) for claim, reports in rows for values in reports]


def pop_to_arrival_times(
    connection: Connection, probe: ProbeSummary, observations: Sequence[Observation]
) -> list[Reading]:
    """A row that existed before the observations keeps its time, and regains the values that they displaced."""
    shifts = {time: item.received_at - item.time for item in observations for time in item.inserted_times}
    times = shifts.keys() | {item.time for item in observations}
    result = [_build_reading(item.received_at, item.values, item.claimed_time) for item in observations]
    for time, (claim, reports) in _pop_rows(connection, probe, readings.c.time.in_(times)).items():
        observed = collect_candidates(item.values for item in observations if item.time == time)
        for name, values in collect_candidates(reports).items():
            others = values - observed.get(name, set())
            if time in shifts:
                result += [_build_reading(time + shifts[time], {name: v}, claim or time) for v in others]
            else:
                result += [_build_reading(time, {name: value}, claim) for value in others or values]
    return result


def pop_consecutive_rows(
    connection: Connection, probe: ProbeSummary, after: int, until: int, extra_count: int
) -> tuple[list[Reading], int] | None:
    """Move the newest rows of consecutive seconds back, to follow the last row before `after`.

    Also returns the next free time. Returns None unless `extra_count` more rows then fit before `after`.
    """
    times = select(readings.c.time).filter_by(probe_id=probe.id).order_by(readings.c.time.desc())
    start = (connection.scalar(times.where(readings.c.time < after).limit(1)) or after - DAY) + 1
    if start + (until - after) + extra_count >= after:
        return None
    recent = connection.scalars(times.where(readings.c.time.between(after, until))).all()
    if recent and recent[0] - recent[-1] >= len(recent):
        return None
    rows = _pop_rows(connection, probe, readings.c.time.between(after, until))
    moved = [
        _build_reading(start + index, values, claim)
        for index, (_, (claim, reports)) in enumerate(sorted(rows.items()))
        for values in reports
    ]
    return moved, start + len(rows)


def _build_reading(time: int, values: dict[str, float], claimed_time: int | None = None) -> Reading:
    """The writer identifies the probe by its summary, and reads neither name."""
    return Reading(None, "", time, values, claimed_time)


def _pop_rows(connection: Connection, probe: ProbeSummary, condition: ColumnElement[bool]) -> _PoppedRows:
    stored = load_probe_rows(connection, probe, condition)
    if not (rows := {time: (claim, [values]) for time, (claim, values) in stored.items()}):
        return rows
    is_probe = readings.c.probe_id == probe.id
    is_popped = and_(is_probe, condition, readings.c.time.between(min(rows), max(rows)))
    losers = displaced.delete().where(
        displaced.c.probe_id == probe.id, displaced.c.time.in_(select(readings.c.time).where(is_popped))
    )
    for time, name, value in connection.execute(
        losers.returning(displaced.c.time, displaced.c.quantity, displaced.c.value)
    ):
        rows[time][1].append({name: value})
    connection.execute(readings.delete().where(is_popped))

    times = select(readings.c.time).where(is_probe).limit(1)
    probe.row_count -= len(rows)
    probe.first_time = connection.scalar(times.order_by(readings.c.time)) or NO_FIRST_TIME
    for name in [name for name, time in probe.newest.items() if time in rows]:
        newest = times.where(readings.c[name].is_not(None)).order_by(readings.c.time.desc())
        probe.newest[name] = connection.scalar(newest) or 0
    probe.last_time = max(probe.newest.values())
    return rows

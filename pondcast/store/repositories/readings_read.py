"""Loading readings as columns."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select

from pondcast.domain.farms import Probe
from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.series import Series, Times
from pondcast.domain.times import DAY, HOUR, MAX_CLOCK_SKEW_SECONDS, MINUTE
from pondcast.store.dialects import build_pair_filter, fetch_numeric_columns, fetch_tuples
from pondcast.store.schema import readings

_MAX_SAMPLES = 900


def load_raw_series(
    connection: Connection,
    probes: Collection[Probe],
    after: int,
    until: int,
    quantities: Collection[str] | None = None,
) -> dict[int, Series]:
    """Each probe's raw values with after < time <= until, by probe ID."""
    overlapping = [probe for probe in probes if probe.last_time > after and probe.first_time <= until]
    by_probe = _select_series(connection, overlapping, _is_within(after, until), quantities=quantities or ())
    return {probe.id: by_probe.get(probe.id, Series()) for probe in probes}


def load_sampled_series(
    connection: Connection, probes: Collection[Probe], after: int, until: int, sampled: Collection[str]
) -> dict[int, Series]:
    """The newest rows with a quantity in `sampled`, and the rows of the pond's other probes in the hour before."""
    by_probe = {probe.id: Series() for probe in probes}
    sample_times: dict[int | None, set[int]] = {}
    has_sample = or_(*(readings.c[name].is_not(None) for name in sampled))
    within = _is_within(after, until)
    newest = select(readings.c.time).where(readings.c.probe_id == bindparam("probe"), has_sample, within)
    newest = newest.order_by(readings.c.time.desc())
    oldest_sample, starts_by_day = newest.offset(_MAX_SAMPLES - 1).limit(1), dict[int, dict[int, int]]()
    for probe in probes:
        if not probe.newest.keys() & sampled:
            continue
        # A probe that reports the quantity continuously needs no rows from other probes.
        if start := connection.scalar(oldest_sample, {"probe": probe.id}):
            starts_by_day.setdefault(start // DAY, {})[probe.id] = start
        else:
            pond_times = sample_times.setdefault(probe.pond_id, set())
            pond_times.update(connection.scalars(newest, {"probe": probe.id}))
    for day, starts in starts_by_day.items():
        group = [probe for probe in probes if probe.id in starts]
        for id, series in _select_series(connection, group, readings.c.time >= day * DAY, within).items():
            by_probe[id] = series.slice_time(starts[id] - 1, until)
    for probe in probes:
        times = sorted(sample_times.get(probe.pond_id, ()))[-_MAX_SAMPLES:]
        if times and not len(by_probe[probe.id]):
            precedes_sample = or_(*(readings.c.time.between(time - HOUR, time) for time in times))
            by_probe |= _select_series(connection, [probe], precedes_sample)
    return by_probe


def load_recent_series(
    connection: Connection, probes: Collection[Probe], after: int, now: int
) -> dict[int, Series]:
    """The rows later than `after`, preceded by the last row of each quantity that has none there."""
    recent = load_raw_series(connection, probes, after, until := now + MAX_CLOCK_SKEW_SECONDS + MINUTE)
    last_known: dict[int, Series] = {}
    if stale := {(probe.id, time) for probe in probes for time in probe.newest.values() if time <= after}:
        last_rows = build_pair_filter(connection, readings.c.probe_id, readings.c.time, stale)
        last_known = _select_series(connection, list(probes), last_rows)
    for probe in probes:
        if probe.last_time > until:
            # The server clock stepped back. Rows that now lie in the future must not hide new readings.
            recent[probe.id] = recent[probe.id].slice_time(after, now + 1)
        if len(old := last_known.get(probe.id, Series())):
            recent[probe.id] = concatenate_series(old, recent[probe.id])
    return recent


def concatenate_series(old: Series, new: Series) -> Series:
    """Join two consecutive time ranges of one probe."""
    if not len(old) or not len(new):
        return old if len(old) else new
    columns = {name: np.concatenate([column, new.values[name]]) for name, column in old.values.items()}
    return Series(np.concatenate([old.times, new.times]), columns)


def list_reading_times(
    connection: Connection, probes: Iterable[Probe], start: int, end: int, limit: int
) -> Times:
    """The times of the first `limit` rows with start <= time < end, over several probes."""
    query = select(readings.c.time).where(readings.c.time >= start, readings.c.time < end)
    queries = (query.filter_by(probe_id=probe.id).order_by(readings.c.time).limit(limit) for probe in probes)
    times = [time for probe_query in queries for (time,) in fetch_tuples(connection, probe_query)]
    return np.sort(np.array(times, np.int64))[:limit]


def list_skewed_times(connection: Connection, probe: Probe, after: int, until: int) -> set[int]:
    query = select(readings.c.time).where(readings.c.probe_id == probe.id, _is_within(after, until))
    return set(connection.scalars(query.where(readings.c.claimed_time.is_not(None))))


def count_readings(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(readings)) or 0


def _is_within(after: int, until: int) -> ColumnElement[bool]:
    return (readings.c.time > after) & (readings.c.time <= until)


def _select_series(
    connection: Connection, probes: Sequence[Probe], *conditions: Any, quantities: Collection[str] = ()
) -> dict[int, Series]:
    if not probes:
        return {}
    reported = set().union(*(probe.newest for probe in probes))
    names = [name for name in QUANTITIES if name in reported and (not quantities or name in quantities)]
    columns = [readings.c[name] for name in ("time", *names)]
    of_probes = readings.c.probe_id.in_([probe.id for probe in probes])
    tables = fetch_numeric_columns(connection, readings.c.probe_id, columns, of_probes, *conditions)
    by_probe = {}
    for probe in probes:
        times, *values = tables.get(probe.id, np.empty((len(columns), 0)))
        by_name = {name: column for name, column in zip(names, values, strict=True) if name in probe.newest}
        by_probe[probe.id] = Series(times.astype(np.int64), by_name)
    return by_probe

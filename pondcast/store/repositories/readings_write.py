"""Writes readings, so that any order, split or repetition of them gives the same rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched, compress, repeat
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import Connection, Table, select

from pondcast.domain.farms import MAX_PONDS, MAX_PROBES, MAX_PROBES_PER_POND
from pondcast.domain.quantities import OXYGEN_QUANTITIES, QUANTITIES
from pondcast.domain.readings.clock_skew import StoredRows
from pondcast.domain.readings.reading import LAB_PROBE, Reading, collect_candidates, resolve_conflicts
from pondcast.domain.readings.series import Series
from pondcast.domain.times import MAX_CLOCK_SKEW_SECONDS
from pondcast.store.dialects import append_rows, build_pair_filter, build_upsert, replace_rows
from pondcast.store.repositories import probes
from pondcast.store.repositories.probes import MAX_PARAMETERS, ProbeKey, ProbeSummary
from pondcast.store.repositories.readings_retime import load_rows
from pondcast.store.repositories.readings_senders import Sender, reassign_shared_probes
from pondcast.store.repositories.readings_timing import (
    Message,
    TimestampAssigner,
    collect_on_time_readings,
    pop_future_rows,
)
from pondcast.store.schema import displaced, readings, replaced

type Cells = set[tuple[str, float]]  # pairs of a quantity and a value
FARM_LIMIT_REACHED = (
    f"a farm has at most {MAX_PONDS} ponds and {MAX_PROBES} probes, "
    f"and a pond at most {MAX_PROBES_PER_POND} probes"
)


class ReadingBatch(msgspec.Struct):
    farm_id: int
    gateway_id: int | None  # None for a file
    readings: Sequence[Reading]
    received_at: int | None = None  # set if the readings are one message, whose clock is to be checked


@dataclass(slots=True)
class WriteResult:
    added: int = 0
    changed: int = 0
    repeated: int = 0
    differing: int = 0  # stored readings that were sent again with another value
    refused: set[ProbeKey] = field(default_factory=set)  # the probes over a limit
    clock_offsets: dict[ProbeKey, int] = field(default_factory=dict)  # of the probes with a wrong clock


@dataclass(slots=True)
class _ProbeBatch:
    probe: ProbeSummary
    gateway_id: int | None
    readings: list[Reading]
    has_changed_summary: bool = False  # if set, the summary is saved even if no row changes


def upsert_readings(
    connection: Connection, batches: Iterable[ReadingBatch], *, replace: bool = False
) -> WriteResult:
    """Merge readings into the store. With `replace`, they overwrite stored values, which go to `replaced`."""
    by_sender: dict[Sender, list[Message]] = {}
    for farm_id, gateway_id, message, received_at in map(msgspec.structs.astuple, batches):
        if len(message) == 1:  # the usual case
            sender = (farm_id, message[0].pond, message[0].probe), gateway_id
            by_sender.setdefault(sender, []).append((received_at or 0, [message[0]]))
            continue
        groups: dict[ProbeKey, list[Reading]] = {}
        for reading in message:
            groups.setdefault((farm_id, reading.pond, reading.probe), []).append(reading)
        for key, group in groups.items():
            by_sender.setdefault((key, gateway_id), []).append((received_at or 0, group))
    summaries = probes.lock_summaries(connection, dict.fromkeys(key for key, _ in by_sender))
    result = WriteResult()
    reassigned = reassign_shared_probes(connection, by_sender, summaries)
    messages: dict[ProbeKey, list[Message]] = {}
    gateway_ids: dict[ProbeKey, int | None] = {}
    for sender, received in by_sender.items():
        messages.setdefault(key := reassigned.get(sender, sender[0]), []).extend(received)
        if key not in gateway_ids or _has_oxygen(received[-1][1][-1].values):
            gateway_ids[key] = sender[1]
    probe_batches, server_clock_offsets = [], {}
    for key, received in messages.items():
        if (probe := summaries.get(key)) is None:
            result.refused.add(key)
        elif not received[0][0]:
            probe_batches.append(_ProbeBatch(probe, gateway_ids[key], [*group for _, group in received]))
        elif on_time := collect_on_time_readings(probe, received):
            probe_batches.append(_ProbeBatch(probe, gateway_ids[key], on_time))
        else:
            had_clock_state = bool(probe.clock or probe.ahead_since)
            write = partial(_write_moved_readings, connection, result, probe)
            assigner = TimestampAssigner(connection, probe, write)
            timed = assigner.assign_timestamps(received, is_sample=key[2] == LAB_PROBE)
            probe_batches.append(
                _ProbeBatch(probe, gateway_ids[key], timed, had_clock_state or bool(probe.clock))
            )
            result.repeated += assigner.resend_count
            if probe.clock and probe.clock.offset:
                result.clock_offsets[key] = probe.clock.offset
            if assigner.server_clock_offset:
                server_clock_offsets[gateway_ids[key]] = assigner.server_clock_offset
    _write_batches(connection, result, probe_batches, replace=replace)
    # A probe that never reports again has only the evidence of its gateway's other probes.
    for gateway_id, offset in server_clock_offsets.items():
        for probe in probes.lock_fast_clock_summaries(connection, gateway_id):
            if probe.clock and abs(probe.clock.offset - offset) <= MAX_CLOCK_SKEW_SECONDS:
                _write_moved_readings(connection, result, probe, pop_future_rows(connection, probe))
    return result


def _has_oxygen(names: Collection[str]) -> bool:
    """A probe belongs to the gateway that sends its oxygen."""
    return any(map(names.__contains__, OXYGEN_QUANTITIES))


def _write_moved_readings(
    connection: Connection, result: WriteResult, probe: ProbeSummary, moved: list[Reading]
) -> None:
    _write_batches(connection, result, [_ProbeBatch(probe, None, moved, has_changed_summary=True)])


def _write_batches(
    connection: Connection, result: WriteResult, batches: Sequence[_ProbeBatch], *, replace: bool = False
) -> None:
    writer, stored = _ReadingWriter(connection, result, replace), _load_overlapping_rows(connection, batches)
    for batch in batches:
        writer.add_batch(batch, stored.get(batch.probe.id, {}))
    writer.flush()


def append_series(connection: Connection, parts: Sequence[tuple[ProbeKey, Series]]) -> list[bool]:
    """The fast path for a file's columns. Returns whether each part was stored.

    A part whose time range already has readings is left for `upsert_readings` to merge.
    """
    summaries = probes.lock_summaries(connection, {key for key, _ in parts})
    appended = [key in summaries and _try_append(connection, summaries[key], series) for key, series in parts]
    probes.save_summaries(connection, [summaries[key] for key, _ in compress(parts, appended)])
    return appended


def _try_append(connection: Connection, probe: ProbeSummary, series: Series) -> bool:
    if not len(series):
        return False
    first, last = series.times[[0, -1]].tolist()
    overlap = select(readings.c.time).filter_by(probe_id=probe.id).where(readings.c.time.between(first, last))
    if first <= probe.last_time and last >= probe.first_time and connection.execute(overlap.limit(1)).first():
        return False
    columns, last_values = {}, {}
    for name, column in series.values.items():
        if (present := ~np.isnan(column)).any():
            columns[name] = (column if present.all() else np.where(present, column, np.array(None))).tolist()
            probe.newest[name] = max(int(series.times[present][-1]), probe.newest.get(name, 0))
            if present[-1]:
                last_values[name] = float(column[-1])
    rows = list(zip(repeat(probe.id), series.times.tolist(), *columns.values()))
    append_rows(connection, readings, ("probe_id", "time", *columns), rows)
    probe.extend_range(first, last, last_values)
    probe.row_count += len(rows)
    probe.revision += 1
    return True


class _ReadingWriter:
    """Buffers the rows of many probes, so that each table is written with one statement."""

    def __init__(self, connection: Connection, result: WriteResult, replace: bool) -> None:
        self.result, self._connection, self._replace = result, connection, replace
        self._new_rows: list[tuple[int, int, int | None, dict[str, float]]] = []
        self._changed_rows: list[dict[str, Any]] = []
        self._cell_rows: dict[Table, list[dict[str, Any]]] = {displaced: [], replaced: []}
        self._changed_probes: list[ProbeSummary] = []
        self._quantities: set[str] = set()

    def add_batch(self, batch: _ProbeBatch, stored: StoredRows) -> None:
        probe, new_count, changed_count = batch.probe, len(self._new_rows), len(self._changed_rows)
        rows = {time: (probe.id, time, claim, values) for _, _, time, values, claim in batch.readings}
        if stored or len(rows) < len(batch.readings):
            self._merge_readings(probe, batch.readings, stored)
        else:
            self._new_rows += rows.values()
        added = len(self._new_rows) - new_count
        if probe.clock:
            probe.clock.record_inserted_times([row[1] for row in self._new_rows[new_count:]])
        has_new_gateway = batch.gateway_id not in (None, probe.gateway_id)
        if added or len(self._changed_rows) > changed_count or batch.has_changed_summary or has_new_gateway:
            self._update_summary(batch, added)

    def _merge_readings(self, probe: ProbeSummary, incoming: list[Reading], stored: StoredRows) -> None:
        by_time: dict[int, list[Reading]] = {}
        for reading in incoming:
            by_time.setdefault(reading.time, []).append(reading)
        conflict_times = []
        for time, (_, old_values) in stored.items():
            if all(reading.is_contained_in(old_values) for reading in by_time[time]):
                self.result.repeated += len(by_time.pop(time))
            elif any(reading.conflicts_with(old_values) for reading in by_time[time]):
                conflict_times.append(time)
        # Displaced values compete again, since a new value can change which one is plausible.
        others = self._fetch_cells(displaced, probe, [time for time in stored if time in by_time])
        obsolete = {} if self._replace else self._fetch_cells(replaced, probe, conflict_times)
        for time, group in by_time.items():
            if time not in stored and len(group) == 1:
                self._new_rows.append((probe.id, time, group[0].claimed_time, group[0].values))
            else:
                self._merge_row(probe, group, stored, others.get(time, set()), obsolete.get(time, set()))

    def flush(self) -> None:
        connection = self._connection
        if self._new_rows:
            names = [name for name in QUANTITIES if name in self._quantities]
            rows = [(id, time, claim, *map(values.get, names)) for id, time, claim, values in self._new_rows]
            append_rows(connection, readings, ("probe_id", "time", "claimed_time", *names), rows)
        replace_rows(connection, readings, self._changed_rows)
        for table, cell_rows in self._cell_rows.items():
            if cell_rows:
                connection.execute(build_upsert(connection, table).on_conflict_do_nothing(), cell_rows)
        probes.save_summaries(connection, self._changed_probes)
        self.result.added += len(self._new_rows)
        self.result.changed += len(self._changed_rows)

    def _update_summary(self, batch: _ProbeBatch, added: int) -> None:
        probe, newest_first = batch.probe, sorted(batch.readings, key=attrgetter("time"), reverse=True)
        names: set[str] = set()
        for reading in newest_first:
            if not names and reading.time >= probe.last_time:
                probe.newest |= dict.fromkeys(reading.values, reading.time)
                names.update(reading.values)
            elif not names.issuperset(reading.values):
                for name in reading.values.keys() - names:
                    probe.newest[name] = max(reading.time, probe.newest.get(name, 0))
                names.update(reading.values)
        if newest_first:
            probe.extend_range(newest_first[-1].time, newest_first[0].time, newest_first[0].values)
        if batch.gateway_id not in (None, probe.gateway_id) and (
            probe.gateway_id is None or _has_oxygen(names) or not _has_oxygen(probe.newest)
        ):
            probe.gateway_id = batch.gateway_id
        probe.row_count += added
        probe.revision += 1
        self._quantities |= names
        self._changed_probes.append(probe)

    def _merge_row(
        self, probe: ProbeSummary, group: list[Reading], stored: StoredRows, others: Cells, obsolete: Cells
    ) -> None:
        """`group` shares one time. Its `obsolete` cells are ignored, so that a resend reverts no correction."""
        time, key = group[0].time, {"probe_id": probe.id, "time": group[0].time}
        claim, old_values = stored.get(time, (None, {}))
        for reading in group:
            claim = reading.claimed_time if claim is None else claim
        incoming = collect_candidates(reading.values for reading in group)
        shared_names = incoming.keys() & old_values
        self.result.differing += any(old_values[name] not in incoming[name] for name in shared_names)
        new_cells = {*reading.values.items() for reading in group}
        old_cells = others | set(old_values.items())
        overwritten = {cell for cell in old_cells - new_cells if self._replace and cell[0] in incoming}
        cells = (new_cells - obsolete) | (old_cells - overwritten)
        values = resolve_conflicts(collect_candidates({name: value} for name, value in cells))
        for table, pairs in ((displaced, cells - values.items()), (replaced, overwritten)):
            self._cell_rows[table] += [key | {"quantity": name, "value": value} for name, value in pairs]
        if time not in stored:
            self._new_rows.append((probe.id, time, claim, values))
        elif values != old_values:
            self._changed_rows.append(key | {"claimed_time": claim} | dict.fromkeys(QUANTITIES) | values)
        self.result.repeated += len(group) - (values != old_values)

    def _fetch_cells(self, table: Table, probe: ProbeSummary, times: Sequence[int]) -> dict[int, Cells]:
        """Rows of `displaced` are deleted as they are read, since the merge writes them again."""
        cells: dict[int, Cells] = {}
        for chunk in batched(times, MAX_PARAMETERS, strict=False):
            columns = table.c.time, table.c.quantity, table.c.value
            query = table.delete().returning(*columns) if table is displaced else select(*columns)
            query = query.where(table.c.probe_id == probe.id, table.c.time.in_(chunk))
            for time, name, value in self._connection.execute(query):
                cells.setdefault(time, set()).add((name, value))
        return cells


def _load_overlapping_rows(connection: Connection, batches: Sequence[_ProbeBatch]) -> dict[int, StoredRows]:
    # Live readings are newer than every stored row, and need no lookup.
    keys = {
        (batch.probe.id, reading.time)
        for batch in batches
        for reading in batch.readings
        if batch.probe.first_time <= reading.time <= batch.probe.last_time
    }
    if not keys:
        return {}
    condition = build_pair_filter(connection, readings.c.probe_id, readings.c.time, keys)
    return load_rows(connection, {*batch.probe.newest for batch in batches}, condition)

"""Imports a file's readings without blocking a running server."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress, groupby, islice
from pathlib import Path
from time import monotonic, sleep

import numpy as np

from pondcast.domain.errors import InvalidInputError, UnavailableError
from pondcast.domain.farms import MAX_PONDS, MAX_PROBES, Farm, Probe
from pondcast.domain.readings.quality import flag_values
from pondcast.domain.readings.reading import Reading
from pondcast.domain.readings.series import Series, Times
from pondcast.domain.times import MAX_CLOCK_SKEW_SECONDS, MIN_VALID_TIME, format_time
from pondcast.files.contents import FileContents, ProbeChunk, open_validated_file
from pondcast.files.options import FileOptions
from pondcast.files.probes import ProbeName
from pondcast.files.report import FileReport
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Connection, Database
from pondcast.store.repositories import readings_write
from pondcast.store.repositories.farms import PONDS, PROBES
from pondcast.store.repositories.readings_read import list_reading_times, load_raw_series
from pondcast.store.repositories.readings_write import FARM_LIMIT_REACHED, ReadingBatch, WriteResult

APPEND_ROWS = 20_000  # per transaction, in a time range that the store lacks
MERGE_ROWS = 2_000  # per transaction, among stored rows
PREVIEW_ROWS = 5
_NEW_PROBE_COST_ROWS = 100
# A writer that waits for SQLite's lock retries every 0.1 s, so only a longer pause guarantees it a turn.
_WRITE_SECONDS, _PAUSE_SECONDS = 0.4, 0.11


@dataclass(frozen=True, slots=True)
class PreviewRow:
    pond: str | None
    probe: str
    time: str
    values: dict[str, float]


@dataclass(slots=True)
class WriteCounts:
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    differing: int = 0  # without `replace`: stored readings for which the file has another value


@dataclass(slots=True)
class ImportReport:
    file: FileReport
    ponds: list[str]
    complete: bool  # False if a column that may contain oxygen was not imported
    readings: int = 0  # one for each probe and time
    repeats: int = 0  # rows with the probe and time of another row
    conflicts: int = 0  # times whose rows have different values
    flagged: dict[str, int] = field(default_factory=dict)  # counts of impossible values
    first: str | None = None
    last: str | None = None
    preview: list[PreviewRow] = field(default_factory=list)
    stored: WriteCounts | None = None  # None after a dry run


def import_file(
    database: Database,
    farm: Farm,
    path: Path,
    options: FileOptions,
    now: int,
    *,
    replace: bool = False,
    dry_run: bool = False,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> ImportReport:
    """Nothing is stored until the whole file is validated."""
    with database.connect() as connection:
        names = {pond.id: pond.name for pond in PONDS.list_rows(connection, farm_id=farm.id)}
        probe_rows = PROBES.list_rows(connection, farm_id=farm.id)
    probes = {(names.get(row.pond_id) if row.pond_id else None, row.name): row for row in probe_rows}
    ponds, time_range = set(names.values()), (MIN_VALID_TIME, now + MAX_CLOCK_SKEW_SECONDS)
    with open_validated_file(
        path,
        farm.zone,
        options,
        known_ponds=ponds,
        time_range=time_range,
        progress=partial(progress, "checking"),
    ) as contents:
        report = _summarize_contents(contents, farm)
        if len(ponds.union(report.ponds)) > MAX_PONDS or len({*probes, *contents.probes}) > MAX_PROBES:
            raise InvalidInputError(f"{FARM_LIMIT_REACHED}, and this file would exceed that")
        if dry_run:
            return report
        writer = _ChunkWriter(database, farm, replace, lambda n: progress("storing", n, report.readings))
        lock = database.create_lock("import")
        try:
            # On SQLite, a concurrent import would fill the pauses that are reserved for live readings.
            while database.is_sqlite and not lock.try_acquire():
                sleep(_PAUSE_SECONDS)
            report.stored = writer.write_chunks(contents.iter_chunks(), probes)
        finally:
            lock.release()
    return report


def _summarize_contents(contents: FileContents, farm: Farm) -> ImportReport:
    ponds = dict.fromkeys(pond for pond, _ in contents.probes if pond is not None)
    report = ImportReport(contents.report, list(ponds), not contents.report.unused_oxygen_columns)
    first, last = np.inf, 0
    for chunk in contents.iter_chunks():
        report.readings += len(chunk)
        report.repeats += chunk.duplicate_count
        report.conflicts += sum(len(same_time) > 1 for same_time in chunk.irregular)
        for name, flags in flag_values(chunk.series.values).items():
            if count := int(np.count_nonzero(flags)):
                report.flagged[name] = report.flagged.get(name, 0) + count
        irregular = [same_time[0] for same_time in chunk.irregular]
        times = np.append(chunk.series.times, np.array([reading.time for reading in irregular], np.int64))
        first, last = min(first, int(times.min())), max(last, int(times.max()))
        if limit := PREVIEW_ROWS - len(report.preview):
            by_time = {r.time: r for r in [*islice(chunk.iter_readings(), limit), *irregular[:limit]]}
            for time, r in sorted(by_time.items())[:limit]:
                report.preview.append(PreviewRow(r.pond, r.probe, format_time(time, farm.zone), r.values))
    if report.readings:
        report.first, report.last = format_time(first, farm.zone), format_time(last, farm.zone)
    return report


class _ChunkWriter:
    """Writes in short transactions, with pauses in which other writers can record an alert."""

    def __init__(self, database: Database, farm: Farm, replace: bool, progress: Callable[[int], None]):
        self._database, self._farm, self._replace, self._progress = database, farm, replace, progress
        self._counts, self._written_count, self._paused_at = WriteCounts(), 0, monotonic()

    def write_chunks(self, chunks: Iterable[ProbeChunk], probes: Mapping[ProbeName, Probe]) -> WriteCounts:
        parts = (part for chunk in chunks for part in _split_chunk(chunk))
        changed = (self._drop_unchanged(part, probes.get((part.pond, part.probe))) for part in parts)
        for batch in _batch_by_size(filter(len, changed), APPEND_ROWS, _NEW_PROBE_COST_ROWS):
            series = [((self._farm.id, part.pond, part.probe), part.series) for part in batch]
            with self._begin_transaction() as connection:
                appended = readings_write.append_series(connection, series)
            added = sum(len(part.series) for part in compress(batch, appended))
            self._record_result(WriteResult(added), added)
            remaining = (
                same_time
                for part, is_appended in zip(batch, appended, strict=True)
                for same_time in (part.irregular if is_appended else _group_by_time(part))
            )
            for groups in _batch_by_size(remaining, MERGE_ROWS):
                readings = ReadingBatch(self._farm.id, None, list(chain.from_iterable(groups)))
                with self._begin_transaction() as connection:
                    result = readings_write.upsert_readings(connection, [readings], replace=self._replace)
                self._record_result(result, len(groups))
        return self._counts

    def _drop_unchanged(self, chunk: ProbeChunk, probe: Probe | None) -> ProbeChunk:
        """A logger's file mostly repeats its previous download. Comparing columns is fast, and needs no lock."""
        if probe is None or not len(series := chunk.series):
            return chunk
        first, last = series.times[[0, -1]].tolist()
        with self._database.connect() as connection:
            limit = 2 * len(series)  # the store may contain far more rows in this range than the file
            if not 0 < len(list_reading_times(connection, [probe], first, last + 1, limit)) < limit:
                return chunk
            old = load_raw_series(connection, [probe], first - 1, last)[probe.id]
        _, rows, old_rows = np.intersect1d(series.times, old.times, assume_unique=True, return_indices=True)
        equal = np.ones(len(rows), bool)
        for name, new in series.values.items():
            equal &= np.isnan(new[rows]) | (name in old.values and new[rows] == old.values[name][old_rows])
        self._record_result(WriteResult(), int(equal.sum()))
        return _select_rows(chunk, np.delete(np.arange(len(series)), rows[equal]), chunk.irregular)

    @contextmanager
    def _begin_transaction(self) -> Iterator[Connection]:
        if self._database.is_sqlite and monotonic() - self._paused_at > _WRITE_SECONDS:
            sleep(_PAUSE_SECONDS)
            self._paused_at = monotonic()
        try:
            with self._database.begin() as connection:
                yield connection
                publish_change(connection, Topic.PONDS, [self._farm.id])
        except UnavailableError as error:
            hint = f"{self._written_count:,} readings are stored; import the file again for the rest"
            raise UnavailableError(f"{error}. {hint}") from error

    def _record_result(self, result: WriteResult, reading_count: int) -> None:
        if result.refused:
            raise InvalidInputError(f"{FARM_LIMIT_REACHED}, reached after {self._written_count:,} readings")
        self._counts.added += result.added
        self._counts.changed += result.changed
        self._counts.unchanged += reading_count - result.added - result.changed
        self._counts.differing += 0 if self._replace else result.differing
        self._written_count += reading_count
        self._progress(self._written_count)


def _split_chunk(chunk: ProbeChunk) -> Iterator[ProbeChunk]:
    for start in range(0, max(len(chunk.series), 1), APPEND_ROWS):
        end = start + APPEND_ROWS
        yield _select_rows(chunk, slice(start, end), chunk.irregular if end >= len(chunk.series) else [])


def _select_rows(chunk: ProbeChunk, rows: slice | Times, irregular: list[list[Reading]]) -> ProbeChunk:
    columns = {name: column[rows] for name, column in chunk.series.values.items()}
    return ProbeChunk(chunk.pond, chunk.probe, Series(chunk.series.times[rows], columns), irregular)


def _group_by_time(chunk: ProbeChunk) -> Iterator[list[Reading]]:
    return (list(group) for _, group in groupby(chunk.iter_readings(), lambda reading: reading.time))


def _batch_by_size[T: Sized](items: Iterable[T], max_size: int, overhead: int = 0) -> Iterator[list[T]]:
    batch, size = list[T](), 0
    for item in items:
        if batch and size + len(item) + overhead > max_size:
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += len(item) + overhead
    if batch:
        yield batch

"""Validation of a whole file, and iteration over its readings."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.readings.reading import Reading
from pondcast.domain.readings.series import Series
from pondcast.domain.times import format_time
from pondcast.files.collector import RowCollector
from pondcast.files.date_order import DateOrderResolver
from pondcast.files.export_format import WRONG_CLOCK
from pondcast.files.external_sort import TIME_SPAN, ExternalSorter, KeyedRows
from pondcast.files.header import ColumnOverrides
from pondcast.files.options import MAX_ROWS_PER_TIME, FileOptions
from pondcast.files.probes import ProbeName, ProbeRegistry, RestartScanError
from pondcast.files.report import FileReport, truncate_text
from pondcast.files.scanner import SEPARATORS, NoTableError, check_unreadable_rows, scan_sheet
from pondcast.files.sheets import Sheet, open_sheets
from pondcast.files.table_parser import ScanState

type ProgressCallback = Callable[[int, int], None]  # bytes read, total bytes


@dataclass(frozen=True, slots=True)
class ProbeChunk:
    """Readings of one probe, at times that no other chunk contains."""

    pond: str | None
    probe: str
    series: Series  # duplicates with equal values are merged
    irregular: list[list[Reading]]  # by time, the rows that conflict or have a wrong clock
    duplicate_count: int = 0

    def __len__(self) -> int:
        return len(self.series) + len(self.irregular)

    def iter_readings(self) -> Iterator[Reading]:
        yield from _build_readings((self.pond, self.probe), KeyedRows(self.series.times, self.series.values))
        yield from (reading for same_time in self.irregular for reading in same_time)


@dataclass(frozen=True, slots=True)
class FileContents:
    report: FileReport
    probes: list[ProbeName]
    _sorter: ExternalSorter
    _zone: tzinfo

    def iter_chunks(self) -> Iterator[ProbeChunk]:
        """Probe by probe, in time order."""
        for rows in self._sorter.iter_sorted():
            probe_indexes, starts = np.unique(rows.keys // TIME_SPAN, return_index=True)
            for index, start, end in zip(probe_indexes.tolist(), starts, [*starts[1:], None], strict=True):
                yield self._build_chunk(self.probes[index], rows[start:end])

    def _build_chunk(self, probe: ProbeName, rows: KeyedRows) -> ProbeChunk:
        values = {name: column for name, column in rows.values.items() if not np.isnan(column).all()}
        rows = KeyedRows(rows.keys % TIME_SPAN, values)
        times, starts, counts = np.unique(rows.keys, return_index=True, return_counts=True)
        if len(times) == len(rows) and WRONG_CLOCK not in values:
            return ProbeChunk(*probe, Series(times, values), [])
        if counts.max() > MAX_ROWS_PER_TIME:
            time = format_time(int(times[counts.argmax()]), self._zone)
            cause = f"over {MAX_ROWS_PER_TIME:,} rows of one probe have the time {time}"
            raise InvalidInputError(f"{cause}; add --column NAME=time for the time of day, or NAME=pond")
        minima = {name: np.fmin.reduceat(column, starts) for name, column in values.items()}
        irregular = ~np.isnan(minima.pop(WRONG_CLOCK, np.full(len(times), np.nan)))
        row_counts = np.zeros(len(times), np.int64)
        for name, minimum in minima.items():
            irregular |= np.fmax.reduceat(values[name], starts) > minimum
            row_counts = np.maximum(row_counts, np.add.reduceat(~np.isnan(values[name]), starts))
        by_time: dict[int, list[Reading]] = {}
        for reading in _build_readings(probe, rows[np.flatnonzero(irregular.repeat(counts))]):
            by_time.setdefault(reading.time, []).append(reading)
        series = Series(times[~irregular], {name: minimum[~irregular] for name, minimum in minima.items()})
        return ProbeChunk(*probe, series, list(by_time.values()), int(row_counts.sum()) - len(times))


def _build_readings(probe: ProbeName, rows: KeyedRows) -> Iterator[Reading]:
    """The keys of `rows` are Unix times."""
    for start in range(0, len(rows), 4096):
        batch = rows[start : start + 4096]
        table = np.column_stack(list(batch.values.values()))
        for time, row in zip(batch.keys.tolist(), table.tolist(), strict=True):
            values = {name: value for name, value in zip(batch.values, row, strict=True) if value == value}
            # An export records that the clock was wrong, but not the time that it claimed.
            yield Reading(*probe, time, values, time if values.pop(WRONG_CLOCK, None) else None)


@contextmanager
def open_validated_file(
    path: Path,
    zone: tzinfo,
    options: FileOptions,
    default_pond: str | None = None,
    *,
    known_ponds: Collection[str] = (),
    time_range: tuple[int, int] = (0, TIME_SPAN - 1),
    progress: ProgressCallback = lambda done, total: None,
) -> Iterator[FileContents]:
    """Parse the whole file, or raise an InvalidInputError that names the location and the fix."""
    overrides = ColumnOverrides(options.columns)
    dates, probes = DateOrderResolver(options.date_order), ProbeRegistry(options, default_pond)
    with TemporaryDirectory(prefix="pondcast-") as directory, Path(directory, "runs").open("w+b") as file:
        sheets = open_sheets(path, Path(directory), options)
        while True:
            state = ScanState(options, overrides, zone, time_range, dates, probes, RowCollector(file))
            with suppress(RestartScanError):
                _scan_sheets(state, sheets, progress)
                break
        overrides.check_all_matched()
        dates.check_not_partly_swapped()
        _check_has_readings(state.report)
        state.report.date_order = dates.describe_order()
        if state.report.unused_oxygen_columns:
            state.report.notes.insert(0, state.report.describe_unused_oxygen())
        probe_names = probes.resolve_names(known_ponds, state.report.notes)
        yield FileContents(state.report, probe_names, state.collector.finish_sorting(), zone)


def _scan_sheets(state: ScanState, sheets: list[Sheet], progress: ProgressCallback) -> None:
    bytes_read, total_bytes = 0, sum(sheet.path.stat().st_size for sheet in sheets)

    def on_read(byte_count: int) -> None:
        nonlocal bytes_read
        if state.awaits_date_order and state.dates.is_resolved:
            raise RestartScanError
        progress(bytes_read := bytes_read + byte_count, total_bytes)

    formats, failures = [], []
    for sheet in sheets:
        try:
            separator = SEPARATORS[scan_sheet(state, sheet, on_read)]
            formats.append(truncate_text(sheet.name or f"text in {sheet.encoding} with {separator}"))
        except NoTableError as error:
            failures.append((sheet.path.stat().st_size, error))
            state.report.notes.append(f"sheet {truncate_text(sheet.name or '')!r} was skipped, since {error}")
    if not formats:
        raise max(failures, key=lambda failure: failure[0])[1]
    if state.awaits_date_order:
        state.dates.resolve_by_continuity()
        raise RestartScanError
    state.report.format = ("" if sheets[0].name is None else "workbook: ") + ", ".join(formats)


def _check_has_readings(report: FileReport) -> None:
    check_unreadable_rows(report, min(2, max(report.rows - 1, 0)))
    if not report.rows and (skipped := report.left_values + report.left_rows):
        raise InvalidInputError("no row gives a reading. Skipped " + "; ".join(map(str, skipped[:3])))
    # The export of an empty farm is a header alone.
    if not report.rows and not any(column.taken_as == "flags" for column in report.columns):
        raise InvalidInputError("there are no rows below the header")

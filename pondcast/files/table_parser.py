"""Converts the rows under one header to readings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import compress

import numpy as np

from pondcast.domain.quantities import OXYGEN_QUANTITIES, WEATHER_NAMES
from pondcast.domain.readings.series import Values
from pondcast.domain.times import DAY, format_time
from pondcast.files.collector import RowCollector
from pondcast.files.date_order import DateOrderResolver
from pondcast.files.export_format import WRONG_CLOCK
from pondcast.files.external_sort import TIME_SPAN, KeyedRows
from pondcast.files.header import ColumnOverrides
from pondcast.files.headings import ValueColumn, parse_heading, resembles_oxygen
from pondcast.files.layout import Layout, describe_value_column
from pondcast.files.options import DecimalMark, FileOptions
from pondcast.files.probes import Labels, ProbeRegistry
from pondcast.files.report import TOTALS, ColumnUsage, FileReport, ParseError, RowLocator, truncate_text
from pondcast.files.sheets import Sheet
from pondcast.files.tokenizer import Grid, Row
from pondcast.files.unit_checks import check_default_unit, check_percent_scale
from pondcast.files.values import describe_shifted_row, has_split_numbers, parse_numbers
from pondcast.protocols.timestamps import MISSING, Integers, Mask, Timestamps, factorize_cells, lacks_year
from pondcast.protocols.zones import localize_times

type _ParsedColumn = tuple[ValueColumn, Values]
_UNREADABLE_TIME = "rows with no readable time"
_NO_YEAR = "rows whose time has no year"
_MISALIGNED = "rows whose cells do not line up with the header"
UNREADABLE_ROW_HINTS = {
    _NO_YEAR: "has no year; add the year to the file's times",
    _UNREADABLE_TIME: "is not a date and time; write it like 2027-01-05 03:00, or add --column NAME=time",
    _MISALIGNED: "does not line up with the header; quote the cells that contain a separator",
}


@dataclass(slots=True)
class ScanState:
    """The state that all tables of one file share."""

    options: FileOptions
    overrides: ColumnOverrides
    farm_zone: tzinfo
    time_range: tuple[int, int]  # inclusive; other rows are skipped
    dates: DateOrderResolver
    probes: ProbeRegistry
    collector: RowCollector
    report: FileReport = field(default_factory=FileReport)
    awaits_date_order: bool = False
    previous_time: tuple[int, int] = (MISSING, MISSING)  # the day and seconds of the previous grid's last row
    last_section_seconds: dict[tuple[str, ...], int] = field(default_factory=dict)  # by date and labels


@dataclass(frozen=True, slots=True)
class TableParser:
    state: ScanState
    sheet: Sheet
    layout: Layout
    separator: str
    decimal_mark: DecimalMark | None
    title_pond: str  # from a title or the sheet name
    zone: tzinfo
    zone_source: str

    def parse_rows(self, grid: Grid, time_texts: Row, timestamps: Timestamps) -> None:
        def locate(row: int) -> tuple[str, str]:
            return self.sheet.format_location(grid.lines[row]), time_texts[row]

        if (days := self.state.dates.resolve_days(timestamps, locate)) is None:
            self.state.awaits_date_order = True
            return
        if self.layout.time.section_date:
            self._check_section_order(grid, timestamps.seconds, locate)
        if requires_time := self.layout.time.requires_time_of_day:
            days = self._forward_fill_days(days, timestamps.seconds, grid)
        dated = (days != MISSING) & ((timestamps.seconds != MISSING) | (not requires_time))
        aligned = self._find_aligned_rows(grid, dated)
        columns = list(self._parse_values(grid, dated & aligned, locate))
        has_value, imported, too_early, too_late = np.zeros((4, len(grid)), bool)
        for _, values in columns:
            has_value |= ~np.isnan(values)
        self._skip_rows(_MISALIGNED, dated & ~aligned, grid)
        self._skip_undated_rows(has_value & ~dated, grid, locate)
        self._skip_rows("rows with no reading", ~has_value & (aligned | ~dated), grid)
        valid, (start, end) = has_value & dated & aligned, self.state.time_range
        for time_of_day in dict.fromkeys(column.time_of_day for column, _ in columns):
            local = days * DAY + (np.maximum(timestamps.seconds, 0) if time_of_day is None else time_of_day)
            times, fold_shifts = self._convert_to_utc(local, timestamps.offsets, valid, locate)
            too_early |= valid & (times < start)
            too_late |= valid & (times > end)
            in_range = valid & (times >= start) & (times <= end)
            selected = [(column, values) for column, values in columns if column.time_of_day == time_of_day]
            for rows, probe_indexes, by_quantity in self._group_by_probe(grid, selected, in_range, locate):
                keyed = KeyedRows(probe_indexes * TIME_SPAN + times[rows], by_quantity)
                self.state.collector.add_rows(keyed, fold_shifts[rows], self.sheet.name)
                imported[rows] = True
        first_year = format_time(start + DAY, self.zone)[:4]
        self._skip_rows(f"rows dated before {first_year}", too_early & ~imported, grid)
        self._skip_rows("rows dated in the future", too_late & ~imported, grid)
        self.state.report.rows += int(imported.sum())

    def _forward_fill_days(self, days: Integers, seconds: Integers, grid: Grid) -> Integers:
        """A manual log has the date on a day's first row only. It applies until the time of day decreases."""
        days, date_cells = days.copy(), grid.get_column(self.layout.time.indexes[0])
        timed = np.flatnonzero(seconds != MISSING)
        for position in np.flatnonzero(days[timed] == MISSING).tolist():
            row, previous = int(timed[position]), timed[position - 1]
            day, since = (days[previous], seconds[previous]) if position else self.state.previous_time
            if seconds[row] >= since and not date_cells[row].strip():
                days[row] = day
        if len(timed):
            self.state.previous_time = days[timed[-1]], seconds[timed[-1]]
        return days

    def _check_section_order(self, grid: Grid, seconds: Integers, locate: RowLocator) -> None:
        """Rows that continue past midnight must not get the date written above them."""
        labels = [grid.get_column(index) for role, index in self.layout.labels.items() if role != "value"]
        for row in np.flatnonzero(seconds != MISSING).tolist():
            key = (
                self.layout.time.section_date,
                self.sheet.name or "",
                self.title_pond,
                *(c[row] for c in labels),
            )
            if seconds[row] < self.state.last_section_seconds.get(key, 0):
                cause = "is earlier than the previous row, so the date above the rows may no longer apply"
                raise ParseError(*locate(row), f"{cause}; write each day's date above its rows")
            self.state.last_section_seconds[key] = seconds[row]

    def _find_aligned_rows(self, grid: Grid, dated: Mask) -> Mask:
        aligned = grid.widths >= (width := len(self.layout.header.names))
        # A short row is assumed to end in empty cells. But between spaces the missing cell may be anywhere,
        # and a last line that alone is short was truncated, possibly inside a number.
        if not self.separator.startswith(" ") and grid.lines[dated & ~aligned].tolist() != [
            grid.unterminated_line
        ]:
            aligned[:] = True
        if len(long_rows := np.flatnonzero(dated & (grid.widths > width))):
            # Some programs end every row with a separator.
            median_width = np.median(grid.widths[dated]) if self.decimal_mark == "point" else 0
            for row in long_rows.tolist():
                cells, first_value = grid.get_row(row), min(self.layout.value_columns)
                is_split = self.separator == "," and has_split_numbers(cells[first_value:])
                if is_split and self.decimal_mark != "point":
                    location = self.sheet.format_location(grid.lines[row])
                    raise ParseError(location, ",".join(cells), describe_shifted_row(len(cells), width))
                aligned[row] = not any(cells[width:]) and not (is_split and len(cells) > median_width)
        return np.asarray(aligned)

    def _parse_values(self, grid: Grid, valid: Mask, locate: RowLocator) -> Iterator[_ParsedColumn]:
        report = self.state.report
        for index in self.layout.possible_oxygen:
            if re.search(r"\d", "".join(compress(grid.get_column(index), valid))):
                report.add_unused_oxygen(self.layout.header.get_heading(index))
        for index, heading, column, cells in self._iter_value_columns(grid, valid):
            values, invalid = parse_numbers(cells, column, self.decimal_mark, locate)
            if len(invalid := invalid[valid[invalid]]):
                reason, row = f"values of {truncate_text(heading)!r} that are not numbers", invalid[0]
                report.add_skipped(reason, len(invalid), locate(row)[0], cells[row], values=True)
                if column.quantity in OXYGEN_QUANTITIES and not report.rows and np.isnan(values[valid]).all():
                    report.add_unused_oxygen(heading)
            # Only in the first grid: later, a run of such values is a sensor fault.
            if not report.rows and not self.layout.is_export:
                check_default_unit(index, column, np.where(valid, values, np.nan), locate)
            if self.sheet.name is not None and not self.layout.is_export:
                check_percent_scale(index, column, np.where(valid, values, np.nan), locate)
            yield column, values

    def _iter_value_columns(self, grid: Grid, valid: Mask) -> Iterator[tuple[int, str, ValueColumn, Row]]:
        for index, column in self.layout.quantities.items():
            yield index, self.layout.header.get_heading(index), column, grid.get_column(index)
        if "value" not in (labels := self.layout.labels):
            return
        # In long format each row names its quantity, which is parsed like a heading.
        names = grid.get_column(labels["parameter"])
        if "unit" in labels:
            names = list(map("{} ({})".format, names, grid.get_column(labels["unit"]), strict=True))
        (headings, codes), cells = factorize_cells(names), np.array(grid.get_column(labels["value"]), object)
        for code in np.unique(codes[valid]).tolist():
            heading = truncate_text(headings[code].removesuffix(" ()"))
            parameter = self.state.overrides.match_parameter(heading) or parse_heading(heading)
            if isinstance(parameter, ValueColumn) and parameter.conversion:
                self.state.report.add_column(describe_value_column(heading, parameter))
                yield labels["value"], heading, parameter, np.where(codes == code, cells, "").tolist()
            else:
                self.state.report.add_column(ColumnUsage(heading, None))
                if parameter != "skip" and resembles_oxygen(heading, has_oxygen=False):
                    self.state.report.add_unused_oxygen(heading)

    def _convert_to_utc(
        self, local: Integers, offsets: Integers, valid: Mask, locate: RowLocator
    ) -> tuple[Integers, Integers]:
        """Each row's Unix time, and the seconds to the second occurrence of an ambiguous local time."""
        times, fold_shifts = local - offsets, np.zeros(len(local), np.int64)
        if (valid & (offsets != MISSING)).any():
            self.state.report.add_zone("as written with each time")
        if len(rows := np.flatnonzero(valid & (offsets == MISSING))):
            self.state.report.add_zone(f"{self.zone}, {self.zone_source}")
            times[rows], latest, nonexistent = localize_times(local[rows], self.zone)
            fold_shifts[rows] = latest - times[rows]
            if nonexistent.any() and self.state.options.timezone is None:
                row = int(rows[nonexistent.argmax()])
                standard_offset = format_time(times[row] - DAY, self.zone)[19:]
                hint = f"--file-timezone={standard_offset} if the logger ignores DST, else --file-timezone={self.zone}"
                raise ParseError(*locate(row), f"is a time that clocks in {self.zone} skipped; add {hint}")
        return times, fold_shifts

    def _group_by_probe(
        self, grid: Grid, columns: list[_ParsedColumn], valid: Mask, locate: RowLocator
    ) -> Iterator[tuple[Integers, Integers, dict[str, Values]]]:
        """Yield row indexes, their probe indexes, and their values by quantity."""
        labels, pond_rows = self.layout.labels, np.zeros(len(grid), bool)
        groups: dict[tuple[bool, str | None, str | None, int], dict[str, Values]] = {}
        for index, (column, values) in enumerate(columns):
            parameter = index if "value" in labels else 0  # in long format, two may name one quantity
            key = column.quantity in WEATHER_NAMES, column.pond, column.probe, parameter
            if not np.isnan(values).all():
                groups.setdefault(key, {})[column.quantity] = values
        flags = grid.get_column(labels["flags"]) if "flags" in labels else []
        wrong_clock = [WRONG_CLOCK in text for text in flags] if WRONG_CLOCK in "".join(flags) else None
        for (is_weather, pond, probe, _), by_quantity in sorted(groups.items(), key=lambda item: item[0][0]):
            present = valid & ~np.all([np.isnan(values) for values in by_quantity.values()], axis=0)
            ponds = None if is_weather else self._get_labels(grid, ("pond", "site"), pond, self.title_pond)
            probes = self._get_labels(grid, ("probe",) if is_weather else ("probe", "device"), probe, "")
            if is_weather and not isinstance(probes.texts, str):
                # In a row with pond values, the probe column applies to the pond only.
                probes = Labels("probe", np.where(pond_rows, "", np.array(probes.texts, object)).tolist())
            pond_rows |= present & (not is_weather)
            if wrong_clock:
                by_quantity[WRONG_CLOCK] = np.where(wrong_clock, 1.0, np.nan)
            if len(rows := np.flatnonzero(present)):
                indexes = self.state.probes.assign_indexes(rows, ponds, probes, locate, self.layout.is_export)
                yield rows, indexes, {name: values[rows] for name, values in by_quantity.items()}

    def _get_labels(self, grid: Grid, roles: Row, from_heading: str | None, from_title: str) -> Labels:
        for role in roles if from_heading is None else ():
            if role in self.layout.labels and (role == roles[0] or not from_title):
                return Labels(role, grid.get_column(self.layout.labels[role]))
        return Labels("heading", from_heading or from_title)

    def _skip_undated_rows(self, rows: Mask, grid: Grid, locate: RowLocator) -> None:
        totals = np.zeros(len(grid), bool)
        for row in np.flatnonzero(rows).tolist():
            totals[row] = not re.search(r"\d", locate(row)[1]) and TOTALS.search(" ".join(grid.get_row(row)))
        self._skip_rows("rows of totals", totals, grid)
        if len(unreadable := np.flatnonzero(rows & ~totals)):
            location, text = locate(int(unreadable[0]))
            reason = _NO_YEAR if lacks_year(text) else _UNREADABLE_TIME
            self.state.report.add_skipped(reason, len(unreadable), location, text)

    def _skip_rows(self, reason: str, rows: Mask, grid: Grid) -> None:
        if nonempty := [row for row in np.flatnonzero(rows).tolist() if any(grid.get_row(row))]:
            location = self.sheet.format_location(grid.lines[nonempty[0]])
            text = self.separator.join(grid.get_row(nonempty[0])).strip(self.separator)
            self.state.report.add_skipped(reason, len(nonempty), location, text)

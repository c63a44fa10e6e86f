"""Scans a sheet for its separator, its preamble, and each header or title that starts another table."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.files.header import (
    LOOKAHEAD_ROWS,
    ColumnOverrides,
    Header,
    build_header,
    find_header,
    find_unrecognized_header,
    is_header,
    starts_table,
)
from pondcast.files.headings import parse_pond_title
from pondcast.files.layout import Layout, build_layout
from pondcast.files.options import MAX_PREAMBLE_ROWS
from pondcast.files.report import FileReport, ParseError, truncate_text
from pondcast.files.sheets import Sheet
from pondcast.files.table_parser import UNREADABLE_ROW_HINTS, ScanState, TableParser
from pondcast.files.time_columns import parse_date_remark
from pondcast.files.tokenizer import ALIGNED, Grid, Row
from pondcast.files.values import describe_shifted_row, detect_decimal_mark, has_split_numbers
from pondcast.protocols.timestamps import MISSING, Timestamps, parse_timestamps
from pondcast.protocols.zones import find_abbreviation_offset, find_zone_in_text, parse_zone_option

SEPARATORS = {
    ",": "commas",
    ";": "semicolons",
    "\t": "tabs",
    "|": "bars",
    "，": "Chinese commas",
    ALIGNED: "aligned columns",
    " ": "spaces",
}
_SAMPLE_ROWS = 300
_EMPTY_GRID = Grid([], np.empty(0, np.int64), np.empty(0, np.int64))
_ZONE_REMARK = re.compile(r"time|zone|utc|gmt|时间|時間|时区|時區", re.IGNORECASE)
# The zone of a download's timestamp need not be that of the readings.
_DOWNLOAD_REMARK = re.compile(r"(?:19|20)\d\d|export|creat|generat|download|print", re.IGNORECASE)


class NoTableError(InvalidInputError):
    pass


def scan_sheet(state: ScanState, sheet: Sheet, on_read: Callable[[int], None]) -> str:
    """Collect every reading of `sheet`, and return its separator."""
    separator, header = _detect_format(sheet, state.overrides)
    with closing(sheet.iter_grids(separator, on_read)) as grids:
        _SheetScanner(state, sheet, separator, grids).scan_tables(header)
    return separator


def check_unreadable_rows(report: FileReport, tolerated_count: int) -> None:
    """A few unreadable rows are typing errors. Over a tenth means that the format was misdetected."""
    unreadable = [summary for summary in report.left_rows if summary.reason in UNREADABLE_ROW_HINTS]
    if (count := sum(summary.count for summary in unreadable)) > max(tolerated_count, report.rows // 9):
        largest = max(unreadable, key=lambda summary: summary.count)
        cause = f"{UNREADABLE_ROW_HINTS[largest.reason]} (unreadable rows: {count:,})"
        raise ParseError(largest.place, largest.text, cause)


def _detect_format(sheet: Sheet, overrides: ColumnOverrides) -> tuple[str, Header]:
    samples, headers, errors = dict[str, Grid](), dict[str, Header](), []
    for separator in SEPARATORS if sheet.name is None else ",":
        first_rows = (sample.get_first_rows(30) for sample in samples.values())
        if separator == ALIGNED and (headers or any(map(find_unrecognized_header, first_rows))):
            break
        try:
            with closing(sheet.iter_grids(separator)) as grids:
                samples[separator] = _extend_grid(next(grids, _EMPTY_GRID), grids, MAX_PREAMBLE_ROWS)
        except InvalidInputError as error:
            errors.append(error)
            continue
        if header := find_header(samples[separator].get_first_rows(MAX_PREAMBLE_ROWS), overrides):
            headers[separator] = header
    if not headers:
        raise errors[0] if "," not in samples else NoTableError(_explain_missing_table(sheet, samples))

    def score_separator(separator: str) -> tuple[bool, bool, int]:
        """`Time;DO, mg/L;Temp, °C` also splits on commas, but its rows then have other widths."""
        header = headers[separator]
        widths, width = samples[separator].widths[header.first_data_row :][:50], len(header.names)
        is_split = separator.startswith(" ") and len(header.units) > width  # as "deg C" is, at its space
        return bool(np.sum(widths == width) * 2 >= max(int(np.sum(widths > 1)), 1)), not is_split, width

    return (best := max(headers, key=score_separator)), headers[best]


def _explain_missing_table(sheet: Sheet, samples: dict[str, Grid]) -> str:
    hint = "" if sheet.encoding.startswith("utf") else f". If it is not in {sheet.encoding}, add --encoding"
    for separator, sample in samples.items():
        if header := find_unrecognized_header(rows := sample.get_first_rows(MAX_PREAMBLE_ROWS)):
            names, width = truncate_text(", ".join(filter(None, header.cells))), len(header.names)
            cause = f"no heading names a known quantity: {names}" if names else "there is no header"
            cause += ". Assign the columns, as in --column 1=time --column 3=do"
            for row, line in zip(rows, sample.lines, strict=False):
                if separator == "," and len(row) > width and has_split_numbers(row):
                    cause += f". Also, {sheet.format_location(line)} {describe_shifted_row(len(row), width)}"
                    break
            return f"{sheet.format_location(sample.lines[header.row])}: {cause}{hint}"
    expected = "a header that names the time and a quantity, such as time,do,water_temp"
    return f"none of the first {MAX_PREAMBLE_ROWS} rows is {expected}{hint}"


def _extend_grid(grid: Grid, grids: Iterator[Grid], min_rows: int) -> Grid:
    for _ in range(8):  # bounds the memory if lines are long
        if len(grid) >= min_rows or (following := next(grids, None)) is None:
            break
        grid += following
    return grid


class _SheetScanner:
    def __init__(self, state: ScanState, sheet: Sheet, separator: str, grids: Iterator[Grid]) -> None:
        self._state, self._sheet, self._separator = state, sheet, separator
        self._lookahead, self._unread = deque[Grid](), grids
        self._pond = parse_pond_title(sheet.name or "") or ""
        self._date, self._date_label = parse_date_remark(sheet.name or "") or ("", "")
        self._zone, self._zone_source = state.farm_zone, "the farm's"
        if option := state.options.timezone:
            self._zone, self._zone_source = parse_zone_option(option), "given by --file-timezone"

    def scan_tables(self, header: Header) -> None:
        grid = _extend_grid(next(self._unread), self._unread, MAX_PREAMBLE_ROWS + _SAMPLE_ROWS)
        for row in range(header.row):
            self._parse_remark(grid.get_row(row), grid.lines[row])
        parser = self._create_parser(header, grid)
        self._lookahead.appendleft(grid[header.first_data_row :])
        for grid in self._iter_grids():
            texts, timestamps = self._parse_times(parser, grid)
            if (boundary := self._find_boundary(parser, grid, timestamps)) is None:
                self._parse_rows(parser, grid, texts, timestamps)
            else:
                self._parse_rows(parser, grid[:boundary], *self._parse_times(parser, grid[:boundary]))
                parser = self._start_next_table(parser, grid, boundary)

    def _iter_grids(self) -> Iterator[Grid]:
        return iter(lambda: self._lookahead.popleft() if self._lookahead else next(self._unread, None), None)

    def _parse_times(self, parser: TableParser, grid: Grid) -> tuple[Row, Timestamps]:
        def resolve_abbreviation(abbreviation: str) -> int | None:
            offset = find_abbreviation_offset(abbreviation, parser.zone)
            return MISSING if offset is None and self._state.options.timezone else offset

        return (texts := parser.layout.time.get_texts(grid)), parse_timestamps(texts, resolve_abbreviation)

    def _parse_rows(self, parser: TableParser, grid: Grid, texts: Row, timestamps: Timestamps) -> None:
        if len(grid):
            parser.parse_rows(grid, texts, timestamps)
            check_unreadable_rows(self._state.report, max(20000, self._state.report.rows))

    def _find_boundary(self, parser: TableParser, grid: Grid, timestamps: Timestamps) -> int | None:
        """The index of the first row that changes how the following rows are parsed."""
        time = parser.layout.time
        is_data = timestamps.has_date & ((timestamps.seconds != MISSING) | (not time.uses_section_date))
        for row in np.flatnonzero(~is_data).tolist():
            cells = grid.get_row(row)
            if any(cells) and _normalize_row(cells) != _normalize_row(parser.layout.header.cells):
                self._parse_remark(cells, grid.lines[row])
                changed = (self._pond, self._zone) != (parser.title_pond, parser.zone)
                changed |= time.uses_section_date and self._date != time.section_date
                if changed or self._starts_table(grid, row):
                    return row
        return None

    def _starts_table(self, grid: Grid, row: int) -> bool:
        following = map(grid.get_row, range(row + 1, min(row + LOOKAHEAD_ROWS, len(grid))))
        return starts_table(grid.get_row(row), following, self._state.overrides)

    def _start_next_table(self, parser: TableParser, grid: Grid, row: int) -> TableParser:
        rest = grid[row + 1 :]
        if self._starts_table(grid, row):
            # Include the previous row, which may group the columns.
            grid = _extend_grid(grid[max(row - 1, 0) :], self._iter_grids(), _SAMPLE_ROWS)
            header = build_header(grid.get_first_rows(4), min(row, 1))
            parser, rest = self._create_parser(header, grid), grid[header.first_data_row :]
        # Small grids, since a grid's remainder is parsed again after each boundary.
        starts = range(0, len(rest), _SAMPLE_ROWS)
        self._lookahead.extendleft(rest[start : start + _SAMPLE_ROWS] for start in reversed(starts))
        layout = self._apply_section_date(parser.layout)
        return replace(
            parser, layout=layout, title_pond=self._pond, zone=self._zone, zone_source=self._zone_source
        )

    def _apply_section_date(self, layout: Layout) -> Layout:
        if not layout.time.uses_section_date:
            return layout
        self._state.dates.apply_heading_format(self._date_label)
        return replace(layout, time=replace(layout.time, section_date=self._date))

    def _parse_remark(self, cells: Row, line: int) -> None:
        """A row outside the table may name the pond, the date or the time zone."""
        texts = [text for text in cells if text]
        if len(texts) <= 4 and (date := parse_date_remark(" ".join(texts))):
            self._date, self._date_label = date
        if not texts or len(texts) > 3 or is_header(cells, self._state.overrides):
            return
        titles = texts if len(texts) == 1 else [f"{texts[0].rstrip(':')}: {texts[1]}", " ".join(texts)]
        if len(texts) < 3 and not any(map(parse_pond_title, texts[1:])):
            self._pond = next(filter(None, map(parse_pond_title, titles)), self._pond)
        if _ZONE_REMARK.search(remark := " ".join(texts)[:200]) and not _DOWNLOAD_REMARK.search(remark):
            self._update_zone(remark, self._sheet.format_location(line))

    def _update_zone(self, text: str, location: str) -> None:
        try:
            if not self._state.options.timezone and (zone := find_zone_in_text(text, self._state.farm_zone)):
                self._zone, self._zone_source = zone, f"as {truncate_text(text)!r} says"
        except InvalidInputError as error:
            hint = "add --file-timezone with a name such as Asia/Shanghai, or an offset such as +08:00"
            raise ParseError(location, text, f"has no usable time zone: {error}; {hint}") from None

    def _create_parser(self, header: Header, grid: Grid) -> TableParser:
        state, sheet, location = self._state, self._sheet, self._sheet.format_location(grid.lines[header.row])
        sample = grid[header.first_data_row : header.first_data_row + _SAMPLE_ROWS]
        next_headers = (i for i in range(1, len(sample)) if self._starts_table(sample, i))
        layout = build_layout(header, sample[: next(next_headers, None)], state.overrides, location)
        layout = self._apply_section_date(layout)
        for usage in layout.describe_columns():
            state.report.add_column(usage)
        state.dates.apply_heading_format(layout.time_heading)
        self._update_zone(layout.time_heading, location)
        cells = [text for index in layout.value_columns for text in sample.get_column(index)]
        mark = state.options.decimal or detect_decimal_mark(cells)
        if sheet.name is not None and mark == "comma":
            mark = None  # a workbook's numeric cells have a point, whatever its text cells have
        zone = self._zone, self._zone_source
        return TableParser(state, sheet, layout, self._separator, mark, self._pond, *zone)


def _normalize_row(cells: Row) -> str:
    return "\n".join(cells).rstrip().casefold()

"""Splits delimited text into grids of cells."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat, zip_longest
from typing import Self, TextIO

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.files.options import MAX_COLUMNS, MAX_LINE_LENGTH
from pondcast.files.report import ParseError
from pondcast.protocols.timestamps import Integers

type Row = Sequence[str]
ALIGNED = "  "  # as a separator: two or more spaces, so that a cell may contain one
BLOCK_CHARACTERS = 2**19
# Web exports write ="2025-03-14" to prevent a spreadsheet from converting the cell.
_TEXT_FORMULA = re.compile(r'(?<![^,;\t\n])=("[^"\n]+")(?![^,;\t\n])')
_SPACE_IN_UNIT = re.compile(r"(?i)(\bdeg\.?|°|%) (?=(?:[CF]|sat)\b)")
_CSV_BATCH_ROWS = 5000
_MAX_LINES_PER_CELL = 100


@dataclass(frozen=True, slots=True)
class Grid:
    columns: Sequence[Sequence[str]]  # short rows are padded with empty cells
    lines: Integers  # the line number at which each row starts
    widths: Integers  # each row's cell count before padding
    unterminated_line: int = 0  # the number of the file's last line, if it has no line terminator

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> Self:
        columns = [column[rows] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows], widths=self.widths[rows])

    def __add__(self, other: Grid) -> Grid:
        width = max(len(self.columns), len(other.columns))
        columns = [[*self.get_column(index), *other.get_column(index)] for index in range(width)]
        lines, widths = np.append(self.lines, other.lines), np.append(self.widths, other.widths)
        return Grid(columns, lines, widths, other.unterminated_line)

    def get_column(self, index: int) -> Sequence[str]:
        return self.columns[index] if index < len(self.columns) else [""] * len(self)

    def get_row(self, index: int) -> list[str]:
        return [column[index].strip() for column in self.columns[: self.widths[index]]]

    def get_first_rows(self, count: int) -> list[list[str]]:
        return [self.get_row(index) for index in range(min(count, len(self)))]


def get_cell(row: Row, index: int) -> str:
    return row[index] if index < len(row) else ""


def tokenize_file(file: TextIO, separator: str) -> Iterator[Grid]:
    """`file` must use universal newlines."""
    line, is_aligned = 1, separator == ALIGNED
    separator = "\t" if is_aligned else separator
    while block := _read_block(file):
        if separator == " ":
            block = _SPACE_IN_UNIT.sub(r"\1", block)
        if is_aligned:
            block = "\n".join(re.sub("  +", "\t", text.strip(" ")) for text in block.split("\n")) or "\n"
        if '="' in block:
            block = _TEXT_FORMULA.sub(r"\1", block)
        lines = block.removesuffix("\n").split("\n")
        if max(map(len, lines)) > MAX_LINE_LENGTH:
            line += next(index for index, text in enumerate(lines) if len(text) > MAX_LINE_LENGTH)
            raise InvalidInputError(f"line {line} is over the limit of {MAX_LINE_LENGTH:,} characters")
        unterminated_line = 0 if block.endswith("\n") else line + len(lines) - 1
        can_split = '"' not in block and separator != " "
        if can_split and len(counts := set(map(str.count, lines, repeat(separator)))) == 1:
            # Several times faster than the csv module, which builds a list for each row.
            _check_width(width := counts.pop() + 1, line)
            cells = separator.join(lines).split(separator)
            columns = [cells[index::width] for index in range(width)]
            yield Grid(columns, line + np.arange(len(lines)), np.full(len(lines), width), unterminated_line)
        else:
            yield from _parse_csv(block, separator, line, unterminated_line)
        line += len(lines)


def _read_block(file: TextIO) -> str:
    """Read whole lines, ending outside any quoted cell."""
    block = file.read(BLOCK_CHARACTERS) + file.readline(MAX_LINE_LENGTH + 1)
    quote_count = block.count('"')
    for _ in range(_MAX_LINES_PER_CELL):
        if quote_count % 2 == 0:
            break
        line = file.readline(MAX_LINE_LENGTH + 1)
        block, quote_count = block + line, quote_count + line.count('"')
    # Loggers pad with NUL after a power failure, and concatenated files keep their byte-order marks.
    return block and (block.replace("\0", "").replace("\ufeff", "") or "\n")


def _parse_csv(block: str, separator: str, first_line: int, unterminated_line: int) -> Iterator[Grid]:
    reader, lines_read = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True), 0
    try:
        while rows := list(islice(reader, _CSV_BATCH_ROWS)):
            lines = first_line + lines_read + np.arange(len(rows))
            if reader.line_num - lines_read > len(rows):
                newline_counts = np.array(["".join(row).count("\n") for row in rows])
                lines += np.cumsum(newline_counts) - newline_counts
                for index in np.flatnonzero(newline_counts):
                    _check_quotes(rows[index], separator, int(lines[index]))
            widths, lines_read = np.fromiter(map(len, rows), np.int64, len(rows)), reader.line_num
            _check_width(int(widths.max()), int(lines[widths.argmax()]))
            yield Grid(list(zip_longest(*rows, fillvalue="")), lines, widths, unterminated_line)
    except csv.Error:
        raise InvalidInputError(f"unclosed quote before line {first_line + reader.line_num}") from None


def _check_quotes(row: Row, separator: str, line: int) -> None:
    """Distinguish an unclosed quote, which encloses data rows, from a multiline note."""
    for first, *rest in (cell.split("\n") for cell in row):
        for text in rest:
            if text.count(separator) >= max(1, len(row) - 1) and sum(map(str.isdigit, text)) >= 8:
                raise ParseError(f"line {line}", '"' + first, "opens a quote around the next rows; close it")


def _check_width(width: int, line: int) -> None:
    if width > MAX_COLUMNS:
        raise InvalidInputError(f"line {line} has {width:,} columns, over the limit of {MAX_COLUMNS}")

"""Header detection, and the --column overrides."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import QUANTITIES, find_quantity, normalize_spelling
from pondcast.domain.units import find_conversion, get_conversion, normalize_unit
from pondcast.files.headings import (
    ValueColumn,
    find_role,
    is_time_heading,
    parse_heading,
    parse_pond_title,
    parse_unit_heading,
)
from pondcast.files.options import MAX_PREAMBLE_CELLS
from pondcast.files.report import truncate_text
from pondcast.files.time_of_day import parse_time_of_day
from pondcast.files.tokenizer import Row, get_cell
from pondcast.protocols.payloads.native import parse_name
from pondcast.protocols.timestamps import parse_timestamps

_OVERRIDE_ROLES = ("time", "pond", "probe", "skip")
TIME_FORMAT_ROLES = ("time:hours", "time:hh.mm")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")
_MEASUREMENT = re.compile(r"[-+]?\d*[.,]\d+")
_MAX_HEADER_ROWS = 4
LOOKAHEAD_ROWS = 12


@dataclass(frozen=True, slots=True)
class Header:
    cells: Row  # verbatim; empty if the file has no header
    names: list[str]  # blanks are filled from the row above
    row: int
    first_data_row: int
    units: Row = ()
    ponds: Row = ()  # from a row above that groups the columns

    def get_heading(self, index: int) -> str:
        name, unit = get_cell(self.names, index), get_cell(self.units, index).strip("()[]")
        has_unit = normalize_unit(unit) and normalize_spelling(unit) != normalize_spelling(name)
        return f"{name} ({unit})" if has_unit else name


class ColumnOverrides:
    """The --column options: HEADING=MEANING, where HEADING may be a column number."""

    def __init__(self, options: Sequence[str]) -> None:
        self._meanings, self._unmatched = dict[str, ValueColumn | str](), dict[str, str]()
        for option in options:
            heading, _, meaning = option.rpartition("=")
            if not (key := _normalize_heading(heading)):
                raise InvalidInputError(f"--column {truncate_text(option)!r} must look like 'field1=do'")
            self._meanings[key], self._unmatched[key] = _parse_meaning(meaning), truncate_text(heading)
        self.has_column_numbers = any(map(str.isdigit, self._meanings))

    def get_by_heading(self, heading: str) -> ValueColumn | str | None:
        return None if heading.isdigit() else self._meanings.get(_normalize_heading(heading))

    def match_column(self, header: Header, index: int) -> ValueColumn | str | None:
        names = str(index + 1), header.get_heading(index), header.names[index], get_cell(header.cells, index)
        for key in map(_normalize_heading, names):
            if key in self._meanings:
                self._unmatched.pop(key, None)
                return self._meanings[key]
        return None

    def match_parameter(self, name: str) -> ValueColumn | str | None:
        """In long format, a parameter's name takes the place of a heading."""
        self._unmatched.pop(_normalize_heading(name), None)
        return self._meanings.get(_normalize_heading(name))

    def check_all_matched(self) -> None:
        for heading in self._unmatched.values():
            raise InvalidInputError(f"--column names {heading!r}, and the file has no such column")


def find_header(rows: Sequence[Row], overrides: ColumnOverrides) -> Header | None:
    """The first row that names a quantity, and either names the time or is followed by readings."""
    cell_counts = accumulate(sum(map(bool, row)) for row in rows)
    for index, row in enumerate(rows):
        if next(cell_counts) > MAX_PREAMBLE_CELLS:
            break
        if starts_table(row, rows[index + 1 : index + LOOKAHEAD_ROWS], overrides):
            return build_header(rows, index)
        if header := _build_pond_columns_header(rows, index):
            return header
        if (columns := _find_value_columns(row, overrides)) and not _contains_date(row):
            for below in rows[index + 1 : index + _MAX_HEADER_ROWS]:
                if _find_value_columns(below, overrides):
                    break
                if _contains_date(below) and any(_NUMBER.fullmatch(get_cell(below, i)) for i in columns):
                    return build_header(rows, index)
    # Only here do a unit alone and a legend count: above, they would turn a unit row into a header.
    header = find_unrecognized_header(rows)
    names = header.names if header else []
    is_usable = _find_value_columns(names, overrides) or any(map(parse_unit_heading, names))
    return header if is_usable or overrides.has_column_numbers else None


def starts_table(row: Row, following: Iterable[Row], overrides: ColumnOverrides) -> bool:
    """Whether `row` is a header, and not an undated data row with a quantity's name in one of its cells."""
    if not is_header(row, overrides):
        return False
    columns = _find_value_columns(row, overrides)
    cells = [get_cell(below, index) for below in following if _contains_date(below) for index in columns]
    return any(map(_NUMBER.fullmatch, cells)) or not any(map(parse_heading, cells))


def is_header(row: Row, overrides: ColumnOverrides) -> bool:
    has_time = any(is_time_heading(text) or overrides.get_by_heading(text) == "time" for text in row)
    if len(row) < 2 or not has_time or any(map(_MEASUREMENT.fullmatch, row)):
        return False
    return bool(_find_value_columns(row, overrides)) and not _contains_date(row)


def find_unrecognized_header(rows: Sequence[Row]) -> Header | None:
    """The row above the first one that has a date and a number, or an empty header."""
    for index, row in enumerate(rows):
        if len(row) > 1 and any(map(_NUMBER.fullmatch, row)) and _contains_date(row):
            candidates = [above for above in range(index) if sum(map(bool, rows[above])) > 1]
            if candidates and not _contains_date(rows[candidates[-1]]):
                # Rows of units or field widths may lie between the header and the data.
                named = [i for i in candidates[-_MAX_HEADER_ROWS:] if any(map(is_time_heading, rows[i]))]
                same_width = [i for i in named if len(rows[i]) == len(rows[candidates[-1]])]
                return build_header(rows, same_width[0] if same_width else candidates[-1])
            return Header([], [""] * len(row), index, index)
    return None


def _contains_date(row: Row) -> bool:
    # Five digits are more often a device's serial number than a spreadsheet date.
    cells = [c for c in row if sum(map(str.isdigit, c[:40])) >= 3 and not re.fullmatch(r"\d{5}", c)]
    return bool(cells and parse_timestamps(cells).has_date.any())


def _find_value_columns(row: Row, overrides: ColumnOverrides) -> list[int]:
    meanings = (overrides.get_by_heading(text) or parse_heading(text) for text in row)
    indexes = [index for index, meaning in enumerate(meanings) if isinstance(meaning, ValueColumn)]
    if not indexes and len(row) > 2 and {"parameter", "value"} <= set(roles := list(map(find_role, row))):
        return [roles.index("value")]
    return indexes


def build_header(rows: Sequence[Row], index: int) -> Header:
    row, above = rows[index], rows[index - 1] if index else []
    below = rows[index + 1] if index + 1 < len(rows) and not _contains_date(rows[index + 1]) else []
    # A title is alone in the first column, and does not group the columns below it.
    if not any(above[1:]) or _contains_date(above):
        above = []
    groups = [get_cell(above, column) for column in range(len(row))]
    names = [text or ("" if parse_pond_title(groups[i]) else groups[i]) for i, text in enumerate(row)]
    names = [_apply_legend(name, rows[:index]) for name in names]
    ponds = [parse_pond_title(group) or "" for group in _unmerge_cells(groups)]
    for i, group in enumerate(map(normalize_spelling, groups)):
        if group in ("air", "weather") and (column := parse_heading(names[i])) and column.is_bare_temperature:
            names[i] = f"{groups[i] if group == 'air' else 'air'} {names[i]}"
    if any(parse_time_of_day(text) is not None for text in above[1:]):
        names = _join_header_rows(names, names, _unmerge_cells(groups))
    if sum(map(_is_qualifier, below)) > 1:
        padded = [*row, *[""] * (len(below) - len(row))]
        names = _join_header_rows(padded, _unmerge_cells(padded), below)
        return Header(row, names, index, index + 2, ponds=ponds)
    has_units = any(
        normalize_unit(unit) and (column := parse_heading(name)) and find_conversion(column.quantity, unit)
        for name, unit in zip(names, below, strict=False)
    )
    return Header(row, names, index, index + 1 + has_units, below if has_units else (), ponds)


def _apply_legend(name: str, preamble: Sequence[Row]) -> str:
    """The description of a coded heading, from a line such as "# field1 = Dissolved oxygen (mg/L)"."""
    if not re.search(r"\d", name) or parse_heading(name):
        return name
    code = r"[\W_]+".join(map(re.escape, re.findall(r"[^\W_]+", name)))
    entry = re.compile(rf"(?i)\W*{code}[\s:=-]+(.+)")
    matches = (entry.fullmatch(" ".join(row).strip()) for row in preamble)
    return next((match[1] for match in matches if match and parse_heading(match[1])), name)


def _build_pond_columns_header(rows: Sequence[Row], index: int) -> Header | None:
    """The header of a table with one column per pond, whose title names the quantity."""
    row = rows[index]
    if any(map(is_time_heading, row)) and any(map(parse_pond_title, row)) and not _contains_date(row):
        for title in reversed(rows[max(index - _MAX_HEADER_ROWS, 0) : index]):
            if len(texts := [text for text in title if text]) == 1 and parse_heading(texts[0]):
                return Header(row, _join_header_rows(row, texts * len(row), row), index, index + 1)
    return None


def _is_qualifier(text: str) -> bool:
    return parse_time_of_day(text) is not None or bool(parse_pond_title(text))


def _join_header_rows(names: Row, quantities: Row, qualifiers: Row) -> list[str]:
    """One row names the quantities, and the other the times of day or the ponds."""
    padded = [get_cell(qualifiers, index) for index in range(len(names))]
    return [
        f"{quantity} {qualifier}"
        if _is_qualifier(qualifier) and parse_heading(quantity)
        else name or qualifier
        for name, quantity, qualifier in zip(names, quantities, padded, strict=True)
    ]


def _unmerge_cells(row: Row) -> list[str]:
    """A merged cell is saved in its first column only."""
    return list(accumulate(row, lambda previous, text: text or previous, initial=""))[1:]


def _normalize_heading(heading: str) -> str:
    return " ".join(heading.casefold().split())


def _parse_meaning(text: str) -> ValueColumn | str:
    """Parse a role, or QUANTITY[:UNIT][@POND[/PROBE]][ at HH:MM]."""
    if (role := normalize_spelling(text).replace("date", "time")) in _OVERRIDE_ROLES:
        return role
    if text.lower() in TIME_FORMAT_ROLES:
        return text.lower()
    prefix, _, suffix = text.rpartition(" at ")
    seconds = parse_time_of_day(suffix) if prefix else None
    measurement, _, target = (text if seconds is None else prefix).partition("@")
    (name, _, unit), (pond, _, probe) = measurement.partition(":"), target.partition("/")
    if (quantity := find_quantity(name)) is None:
        choices = ", ".join((*_OVERRIDE_ROLES, *QUANTITIES))
        raise InvalidInputError(f"a column cannot be {truncate_text(name)!r}; use one of {choices}")
    conversion = get_conversion(quantity, unit)
    labels = parse_name("pond", pond) or None, parse_name("probe", probe) or None
    return ValueColumn(conversion.quantity, conversion, unit, *labels, is_override=True, time_of_day=seconds)

"""Assigns a use to each column of a table."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import OXYGEN_QUANTITIES, QUANTITIES, WEATHER_NAMES, normalize_spelling
from pondcast.domain.times import HOUR
from pondcast.domain.units import Conversion, find_conversion
from pondcast.files.header import TIME_FORMAT_ROLES, ColumnOverrides, Header
from pondcast.files.headings import (
    ValueColumn,
    find_role,
    parse_heading,
    parse_unit_heading,
    resembles_oxygen,
)
from pondcast.files.report import ColumnUsage, ParseError, truncate_text
from pondcast.files.time_columns import TimeColumns, detect_time_columns
from pondcast.files.time_of_day import format_time_of_day
from pondcast.files.tokenizer import Grid, get_cell
from pondcast.protocols.timestamps import MISSING, parse_timestamps

type _Columns = dict[int, ValueColumn]
_LABEL_GROUPS = (("pond", "site"), ("probe", "device"), ("flags",))  # each in order of precedence
_RAW_SIGNAL = re.compile(r"m?v(olts?)?|ma|raw|counts?|adc", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Layout:
    header: Header
    time: TimeColumns
    labels: dict[str, int]  # column indexes by role
    quantities: _Columns
    skip_reasons: dict[int, str]
    possible_oxygen: list[int]  # unused columns that may contain oxygen

    @property
    def value_columns(self) -> list[int]:
        return [self.labels["value"]] if "value" in self.labels else list(self.quantities)

    @property
    def is_export(self) -> bool:
        return self.labels.keys() == {"pond", "probe", "flags"}

    @property
    def time_heading(self) -> str:
        return " ".join(map(self.header.get_heading, self.time.indexes))

    def describe_columns(self) -> Iterator[ColumnUsage]:
        roles = {i: role for role, i in self.labels.items()} | dict.fromkeys(self.time.indexes, "time")
        for index, name in enumerate(self.header.names):
            heading = truncate_text(self.header.get_heading(index)) or f"column {index + 1}"
            if index in self.quantities:
                yield describe_value_column(heading, self.quantities[index])
            elif index in roles:
                yield ColumnUsage(heading, roles[index], self.time.describe_column(index))
            elif name:
                yield ColumnUsage(heading, None, self.skip_reasons.get(index, ""))


def describe_value_column(heading: str, column: ValueColumn) -> ColumnUsage:
    unit = QUANTITIES[column.quantity].unit
    if column.conversion != Conversion(column.quantity):
        unit = f"converted from {column.unit} to {unit}"
    elif unit and not column.unit:
        unit = f"assumed to be in {unit}"
    details = [unit, column.pond and f"pond {column.pond}", column.probe and f"probe {column.probe}"]
    if column.time_of_day is not None:
        details.append(f"taken as measured at {format_time_of_day(column.time_of_day)}")
    return ColumnUsage(heading, column.quantity, ", ".join(filter(None, details)))


def build_layout(header: Header, sample: Grid, overrides: ColumnOverrides, location: str) -> Layout:
    """`sample` contains the first data rows. `location` is the header's, for error messages."""
    quantities, forced_roles, others = dict[int, ValueColumn](), dict[int, str](), dict[int, str]()
    for index, name in enumerate(header.names):
        if isinstance(meaning := overrides.match_column(header, index), str):
            forced_roles[index] = meaning
        elif column := meaning or _parse_column(header, index):
            quantities[index] = replace(column, pond=column.pond or get_cell(header.ponds, index) or None)
        else:
            others[index] = name
    for index, column in _parse_unit_columns(header, others, quantities).items():
        quantities[index] = column
        del others[index]
    labels = _assign_labels(forced_roles, others, is_long_format=not quantities)
    forced_times = {index: header.names[index] for index, role in forced_roles.items() if role == "time"}
    others = {index: name for index, name in others.items() if index not in labels.values()}
    formats = {index: role for index, role in forced_roles.items() if role in TIME_FORMAT_ROLES}
    hints = {index: header.get_heading(index) for index in range(len(header.names))} | formats
    candidates = (forced_times or others) | dict.fromkeys(formats, "time")
    if (time := detect_time_columns(candidates, hints, sample, bool(forced_times), location)) is None:
        raise ParseError(location, ", ".join(header.names), "has no time column; add --column NAME=time")
    time = time.detect_forward_fill(sample, labels.get("pond", labels.get("site")))
    skip_reasons = {index: "as --column says" for index, role in forced_roles.items() if role == "skip"}
    selected = _select_columns(_infer_air_temperature(quantities), header, location, skip_reasons)
    if not selected and "value" not in labels:
        raise InvalidInputError(f"{location}: no remaining column contains a known quantity")
    unused = {index: name for index, name in others.items() if index not in time.indexes}
    possible_oxygen = list(_find_possible_oxygen(header, unused, quantities, selected))
    layout = Layout(header, time, labels, selected, skip_reasons, possible_oxygen)
    _check_single_table(layout, sample, unused, location)
    _check_24_hour_clock(layout, sample, location)
    if not time.uses_section_date:
        _check_no_unused_key(layout, sample, unused, location)
    return layout


def _parse_unit_columns(header: Header, others: dict[int, str], named: _Columns) -> _Columns:
    """Columns headed by a unit alone, for the quantities that no other column may contain."""
    columns = {i: column for i in others if (column := parse_unit_heading(header.get_heading(i)))}
    counts = Counter(column.quantity for column in (columns | named).values())
    return {index: column for index, column in columns.items() if counts[column.quantity] == 1}


def _find_possible_oxygen(
    header: Header, unused: dict[int, str], named: _Columns, selected: _Columns
) -> Iterator[int]:
    used = [column for column in selected.values() if column.quantity in OXYGEN_QUANTITIES]
    yield from (index for index in unused if resembles_oxygen(header.get_heading(index), bool(used)))
    for index, column in named.items():
        if column.quantity in OXYGEN_QUANTITIES and index not in selected:
            # An adjusted value, or one in another unit, repeats a used column. Any other may be a second probe.
            is_copy = column.is_adjusted or all(column.conversion != other.conversion for other in used)
            if not (used and is_copy):
                yield index


def _check_single_table(layout: Layout, sample: Grid, unused: dict[int, str], location: str) -> None:
    for index, name in unused.items():
        for used in layout.time.indexes if name else ():
            if name == layout.header.names[used] and sample.get_column(index) != sample.get_column(used):
                cause = f"heads columns {used + 1} and {index + 1}, as in side-by-side tables"
                raise ParseError(location, name, f"{cause}; add --column NUMBER=skip for all but one")


def _check_24_hour_clock(layout: Layout, sample: Grid, location: str) -> None:
    """If 01:00 follows 12:45 on the same date, day and night are indistinguishable."""
    parsed = parse_timestamps(layout.time.get_texts(sample))
    complete = parsed.has_date & (parsed.seconds != MISSING)
    hours, dates = parsed.seconds[complete] // HOUR, parsed.date_keys[:, complete]
    rollovers = (np.diff(hours) == -11) & ~np.diff(dates).any(axis=0)
    if rollovers.sum() > 1 and set(hours.tolist()) == set(range(1, 13)):
        raise ParseError(location, layout.time_heading, "has a 12-hour clock without AM or PM; use 24 hours")


def _check_no_unused_key(layout: Layout, sample: Grid, unused: dict[int, str], location: str) -> None:
    """Rows of several ponds, depths or times of day must not be merged as duplicates."""
    labels = map(sample.get_column, layout.labels.values())
    keys = list(zip(layout.time.get_texts(sample), *labels, strict=True))
    rows = set(zip(keys, *map(sample.get_column, layout.value_columns), strict=True))
    for index in unused if 1 < len(set(keys)) <= 0.6 * len(rows) else ():
        cells = sample.get_column(index)
        if 2 * len(set(cells)) <= len(cells) and len(set(zip(keys, cells, strict=True))) >= len(rows):
            hint = " or ".join(f"--column {index + 1}={role}" for role in ("pond", "probe", "skip"))
            raise ParseError(location, unused[index], f"distinguishes rows with the same time; add {hint}")


def _parse_column(header: Header, index: int) -> ValueColumn | None:
    column, unit = parse_heading(header.names[index]), get_cell(header.units, index)
    # The heading's unit takes precedence over the unit row, which often has a placeholder under pH.
    if column and (column.unit or (column.quantity == "ph" and not _RAW_SIGNAL.fullmatch(unit))):
        return column
    if column and unit and find_conversion(column.quantity, unit) == Conversion(column.quantity):
        return replace(column, conversion=Conversion(column.quantity), unit=unit)
    return parse_heading(header.get_heading(index))


def _assign_labels(forced: dict[int, str], others: dict[int, str], is_long_format: bool) -> dict[str, int]:
    indexes = {find_role(name): index for index, name in reversed(others.items())}
    # InfluxDB writes a column "result" before "_value".
    indexes.update(("value", index) for index, name in others.items() if normalize_spelling(name) == "value")
    indexes |= {role: index for index, role in forced.items()}
    roles = [next((role for role in group if role in indexes), "") for group in _LABEL_GROUPS]
    if is_long_format and "parameter" in indexes:
        roles += ("parameter", "value", "unit")
    return {role: indexes[role] for role in roles if role in indexes}


def _infer_air_temperature(columns: _Columns) -> _Columns:
    """If every other column is weather, a bare "temperature" is the air's."""
    others = {column.quantity for column in columns.values() if not column.is_bare_temperature}
    if not others - {"pressure"} or not others <= WEATHER_NAMES - {"air_temp"}:
        return columns
    return columns | {
        index: replace(column, quantity="air_temp", conversion=find_conversion("air_temp", column.unit))
        for index, column in columns.items()
        if column.is_bare_temperature
    }


def _select_columns(columns: _Columns, header: Header, location: str, skipped: dict[int, str]) -> _Columns:
    """Select one column for each quantity of each probe, and add the others to `skipped`."""
    selected: dict[tuple[str, str | None, str | None, int | None], int] = {}
    for index in sorted(columns, key=lambda index: (not columns[index].conversion, columns[index].rank)):
        column, heading, option = columns[index], header.get_heading(index), f"--column {index + 1}="
        quantity = column.quantity
        best = selected.get(key := (quantity, column.pond, column.probe, column.time_of_day))
        if column.conversion is None:
            if best is None and quantity not in WEATHER_NAMES and not _RAW_SIGNAL.fullmatch(column.unit):
                hint = f"add {option}{quantity}:UNIT, or {option}skip"
                raise ParseError(location, heading, f"has an unknown unit; {hint}")
            skipped[index] = f"the unit {truncate_text(column.unit)!r} is unknown"
        elif best is None:
            selected[key] = index
        elif columns[best].rank == column.rank:
            cause = f"in column {index + 1} is {quantity}, and so is column {best + 1}"
            hint = f"add {option}skip, or give each its pond or probe, as in {option}{quantity}@POND/PROBE"
            raise ParseError(location, heading, f"{cause}; {hint}")
        else:
            skipped[index] = f"{quantity} is taken from {truncate_text(header.get_heading(best))!r}"
    return {index: columns[index] for index in sorted(selected.values())}

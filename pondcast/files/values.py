"""Parses cells as numbers."""

import re
import unicodedata
from contextlib import suppress

import msgspec
import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.series import Values
from pondcast.domain.units import Conversion, find_conversion
from pondcast.files.headings import ValueColumn
from pondcast.files.options import DecimalMark
from pondcast.files.report import ParseError, RowLocator
from pondcast.files.tokenizer import Row
from pondcast.protocols.payloads.native import parse_quantity_value
from pondcast.protocols.timestamps import Integers, factorize_cells

_JSON_DECODER = msgspec.json.Decoder(list[float | None])
_NUMBER_AND_UNIT = re.compile(r"'?([-+]?(?:\d[\d.,' ]*\d|\d|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(\D.{0,12})?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+")


class _AmbiguousNumberError(Exception):
    pass


def detect_decimal_mark(cells: Row) -> DecimalMark | None:
    """The mark of the unambiguous numbers, if they all have the same one."""
    unambiguous = (text for text in map(str.strip, cells) if not _AMBIGUOUS.fullmatch(text))
    marks = {match[1] for match in map(_DECIMAL.fullmatch, unambiguous) if match}
    return None if len(marks) != 1 else "comma" if "," in marks else "point"


def has_split_numbers(cells: Row) -> bool:
    """Whether unquoted decimal commas may have split numbers into two cells."""
    return bool(re.search(r",[-+]?\d+,\d+,", f",{','.join(cells)},"))


def describe_shifted_row(cell_count: int, heading_count: int) -> str:
    cause = f"has {cell_count} cells under {heading_count} headings"
    return f"{cause}: unquoted decimal commas shift the columns; use semicolon separators or decimal points"


def parse_numbers(
    cells: Row, column: ValueColumn, mark: DecimalMark | None, locate: RowLocator
) -> tuple[Values, Integers]:
    """The values in the canonical unit, with NaN for none, and the indexes of the invalid cells."""
    assert column.conversion
    if not (joined := "".join(cells)):
        return np.full(len(cells), np.nan), np.empty(0, np.int64)
    if mark != "comma" and "_" not in joined:
        with suppress(ValueError):
            return _convert_values(_parse_plain_numbers(cells), column.conversion), np.empty(0, np.int64)
    distinct, codes = factorize_cells(cells)
    values, invalid = np.full(len(distinct), np.nan), np.zeros(len(distinct), bool)
    for code, text in enumerate(distinct):
        try:
            values[code] = _parse_cell(text, column.conversion, mark)
        except InvalidInputError:
            invalid[code] = True
        except _AmbiguousNumberError:
            hint = "--decimal comma if it has three decimals, or --decimal point if it is in the thousands"
            raise ParseError(locate(cells.index(text))[0], text, f"is ambiguous; add {hint}") from None
    return _convert_values(values, Conversion(column.quantity))[codes], np.flatnonzero(invalid[codes])


def _parse_plain_numbers(cells: Row) -> Values:
    """Most columns are valid as a JSON array, which msgspec parses several times faster than `float`."""
    with suppress(msgspec.DecodeError):
        items = cells if all(cells) else [text or "null" for text in cells]
        # A cell that contains a comma becomes two items.
        if len(values := _JSON_DECODER.decode(f"[{','.join(items)}]")) == len(cells):
            return np.array(values, float)
    return np.array([float(text or "nan") for text in cells])


def _convert_values(values: Values, conversion: Conversion) -> Values:
    if conversion != Conversion(conversion.quantity):
        distinct, codes = np.unique(values, return_inverse=True)
        values = np.array(list(map(conversion, distinct.tolist())))[codes]
    # Adding zero turns -0.0 into 0.0, so that equal values are stored identically.
    return np.where(np.isfinite(values), values + 0.0, np.nan)


def _parse_cell(text: str, conversion: Conversion, mark: DecimalMark | None) -> float:
    text = unicodedata.normalize("NFKC", text[:100].replace("º", "°")).replace("−", "-").strip()
    if "_" in text:
        raise InvalidInputError(text)
    if match := _NUMBER_AND_UNIT.fullmatch(text):
        text, unit = match.groups()
        if unit and unit not in ("°", "."):
            own = find_conversion(conversion.quantity, unit) if re.search(r"\w|[%‰]", unit) else None
            if own is None or own.quantity != conversion.quantity:
                raise InvalidInputError(text)
            conversion = own
        text = _normalize_separators(text, conversion, mark)
    value = parse_quantity_value(conversion.quantity, text)
    return np.nan if value is None else conversion(value)


def _normalize_separators(text: str, conversion: Conversion, mark: DecimalMark | None) -> str:
    if _AMBIGUOUS.fullmatch(text):
        # Oxygen never reaches 1,000 mg/L, but pressure reaches 1,000 hPa.
        may_be_thousands = conversion(1000) < QUANTITIES[conversion.quantity].high
        if may_be_thousands and mark is None and "," in text:
            raise _AmbiguousNumberError
        if not may_be_thousands or ("," in text) == (mark == "comma"):
            return text.replace(",", ".")
    if grouped := _GROUPED.fullmatch(text):
        return f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    return text.replace(",", ".")

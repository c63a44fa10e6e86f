"""Rejects columns whose values contradict the assumed unit."""

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.files.headings import ValueColumn
from pondcast.files.report import ParseError, RowLocator

# A range above the default unit's, the unit that it suggests, and the --column meaning for that unit.
_ALTERNATIVE_UNITS = {
    "do": (35, 300, "% saturation", "do_pct"),
    "water_temp": (45, 110, "°F", "water_temp:F"),
    "air_temp": (60, 125, "°F", "air_temp:F"),
}
_MIN_VALUES = 8
_THERMOMETER_SENTINEL = 85


def check_default_unit(index: int, column: ValueColumn, values: Values, locate: RowLocator) -> None:
    if column.unit or column.is_override or column.quantity not in _ALTERNATIVE_UNITS:
        return
    (low, high, unit, meaning), option = _ALTERNATIVE_UNITS[column.quantity], f"--column {index + 1}="
    rows = np.flatnonzero((values > low) & (values < high) & (values != _THERMOMETER_SENTINEL)).tolist()
    if len(rows) >= max(_MIN_VALUES, 0.8 * np.count_nonzero(~np.isnan(values))):
        hint = f"add {option}{meaning} if so, or {option}{column.quantity} to keep them as faults"
        raise ParseError(locate(rows[0])[0], f"{values[rows[0]]:g}", f"and others look like {unit}; {hint}")


def check_percent_scale(index: int, column: ValueColumn, values: Values, locate: RowLocator) -> None:
    """A workbook stores 0.85 in a cell that displays 85%."""
    is_percent = column.quantity in ("do_pct", "humidity")
    if is_percent and not column.is_override and 0.3 < np.fmax.reduce(values) < 2.5:
        row, option = int(np.nanargmax(values)), f"--column {index + 1}={column.quantity}"
        hint = f"add {option}:100 if it means {values[row]:.0%}, or {option} if it means {values[row]:g}%"
        raise ParseError(locate(row)[0], f"{values[row]:g}", f"may be a fraction, not a percentage; {hint}")

"""Detects the format of a column of times of day that are plain numbers, such as 630, 6.30 or 6.5."""

import re
from enum import Enum

import numpy as np

from pondcast.domain.times import DAY, HOUR, MINUTE
from pondcast.files.tokenizer import Row

_NUMBER = re.compile(r"(\d{1,6})(?:[.,．，](\d+))?")


class NumericTimeFormat(Enum):
    """The values are the descriptions in the report."""

    HOURS = "decimal hours"
    HOURS_POINT_MINUTES = "hours.minutes"
    DAY_FRACTION = "a fraction of the day"
    HHMM = "HHMM"
    HHMMSS = "HHMMSS"


def is_numeric_column(cells: Row) -> bool:
    return 2 * sum(bool(_NUMBER.fullmatch(text)) for text in cells) >= len(cells)


def detect_numeric_format(heading: str, cells: Row) -> NumericTimeFormat | None:
    """None if the numbers are valid both as decimal hours and as hours.minutes, and nothing decides."""
    matches = [match for match in map(_NUMBER.fullmatch, cells) if match]
    values = np.unique([float(f"{match[1]}.{match[2] or 0}") for match in matches])
    if (digit_count := max(len(match[1]) for match in matches)) > 2:
        is_hhmmss = digit_count > 4 or "hhmmss" in heading.lower()
        return NumericTimeFormat.HHMMSS if is_hhmmss else NumericTimeFormat.HHMM
    if re.search(r"(?i)h\.mm", heading):
        return NumericTimeFormat.HOURS_POINT_MINUTES
    if not (fractions := values % 1).any():
        if values.max() > 24 or "hhmm" in heading.lower():
            return NumericTimeFormat.HHMMSS if "hhmmss" in heading.lower() else NumericTimeFormat.HHMM
        return NumericTimeFormat.HOURS
    if re.search(r"(?i)decimal|time:hours", heading):
        return NumericTimeFormat.HOURS
    if values.max() < 1:
        return NumericTimeFormat.DAY_FRACTION
    hundredths = np.round(fractions * 100, 4)
    # One invalid minute in a long column is a typing error.
    if np.mean((hundredths >= 60) | (hundredths % 1 != 0)) > 0.1:
        return NumericTimeFormat.HOURS
    # Decimal hours fall on multiples of 5 minutes: 6.17, 6.25, 6.50. As hours, 6.30 would be 06:18.
    if (abs((fractions * 60 + 2.5) % 5 - 2.5) > 0.35).any():
        return NumericTimeFormat.HOURS_POINT_MINUTES
    steps, minute_steps = np.diff(values) * 60, np.diff(values // 1 * 60 + hundredths)
    return NumericTimeFormat.HOURS if len(steps) > 1 and np.ptp(steps) < 1 < np.ptp(minute_steps) else None


def format_numeric_time(text: str, time_format: NumericTimeFormat) -> str:
    """Convert the number that ends `text` to HH:MM or HH:MM:SS. Other text is returned unchanged."""
    date, space, number = text.strip().rpartition(" ")
    match = _NUMBER.fullmatch(number)
    return date + space + _format_number(match[1], match[2] or "0", time_format) if match else text


def _format_number(whole: str, decimals: str, time_format: NumericTimeFormat) -> str:
    if time_format == NumericTimeFormat.HOURS_POINT_MINUTES:
        return f"{whole}:{decimals:0<2}"
    if time_format in (NumericTimeFormat.HHMM, NumericTimeFormat.HHMMSS):
        return ":".join(re.findall("..?", whole.zfill(len(time_format.value))))
    seconds = float(f"{whole}.{decimals}") * (HOUR if time_format == NumericTimeFormat.HOURS else DAY)
    # 6.33 is a rounded 06:20, and not 06:19:48.
    total = round(seconds / MINUTE) * MINUTE if len(decimals) <= 3 else round(seconds)
    return f"{total // HOUR:02}:{total % HOUR // MINUTE:02}:{total % MINUTE:02}"

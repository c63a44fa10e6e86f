"""Detects the columns that contain a row's time."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pondcast.domain.quantities import normalize_spelling
from pondcast.files.headings import find_role, is_time_heading
from pondcast.files.numeric_times import (
    NumericTimeFormat,
    detect_numeric_format,
    format_numeric_time,
    is_numeric_column,
)
from pondcast.files.report import TOTALS, ParseError
from pondcast.files.time_of_day import format_time_of_day, parse_time_of_day
from pondcast.files.tokenizer import Grid, Row
from pondcast.files.translation import translate_heading
from pondcast.protocols.payloads.native import TIME_KEYS
from pondcast.protocols.timestamps import MISSING, parse_timestamps

_TEMPLATES = {"year": "{}", "month": "-{}", "day": "-{}", "hour": " {}", "minute": ":{}", "second": ":{}"}
_SECONDARY_TIME = re.compile(
    "upload|receiv|creat|updat|insert|server|export|calib|stock|elapsed|duration|feed|上传|上傳|更新"
)
_MIDNIGHT_SUFFIX = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)\s*$", re.IGNORECASE)
_TIME_OF_DAY_HEADING = re.compile(
    r"(?:local|sample|decimal)?(?:time|timeofday|hours?|hr|hora|heure|zeit|uhrzeit|waktu|hhmm|hrmin|时间|時間|时|時)"
    r"(?:h|hrs?|hours?|decimal|decimalhours?|hhmm|hhmmss|24h|utc|gmt|local|[a-z]{1,2}[sd]t)?"
)
_DATE_HEADING = re.compile(r"(?i)^(?!.*time).*(?:date|fecha|datum|日期|yy)")
_DECIMAL_TIME = re.compile(r"\d\d?[.,]\d+")
_SIX_DIGIT_DATE = re.compile(r"^\s*(\d\d)(\d\d)(\d\d)\s*$")
# As a Unix time, YYYYMMDDHH would lie after the year 2032.
_DATE_AND_HOUR = re.compile(r"^\s*(20[0-2]\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d)\s*$")
_DATE_REMARK = re.compile(r"(?P<label>\D*?)[\s:=：]*(?P<date>(?:[A-Za-z]{3,9}\.? )?\d.*)")
_DATE_PREFIX = re.compile(r"^.*?[ T](?=\d\d?:\d\d)")


@dataclass(frozen=True, slots=True)
class TimeColumns:
    indexes: Sequence[int]
    template: str = ""  # joins the cells; by default with spaces
    requires_time_of_day: bool = False  # a date alone is then incomplete, and not midnight
    strips_midnight: bool = False  # spreadsheets append 00:00 to the date column
    strips_date: bool = False  # and prepend a date, such as 1899-12-30, to the time column
    has_day_periods: bool = False  # the second column contains words such as "morning"
    forward_fill_by: int | None = None  # the pond column, if only the first pond of each time has the time
    time_of_day_column: int | None = None  # if the time of day has one column of its own
    numeric_times: tuple[int, NumericTimeFormat] | None = None  # a column of plain numbers, and its format
    compact_dates: Collection[int] = ()  # columns of MMDDYY in any order, or of YYYYMMDDHH
    uses_section_date: bool = False  # the date is on a line above the rows
    section_date: str = ""

    def get_texts(self, grid: Grid) -> Row:
        first, *rest = (self._get_cells(grid, index) for index in self.indexes)
        if self.section_date:
            first = [text and f"{self.section_date} {text}" for text in first]
        if self.strips_midnight:
            first = [_MIDNIGHT_SUFFIX.sub("", text) for text in first]
        if self.strips_date:
            rest[0] = [_DATE_PREFIX.sub("", text) for text in rest[0]]
        if self.has_day_periods:
            rest[0] = [_translate_day_period(text) or text for text in rest[0]]
        template = self.template or " ".join(["{}"] * len(self.indexes))
        texts = list(map(template.format, first, *rest, strict=True)) if rest else first
        if self.forward_fill_by is None:
            return texts
        return list(_forward_fill(texts, grid.get_column(self.forward_fill_by)))

    def _get_cells(self, grid: Grid, index: int) -> Row:
        cells = grid.get_column(index)
        if self.numeric_times and self.numeric_times[0] == index:
            return [format_numeric_time(text, self.numeric_times[1]) for text in cells]
        return list(map(_expand_compact_date, cells)) if index in self.compact_dates else cells

    def describe_column(self, index: int) -> str:
        if self.numeric_times and self.numeric_times[0] == index:
            return f"read as {self.numeric_times[1].value}"
        hours = "a morning taken as 06:00, noon as 12:00, an afternoon or evening as 16:00, a night as 22:00"
        return hours if self.has_day_periods and index == self.indexes[1] else ""

    def detect_forward_fill(self, sample: Grid, pond_column: int | None) -> TimeColumns:
        """An occasional empty cell is a missing time. Forward fill applies only if a third are empty."""
        filling = replace(self, forward_fill_by=pond_column)
        filled_count = sum(map(str.__ne__, self.get_texts(sample), filling.get_texts(sample), strict=True))
        return filling if 3 * filled_count >= max(len(sample), 1) else self


def _forward_fill(texts: Row, ponds: Row) -> Iterator[str]:
    """A time applies to the following rows until a pond repeats."""
    previous, seen = "", set[str]()
    for text, pond in zip(texts, map(str.strip, ponds), strict=True):
        if text.strip():
            previous, seen = text, {pond}
        elif pond in seen:
            previous = ""
        elif pond and not TOTALS.search(pond):
            text = previous
            seen.add(pond)
        yield text


def _translate_day_period(text: str) -> str | None:
    seconds = parse_time_of_day(translate_heading(text[:40]))
    return None if seconds is None else format_time_of_day(seconds)


def _expand_compact_date(text: str) -> str:
    return _DATE_AND_HOUR.sub(r"\g<1>00", _SIX_DIGIT_DATE.sub(r"\1/\2/\3", text))


def parse_date_remark(text: str) -> tuple[str, str] | None:
    """The date and the label of a line such as "Date (MMDDYY): 061924", or of a date alone."""
    match = _DATE_REMARK.fullmatch(text[:80].strip(" #"))
    for label, date in [("", text.strip(" #")), (match["label"], match["date"])] if match else []:
        is_secondary = _SECONDARY_TIME.search(label.lower()) or re.search(
            r"(?i)end|stop|print|downl|gener", label
        )
        if label and (is_secondary or not is_time_heading(label)):
            continue
        # Five digits are more often a measurement or a serial number than a spreadsheet date.
        parsed = parse_timestamps([date := _expand_compact_date(date) if label else date])
        if parsed.has_date[0] and parsed.seconds[0] <= 0 and not re.fullmatch(r"\d{5}", date):
            return _MIDNIGHT_SUFFIX.sub("", date), label
    return None


def detect_time_columns(
    headings: dict[int, str], hints: dict[int, str], sample: Grid, is_override: bool, location: str
) -> TimeColumns | None:
    """`hints` are the headings with their units or --column formats. With `is_override`, --column named them."""
    columns = {i: [text.strip() for text in sample.get_column(i) if text.strip()] for i in headings}
    compact_dates = [
        index
        for index, cells in columns.items()
        if cells
        and (is_time_heading(headings[index]) or is_override)
        and all(
            _DATE_AND_HOUR.match(text) or (_SIX_DIGIT_DATE.match(text) and _DATE_HEADING.search(hints[index]))
            for text in cells
        )
    ]
    columns |= {index: list(map(_expand_compact_date, columns[index])) for index in compact_dates}
    if (time := _select_time_columns(headings, columns, is_override)) is None:
        return None
    time = replace(time, compact_dates=compact_dates)
    index = time.time_of_day_column
    if index is None:
        # In a cell with a date, 6.50 is 06:50 unless the column shows decimal hours.
        first = time.indexes[0]
        suffixes = [text.rpartition(" ")[2] for text in columns[first] if " " in text]
        if any(map(_DECIMAL_TIME.fullmatch, suffixes)) and is_numeric_column(suffixes):
            is_hours = detect_numeric_format(hints[first], suffixes) == NumericTimeFormat.HOURS
            return replace(time, numeric_times=(first, NumericTimeFormat.HOURS)) if is_hours else time
        return time
    if not is_numeric_column(cells := columns[index]):
        return time
    if time_format := detect_numeric_format(hints[index], cells):
        return replace(time, numeric_times=(index, time_format))
    example = next(text for text in cells if re.search(r"\D0*[^\D0]", text))
    hint = f"add --column {index + 1}=time:hours or --column {index + 1}=time:hh.mm"
    cause = f"may be decimal hours or hours.minutes, as in {example}"
    raise ParseError(location, headings[index], f"{cause}; {hint}")


def _select_time_columns(
    headings: dict[int, str], columns: dict[int, list[str]], is_override: bool
) -> TimeColumns | None:
    """Classify columns by their nonempty cells, then by their headings."""
    roles = {find_role(heading): index for index, heading in reversed(headings.items())}
    named = [index for index, heading in headings.items() if is_override or is_time_heading(heading)]
    date_ranks, time_ranks = dict[int, tuple[bool, ...]](), dict[int, tuple[bool, ...]]()
    with_time, with_midnight, constant_date, epoch_date = (set[int]() for _ in range(4))
    meridiems, day_periods = [], []
    has_date_heading = any(_DATE_HEADING.search(headings[index]) for index in named)
    for index, heading in headings.items():
        if not (cells := columns[index]):
            continue
        if {text.lower() for text in cells} <= {"am", "pm", "上午", "下午"}:
            meridiems.append(index)
        if not any(map(str.isdigit, "".join(cells))) and all(map(_translate_day_period, set(cells))):
            day_periods.append(index)
        # A counter or a conductivity can resemble a time, so plain numbers need a time heading.
        if index not in named and not any(re.search(r"\d[-/:年 ]\w|\d\.\d+\.\d", text) for text in cells):
            continue
        parsed, spelling = parse_timestamps(cells), normalize_spelling(heading)
        heading_rank = index not in named, bool(_SECONDARY_TIME.search(spelling))
        is_numeric_time = bool(_TIME_OF_DAY_HEADING.fullmatch(spelling)) and is_numeric_column(cells)
        # Beside a date column, 53000 is 05:30:00 and not a spreadsheet date.
        is_hhmmss = is_numeric_time and has_date_heading and all(map(str.isdigit, cells))
        if parsed.has_date.mean() >= 0.5 and not is_hhmmss:
            if ((seconds := parsed.seconds[parsed.has_date]) >= 0).any():
                (with_time if (seconds > 0).any() else with_midnight).add(index)
            if not np.diff(parsed.date_keys[:, parsed.has_date]).any():
                constant_date.add(index)
            if all(re.search(r"\b(?:1899|1900|1904|1970)\b", text) for text in cells):
                epoch_date.add(index)
            is_naive = bool((parsed.offsets == MISSING).all()) and not re.search("utc|gmt", spelling)
            date_ranks[index] = *heading_rank, is_naive, index not in with_time, spelling not in TIME_KEYS
        elif np.mean(parsed.seconds != MISSING) >= 0.5:
            time_ranks[index] = *heading_rank, False, spelling not in TIME_KEYS
        elif is_numeric_time and "minute" not in roles:
            time_ranks[index] = *heading_rank, True, spelling not in TIME_KEYS
    dates, times = (sorted(ranks, key=ranks.__getitem__) for ranks in (date_ranks, time_ranks))
    if not dates:
        if not roles.keys() >= {"year", "month", "day"}:
            # A date column that cannot be parsed must be reported, and not replaced by a title's date.
            others = [*named, *(roles[role] for role in ("month", "day") if role in roles)]
            if times and not has_date_heading and not any(columns[i] for i in others if i not in times):
                indexes = [times[0], *meridiems[:1]]
                return TimeColumns(indexes, time_of_day_column=times[0], uses_section_date=True)
            return TimeColumns(named[:1]) if named else None
        if times and "minute" not in roles:
            indexes = [roles["year"], roles["month"], roles["day"], times[0]]
            return TimeColumns(indexes, "{}-{}-{} {}", True, time_of_day_column=times[0])
        return _join_fields([], "", roles, list(_TEMPLATES))
    best, zone = dates[0], [roles["zone"]] if "zone" in roles else []
    date_only = next((i for i in dates if i not in with_time and not any(date_ranks[i][:2])), None)
    has_entry_date = best in with_time & constant_date and date_only not in constant_date
    if date_only is not None and (best in epoch_date or has_entry_date):
        return TimeColumns([date_only, best, *zone], "", True, date_only in with_midnight, strips_date=True)
    if best in with_time:
        return TimeColumns([best, *zone])
    if times:
        indexes = [best, times[0], *meridiems[:1], *zone]
        return TimeColumns(indexes, "", True, best in with_midnight, time_of_day_column=times[0])
    if "hour" in roles:
        return _join_fields([best], "{}", roles, ("hour", "minute", "second"))
    if day_periods:
        return TimeColumns([best, day_periods[0]], "", True, best in with_midnight, has_day_periods=True)
    # An unparsable time column must not be treated as midnight.
    candidates = (i for i, heading in headings.items() if normalize_spelling(heading) in TIME_KEYS)
    unparsable = [index for index in candidates if index not in dates and columns[index]]
    return TimeColumns([best, *unparsable[:1]], requires_time_of_day=bool(unparsable))


def _join_fields(indexes: list[int], template: str, roles: dict[str | None, int], fields: Row) -> TimeColumns:
    for field in fields:
        if field not in roles:
            template += ":00" if field == "minute" else ""
            break
        indexes, template = [*indexes, roles[field]], template + _TEMPLATES[field]
    return TimeColumns(indexes, template, "hour" in roles)

"""Vectorized parsing of dates and times in the common formats.

Cells that differ only in their digits share a template, which is parsed once into the span of each field.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pondcast.domain.times import DAY, HOUR, MINUTE

type Integers = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type _Rows = slice | Integers
type _Spans = dict[str, slice]
type _ZoneResolver = Callable[[str], int | None]  # to an offset, MISSING if local, or None if unknown
MISSING = -(2**40)
_MAX_LENGTH = 64
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*"
_SEPARATOR = r"[-/.,\s年月년월]+"
_DAY = "(?P<day>00?)(?:st|nd|rd|th|日|号|號|일)?"
_ZONE = (
    r"\s*(?:(?:utc|gmt)?\s*(?P<sign>[-+−])(?P<zone_hour>00?):?(?P<zone_minute>00)?(?:\s*[(\[].*|\s+[a-z]+$)?"
    r"|\(?(?P<zone>z|[a-z]{3,4})\b\)?(?!\s*00?\b))?"
)
_MERIDIEM = r"\s*(?P<meridiem>[ap]\.?\s?m\b\.?)?"
_DATES = [
    rf"(?i)[\s,]*{date}[\s,.t_@-]*(?:at\s*)?"
    for date in (
        rf"(?P<year>0000){_SEPARATOR}(?:(?P<month>00?)|{_MONTH}){_SEPARATOR}{_DAY}",
        r"(?P<year>0000)(?P<month>00)(?P<day>00)",
        r"(?P<serial>00000)(?:\.0)?",
        rf"(?P<a>00?){_SEPARATOR}(?P<b>00?){_SEPARATOR}(?P<c>0000|00?)日?",
        rf"{_DAY}[-/.\s]*{_MONTH}[-/.,\s]*(?P<year>0000|00)",
        rf"{_MONTH}[-/.\s]*{_DAY}{_SEPARATOR}(?P<year>0000|00)",
    )
]
_YEARLESS = re.compile(r"\s*(?:00?[-/月]00?日?|00?\.00?\.|00?[-\s]*[a-z]{3,9}|[a-z]{3,9}\s*00?)\s*", re.I)
_TIMES = (
    r"(?i)(?P<prefix>[上下]午|오[전후])?\s*(?<!0)(?P<hour>00?)[:时時点點h](?P<minute>00?)(?!0)"
    rf"(?:[:分](?P<second>00?)(?:[.,]0+)?)?[分秒]?{_MERIDIEM}{_ZONE}",
    rf"(?i)(?<![^\st_])(?P<hour>00?)(?P<mark>[-.]?)(?P<minute>00)(?:(?P=mark)(?P<second>00)(?:\.0+)?)?{_MERIDIEM}{_ZONE}$",
    r"(?i)(?<![^\s日])(?P<prefix>[上下]午)?(?P<hour>00?)(?:[时時点點h]|\s*(?P<meridiem>[ap]\.?m\.?))$",
    rf"(?i)(?<=[0日][\st])(?P<hour>00?)(?!0){_ZONE}$",  # an hour alone, after a date
)
_NUMBERS = (
    r"\s*(?P<year>0000)(?P<month>00)(?P<day>00)(?P<hour>00)(?P<minute>00)(?P<second>00)?\s*",
    r"\s*(?P<unix>0{10})(?:000){0,3}(?:[.,]0*)?\s*",
    r"\s*(?P<unix>0{9})(?:[.,]0*)?\s*",
    r"\s*(?P<serial>0{5})(?:[.,](?P<fraction>0{1,9})0*)?\s*",
)
_WEEKDAY = re.compile(r"\(?(?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?:星期|周|週).)\)?", re.IGNORECASE)
_EXCEL_EPOCH_SERIAL = 25569


@dataclass(frozen=True, slots=True)
class Timestamps:
    """One element per cell, or MISSING."""

    days: Integers  # since 1970
    date_fields: Integers  # instead of `days`, the three fields of an ambiguous date such as 01/02/2024
    seconds: Integers  # since midnight
    offsets: Integers  # seconds east of UTC

    @property
    def has_date(self) -> Mask:
        return np.asarray((self.days != MISSING) | (self.date_fields[0] != MISSING))

    @property
    def date_keys(self) -> Integers:
        """One column per cell, equal for equal dates."""
        return np.vstack([self.days, self.date_fields])


def parse_timestamps(cells: Sequence[str], resolve_zone: _ZoneResolver = lambda _: 0) -> Timestamps:
    count = len(cells)
    result = Timestamps(*(np.full(size, MISSING) for size in (count, (3, count), count, count)))
    if not (joined := "".join(cells)):
        return result
    if not joined.isascii():
        cells = [unicodedata.normalize("NFKC", text) for text in cells]
    if max(map(len, cells)) > _MAX_LENGTH:
        cells = [text if len(text) <= _MAX_LENGTH else "" for text in cells]
    texts = np.array(cells, dtype=np.str_)
    code_points = texts.view(np.uint32).reshape(count, -1)
    digits = code_points - np.uint32(ord("0"))
    templates = code_points - digits * (digits < 10)
    groups: dict[str, _Rows]
    if (templates == templates[0]).all():
        groups = {templates[:1].view(texts.dtype).item(): slice(None)}
    else:
        distinct, codes = factorize_cells(templates.view(texts.dtype).ravel().tolist())
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        groups = dict(zip(distinct, rows, strict=True))
    for text, group in groups.items():
        if spans := _parse_template(text):
            _fill_rows(result, group, _Fields(text, spans, digits[group]), resolve_zone)
    return result


def factorize_cells(cells: Sequence[str]) -> tuple[list[str], Integers]:
    """The distinct cells in order of first appearance, and each cell's index among them."""
    codes = {text: code for code, text in enumerate(dict.fromkeys(cells))}
    return list(codes), np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells))


def lacks_year(text: str) -> bool:
    return bool(_YEARLESS.fullmatch(re.sub(_TIMES[0], "", re.sub(r"\d", "0", text[:_MAX_LENGTH]))))


def compute_epoch_days(year: Integers, month: Integers, day: Integers) -> Integers:
    year = np.where(year < 100, year + np.where(year < 70, 2000, 1900), year)
    year = np.where(year > 2500, year - 543, year)  # the Thai Buddhist calendar
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    next_months = months + np.timedelta64(1, "M")
    first, following = (start.astype("datetime64[D]").astype(np.int64) for start in (months, next_months))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(valid & (year >= 1890) & (year < 2200), first + day - 1, MISSING)


@lru_cache(maxsize=4096)
def _parse_template(text: str) -> _Spans:
    """The span of each field. Empty if `text` is neither a date nor a time of day."""
    if spans := _match_first(_NUMBERS, text):
        return spans
    text = _WEEKDAY.sub(lambda match: " " * len(match[0]), text).rstrip()
    if date := _match_first(_DATES, text):
        return date
    for pattern in _TIMES:
        if time := re.search(pattern, text):
            rest = text[: time.start()] + " " * len(time[0]) + text[time.end() :]
            if (date := _match_first(_DATES, rest)) or not rest.strip():
                return date | _get_spans(time)
    return {}


def _match_first(patterns: Sequence[str], text: str) -> _Spans:
    return next((_get_spans(match) for pattern in patterns if (match := re.fullmatch(pattern, text))), {})


def _get_spans(match: re.Match[str]) -> _Spans:
    return {name: slice(*match.span(name)) for name, text in match.groupdict().items() if text}


@dataclass(frozen=True, slots=True)
class _Fields:
    text: str
    spans: _Spans
    digits: NDArray[np.uint32]

    def get_text(self, name: str) -> str:
        return self.text[self.spans[name]].lower() if name in self.spans else ""

    def get_number(self, name: str) -> Integers:
        total = np.zeros(len(self.digits), np.int64)
        for digit in self.digits[:, self.spans.get(name, slice(0))].T:
            total = total * 10 + digit
        return total


def _fill_rows(result: Timestamps, rows: _Rows, fields: _Fields, resolve_zone: _ZoneResolver) -> None:
    spans, get_number = fields.spans, fields.get_number
    if "unix" in spans:
        days, result.seconds[rows] = np.divmod(get_number("unix"), DAY)
        result.days[rows], result.offsets[rows] = np.where(days < 84000, days, MISSING), 0
        return
    if "fraction" in spans:
        result.seconds[rows] = np.rint(get_number("fraction") * DAY / 10 ** len(fields.get_text("fraction")))
    valid = np.ones(len(fields.digits), bool)
    if "hour" in spans:
        result.seconds[rows] = time = _compute_seconds(fields)
        valid &= time != MISSING
    if "sign" in spans:
        offset_seconds = get_number("zone_hour") * HOUR + get_number("zone_minute") * MINUTE
        result.offsets[rows] = offset_seconds if fields.get_text("sign") == "+" else -offset_seconds
        valid &= offset_seconds <= 14 * HOUR
    elif "zone" in spans:
        if (offset := resolve_zone(fields.get_text("zone"))) is None:
            return
        result.offsets[rows] = offset
    if "a" in spans:
        result.date_fields[:, rows] = np.where(valid, [get_number(name) for name in "abc"], MISSING)
    elif "serial" in spans:
        serial = get_number("serial")
        valid &= (serial > 30000) & (serial < 60000)
        result.days[rows] = np.where(valid, serial - _EXCEL_EPOCH_SERIAL, MISSING)
    elif "year" in spans:
        month = get_number("month") + (_MONTHS.index(fields.get_text("name")) + 1 if "name" in spans else 0)
        days = compute_epoch_days(get_number("year"), month, get_number("day"))
        result.days[rows] = np.where(valid, days, MISSING)


def _compute_seconds(fields: _Fields) -> Integers:
    hour, minute, second = map(fields.get_number, ("hour", "minute", "second"))
    if meridiem := fields.get_text("meridiem") or fields.get_text("prefix"):
        is_pm = meridiem[0] in "p下" or meridiem == "오후"
        hour = np.where(hour <= 12, hour % 12 + 12 * is_pm, hour if is_pm else 99)
    time = hour * HOUR + minute * MINUTE + second
    return np.where((minute < 60) & (second <= 60) & (time <= DAY), time, MISSING)

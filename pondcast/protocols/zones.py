"""Time zone names in text, and vectorized conversion of local times."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import DAY, HOUR, parse_timezone
from pondcast.protocols.timestamps import Integers, Mask

# Hours east of UTC. An ambiguous abbreviation, such as CST, is resolved only if the farm's zone uses it.
_ABBREVIATIONS = (
    "UTC+0 GMT+0 Z+0 CET+1 CEST+2 EET+2 EEST+3 MSK+3 PKT+5 IST+5.5 ICT+7 WIB+7 WITA+8 HKT+8 SGT+8 MYT+8 "
    "PHT+8 AWST+8 JST+9 KST+9 AEST+10 AEDT+11 NZST+12 NZDT+13 BRT-3 ADT-3 EDT-4 EST-5 CDT-5 MDT-6 MST-7 "
    "PDT-7 PST-8 AKDT-8 AKST-9 HST-10"
)
_OFFSET_HOURS = dict(re.findall(r"([A-Z]+)(\S+)", _ABBREVIATIONS))
_OFFSET = r"([-+−])\s*(\d{1,2})(?:(\.\d+)|:?(\d\d))?(?!\d)"
_STATED_OFFSET = re.compile(rf"(?:UTC|GMT|zone|offset|时区|時區|\()[\s:=_)]*{_OFFSET}", re.IGNORECASE)
_REGION = re.compile(r"\b(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)/[\w/+-]+")
_LONG_NAME = re.compile(r"\b([A-Z])\w+ ([SD])(?:tandard|aylight) Time", re.IGNORECASE)
_ABBREVIATION_PATTERN = re.compile(r"[A-Z]{1,2}[SD]T")
_EPOCH = datetime.fromtimestamp(0, UTC)


def parse_zone_option(text: str) -> tzinfo:
    """A name such as Asia/Kolkata, or an offset such as +05:30 or UTC-4."""
    offset = re.fullmatch(rf"(?:UTC|GMT)?\s*{_OFFSET}", text.strip(), re.IGNORECASE)
    return _build_fixed_zone(offset) if offset else parse_timezone(text.strip())


def find_zone_in_text(text: str, farm_zone: tzinfo) -> tzinfo | None:
    """The zone that a heading or a remark names, if any."""
    if region := _REGION.search(text):
        return parse_timezone(region[0])
    if offset := _STATED_OFFSET.search(text):
        return _build_fixed_zone(offset)
    if re.search("北京时间|北京時間|台灣時間|臺灣時間|台北時間", text):
        return timezone(timedelta(hours=8))
    text = re.sub(r"(?<=[a-z])(?=UTC|GMT)", " ", text)
    for word in re.findall("[A-Z]{3,4}(?![A-Z])", _LONG_NAME.sub(r"\1\2T", text).upper()):
        is_word = re.search(rf"(?<![a-z]){word}(?![a-z])", text, re.IGNORECASE) or _LONG_NAME.search(text)
        if is_word and (offset_seconds := find_abbreviation_offset(word, farm_zone)) is not None:
            return timezone(timedelta(seconds=offset_seconds))
        if is_word and _ABBREVIATION_PATTERN.fullmatch(word) and word not in ("LAST", "TEST", "LST", "DST"):
            raise InvalidInputError(f"{word} is ambiguous")
    return None


def find_abbreviation_offset(abbreviation: str, farm_zone: tzinfo) -> int | None:
    for month in (1, 7):
        moment = datetime(2025, month, 15, tzinfo=farm_zone)
        if moment.tzname() == abbreviation.upper():
            return _get_offset_seconds(moment)
    hours = _OFFSET_HOURS.get(abbreviation.upper())
    return None if hours is None else int(float(hours) * HOUR)


def compute_utc_offsets(times: Integers, zone: tzinfo) -> Integers:
    """Seconds east of UTC at each instant."""
    days, day_codes = np.unique(times // DAY, return_inverse=True)
    day_offsets = np.array([[_get_offset_at(d * DAY, zone) for d in (day, day + 1)] for day in days.tolist()])
    offsets = np.zeros(len(times), np.int64)
    if len(times):
        offsets[:] = day_offsets[day_codes, 0]
        transition_rows = np.flatnonzero((day_offsets[:, 0] != day_offsets[:, 1])[day_codes])
        offsets[transition_rows] = [_get_offset_at(time, zone) for time in times[transition_rows].tolist()]
    return offsets


def localize_times(local: Integers, zone: tzinfo) -> tuple[Integers, Integers, Mask]:
    """The earliest and latest Unix time of each local time, and whether a DST transition skipped it."""
    before, after = compute_utc_offsets(local - DAY, zone), compute_utc_offsets(local + DAY, zone)
    if np.array_equal(before, after):
        return local - before, local - before, np.zeros(len(local), bool)
    fits_before, fits_after = (compute_utc_offsets(local - shift, zone) == shift for shift in (before, after))
    first = local - np.where(fits_after & ~fits_before, after, before)
    return first, np.where(fits_after, local - after, first), ~fits_before & ~fits_after


def infer_folds(local: Integers, newest_first: bool) -> Mask:
    """Which of one probe's rows in a repeated DST hour are the second occurrence (`fold=1`)."""
    if newest_first:
        return infer_folds(local[::-1], False)[::-1]
    if len(steps_back := np.flatnonzero(np.diff(local) < 0)) == 1:
        return np.asarray(np.arange(len(local)) > steps_back[0])
    is_duplicate = np.ones(len(local), bool)
    is_duplicate[np.unique(local, return_index=True)[1]] = False
    return is_duplicate


def _build_fixed_zone(offset: re.Match[str]) -> tzinfo:
    sign, hours, fraction, minutes = offset.groups()
    delta = timedelta(hours=int(hours), minutes=round(float(fraction or 0) * 60) + int(minutes or 0))
    if delta > timedelta(hours=14):
        raise InvalidInputError(f"no time zone is {sign}{delta} from UTC")
    return timezone(delta if sign == "+" else -delta)


def _get_offset_at(time: int, zone: tzinfo) -> int:
    return _get_offset_seconds((_EPOCH + timedelta(seconds=time)).astimezone(zone))


def _get_offset_seconds(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())

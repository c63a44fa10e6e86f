"""Times are whole Unix seconds inside pondcast, and ISO 8601 with an offset outside it."""

import math
import re
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from pondcast.domain.errors import InvalidInputError

MINUTE = 60
HOUR = 3600
DAY = 86400
# 2005. An unset clock starts from 1970, 1980 or 2000.
MIN_VALID_TIME = 1104537600
MAX_TIME = 2**40
# A reading from further in the future than this has a wrong clock.
MAX_CLOCK_SKEW_SECONDS = 10 * MINUTE
# Unix seconds stay under this until the year 5138, so a larger number is in a finer unit.
_MAX_UNIX_SECONDS = 10**11
_DURATION = re.compile(r"(?:pt?)?([0-9]{1,9}(?:\.[0-9]+)?) ?(s|sec|m|min|minute|h|hr|hour|d|day|w|week|)s?")
_DURATION_UNITS = {"": 1, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}


def is_within(start: float, now: float, seconds: float) -> bool:
    """Whether `now` is in the `seconds` after `start`. False if the clock has stepped back past `start`."""
    return 0 <= now - start < seconds


def parse_duration(parameter: str, text: str) -> int:
    """Seconds in a duration such as 10m, 1.5h or PT1H."""
    match = _DURATION.fullmatch(text.strip().lower())
    seconds = round(float(match[1]) * _DURATION_UNITS[match[2][:1]]) if match else 0
    if not MINUTE <= seconds <= 366 * DAY:
        raise InvalidInputError(
            f"{parameter} must be a duration from 1m to 366d, such as 10m, 1h or 1d, got {text[:40]!r}"
        )
    return seconds


def parse_timezone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise InvalidInputError(
            f"unknown time zone {name!r}; use an IANA name such as Asia/Kolkata"
        ) from None


def parse_time(value: object, zone: tzinfo) -> int:
    """Read ISO 8601, local to `zone` unless it has an offset, or a Unix time in s, ms, µs or ns."""
    try:
        if isinstance(value, str):
            text = value.strip()
            if not text.replace(".", "", 1).isdigit() or len(text) == len("20270105"):
                parsed = datetime.fromisoformat(text.upper())
                return int((parsed if parsed.tzinfo else parsed.replace(tzinfo=zone)).timestamp())
            value = int(text.partition(".")[0])
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 10**20:
            seconds = int(value)
            while seconds >= _MAX_UNIX_SECONDS:
                seconds //= 1000
            return seconds
    except ValueError, OverflowError:
        pass
    raise InvalidInputError(f"time {str(value)[:40]!r} is neither ISO 8601 nor a Unix time")


def format_time(time: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(int(time), zone).isoformat()


def format_optional_time(time: int | None, zone: tzinfo) -> str | None:
    return format_time(time, zone) if time else None


def minutes_to_seconds(minutes: float) -> int:
    if not math.isfinite(minutes * MINUTE) or minutes < 0:
        raise InvalidInputError(f"minutes must be a finite, non-negative number, got {minutes}")
    return round(minutes * MINUTE)

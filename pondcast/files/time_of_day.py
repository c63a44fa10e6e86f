"""Times of day in the headings and cells of manual logs, such as "DO 6 AM" or "evening"."""

import re

from pondcast.domain.times import HOUR, MINUTE

# Farms measure at dawn, when oxygen is lowest, and in the afternoon, when it is highest.
_DAY_PERIODS = {
    6: r"a\.?m\.?|morning|pagi|sang|manana|manha|早上|早晨|上午|早",
    12: r"noon|midday|siang|中午",
    16: r"p\.?m\.?|afternoon|evening|sore|chieu|tarde|下午|傍晚",
    22: r"night|malam|noche|noite|晚上|夜间|夜間",
}
_PERIOD = "|".join(f"(?P<period{hour}>{words})" for hour, words in _DAY_PERIODS.items())
_BOUNDARY = r"(?:(?<![a-z\d])|(?![a-z\d]))"  # not inside a Latin word or a number
_TIME_OF_DAY = re.compile(
    rf"(?i){_BOUNDARY}(?:at\s+)?(?:(?P<hour>[01]?\d|2[0-3])(?=[:.]\d\d|\s*[ap]\.?m)"
    r"(?:(?::|\.(?=\d\d\s*[ap]\.?m))(?P<minute>[0-5]\d)(?::00)?)?(?![.:]?\d)\s*(?:(?P<meridiem>[ap])\.?m\.?)?"
    rf"|{_PERIOD}){_BOUNDARY}"
)


def extract_time_of_day(text: str) -> tuple[str, int | None]:
    """Return `text` without its time of day, and that time in seconds since midnight."""
    match = _TIME_OF_DAY.search(text)
    return (f"{text[: match.start()]} {text[match.end() :]}", _get_seconds(match)) if match else (text, None)


def parse_time_of_day(text: str) -> int | None:
    return _get_seconds(match) if (match := _TIME_OF_DAY.fullmatch(text.strip())) else None


def format_time_of_day(seconds: int) -> str:
    return f"{seconds // HOUR:02}:{seconds % HOUR // MINUTE:02}"


def _get_seconds(match: re.Match[str]) -> int:
    if match["hour"] is None:
        return next(hour for hour in _DAY_PERIODS if match[f"period{hour}"]) * HOUR
    if (hour := int(match["hour"])) <= 12 and match["meridiem"]:
        hour = hour % 12 + 12 * (match["meridiem"] in "pP")
    return hour * HOUR + int(match["minute"] or 0) * MINUTE

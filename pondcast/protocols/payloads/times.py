"""Reads the times in one payload. No value raises, so that a bad time never costs a reading."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.readings.reading import Reading
from pondcast.domain.times import DAY, MAX_CLOCK_SKEW_SECONDS, parse_time
from pondcast.protocols.timestamps import MISSING, compute_epoch_days, parse_timestamps
from pondcast.protocols.zones import find_abbreviation_offset

# What an unset clock reports. Such a reading is flagged, and stored at its arrival time.
UNSET_TIME = 0
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[ T,]+(\d\d?):(\d\d?)(?::(\d\d?))?")
_COMPACT_TIMES = range(2005 * 10**10, 2100 * 10**10)  # YYYYMMDDhhmmss


class TimeParser:
    def __init__(self, zone: tzinfo, received_at: int) -> None:
        self._zone, self._received_at = zone, received_at
        self._folds: dict[int, tuple[int, int]] = {}  # both instants of each time in a repeated DST hour

    def parse_time(self, value: object) -> int:
        if type(value) is int and 0 <= value < 2**32:  # the usual form
            return value
        if value is None or value == "":
            return self._received_at
        try:
            if type(value) is int and value in _COMPACT_TIMES:
                value = str(value)
            if not isinstance(value, str):
                return parse_time(value, self._zone)
            text = value.strip()
            if text.replace(".", "", 1).isdigit() and int(text.partition(".")[0]) not in _COMPACT_TIMES:
                return parse_time(text, self._zone)
            return self._select_candidate(_parse_datetimes(text, self._zone))
        except InvalidInputError, ValueError, OverflowError:
            return UNSET_TIME

    def order_folds(self, readings: list[Reading]) -> None:
        """Reassign the times in a repeated DST hour, in place, so that each probe's readings keep their order."""
        if not self._folds:
            return
        groups: dict[object, list[int]] = {}
        for index, reading in enumerate(readings):
            groups.setdefault((reading.pond, reading.probe), []).append(index)
        for indexes in groups.values():
            times = [self._folds.get(readings[index].time, (readings[index].time,))[0] for index in indexes]
            descents = sum((right < left) - (right > left) for left, right in pairwise(times))
            if descents > 0 and len(set(times)) > 2:
                indexes.reverse()
            group = [readings[index] for index in indexes]
            second_fold_start = self._find_second_fold(group)
            for rank, (index, reading) in enumerate(zip(indexes, group, strict=True)):
                if folds := self._folds.get(reading.time):
                    readings[index] = reading._replace(time=folds[rank >= second_fold_start])

    def _find_second_fold(self, group: list[Reading]) -> int:
        """The index from which the readings, oldest first, belong to the second occurrence of the hour."""
        folds = {
            index: self._folds[item.time] for index, item in enumerate(group) if item.time in self._folds
        }
        if not folds:
            return 0
        for left, right in pairwise(folds):
            is_repeat = folds[right] == folds[left] and group[right].conflicts_with(group[left].values)
            if folds[right] < folds[left] or is_repeat:
                return right
        first, last = min(folds), max(folds)
        is_live = abs(folds[last][1] - self._received_at) <= MAX_CLOCK_SKEW_SECONDS
        follows_earlier_reading = first > 0 and not is_live
        return len(group) if follows_earlier_reading or group[last].time == folds[last][0] else 0

    def _select_candidate(self, candidates: tuple[datetime, ...]) -> int:
        if len(candidates) == 1:
            return self._convert_to_unix(candidates[0])
        # Of the two meanings of 05/01/2027, only one can be close to the arrival.
        times = map(self._convert_to_unix, candidates)
        return next((time for time in times if abs(time - self._received_at) < 7 * DAY), UNSET_TIME)

    def _convert_to_unix(self, moment: datetime) -> int:
        if moment.tzinfo:
            return int(moment.timestamp())
        first = int(moment.replace(tzinfo=self._zone).timestamp())
        second = int(moment.replace(tzinfo=self._zone, fold=1).timestamp())
        if second <= first:
            return first
        # Nothing is measured after its arrival, so the nearest fold is the latest that is not in the future.
        time = second if second <= self._received_at + MAX_CLOCK_SKEW_SECONDS else first
        self._folds[time] = first, second
        return time


def _parse_datetimes(text: str, zone: tzinfo) -> tuple[datetime, ...]:
    """Every meaning of `text`. One without an offset is naive."""
    try:
        if not text.isdigit():
            return (datetime.fromisoformat(text.upper()),)
    except ValueError:
        if match := _YEAR_FIRST.fullmatch(text):
            year, month, day, hour, minute, second = map(int, match.groups("0"))
            return (datetime(year, month, day, hour, minute, second),)  # noqa: DTZ001
    return _parse_logger_format(text[:100], zone)


@lru_cache(maxsize=1024)
def _parse_logger_format(text: str, zone: tzinfo) -> tuple[datetime, ...]:
    parsed = parse_timestamps([text], lambda name: find_abbreviation_offset(name, zone))
    seconds, offset, days = int(parsed.seconds[0]), int(parsed.offsets[0]), {int(parsed.days[0])}
    if parsed.date_fields[0, 0] != MISSING:
        orders = [(2, 1, 0), (2, 0, 1)] + [(0, 1, 2)] * bool(parsed.date_fields[2, 0] < 100)
        days = {int(compute_epoch_days(*parsed.date_fields[list(order)])[0]) for order in orders}
    if seconds == MISSING:
        return ()
    moments = [_EPOCH + timedelta(day, seconds) for day in sorted(days - {MISSING})]
    if offset == MISSING:
        return tuple(moments)
    return tuple((moment - timedelta(seconds=offset)).replace(tzinfo=UTC) for moment in moments)

"""Resolves whether 01/02/2024 is in January or February, from evidence in the file only."""

import re
from datetime import date, timedelta

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import DAY, MINUTE
from pondcast.files.options import DateOrder
from pondcast.files.report import ParseError, RowLocator, truncate_text
from pondcast.protocols.timestamps import MISSING, Integers, Timestamps, compute_epoch_days

_FORMAT = re.compile(r"(?<![a-z])([dmy])\1*+[-/. ]?([dmy])\2*+[-/. ]?([dmy])\3*(?![a-z])")
_ORDERS: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_EPOCH = date(1970, 1, 1)


class DateOrderResolver:
    """Eliminates candidate orders as rows are parsed."""

    def __init__(self, option: DateOrder | None) -> None:
        self._candidates = [option] if option else list(_ORDERS)
        self._evidence, self._is_needed = "given by --date-order", False
        self._first_ambiguous: tuple[str, str] | None = None
        # The days of dates that need no order; None once one of them is after the 12th of its month.
        self._swappable_days: set[int] | None = set()
        self._resolved_range: list[int] = []  # the first and last day of the dates that need an order
        # The distinct minutes parsed while unresolved: the three date fields and the minute of the day.
        self._minutes = np.empty((4, 0), np.int64)

    @property
    def is_resolved(self) -> bool:
        return len(self._candidates) == 1

    def describe_order(self) -> str | None:
        description = f"{_ORDERS[self._candidates[0]]}, {self._evidence}"
        return description if self._is_needed and self.is_resolved else None

    def apply_heading_format(self, heading: str) -> None:
        match = None if self.is_resolved else _FORMAT.search(heading.lower())
        if match and (stated := [order for order in self._candidates if order == "".join(match.groups())]):
            self._candidates, self._evidence = stated, f"as the heading {truncate_text(heading)!r} says"

    def resolve_days(self, timestamps: Timestamps, locate: RowLocator) -> Integers | None:
        """Each row's epoch day, or None while the candidate orders disagree."""
        if self._swappable_days is not None:
            distinct = np.unique(timestamps.days[timestamps.days != MISSING]).tolist()
            is_swappable = all((_EPOCH + timedelta(day)).day <= 12 for day in distinct)
            self._swappable_days = self._swappable_days.union(distinct) if is_swappable else None
        if not len(rows := np.flatnonzero(timestamps.date_fields[0] != MISSING)):
            return timestamps.days
        self._is_needed, fields = True, timestamps.date_fields[:, rows]
        by_order = {order: _compute_days(fields, order) for order in _ORDERS}
        # A date that is invalid in every order is a typing error, and no evidence.
        valid = np.any([days != MISSING for days in by_order.values()], axis=0)
        conflicts = {order: rows[valid & (by_order[order] == MISSING)] for order in self._candidates}
        for row, order in sorted((int(found[0]), order) for order, found in conflicts.items() if len(found)):
            location, text = locate(row)
            if self.is_resolved:
                cause = f"does not fit the other dates, which are {self.describe_order()}; use one format"
                raise ParseError(location, text, cause)
            self._candidates.remove(order)
            self._evidence = f"as {truncate_text(text)!r} on {location} shows"
        resolved, *alternatives = (by_order[order] for order in self._candidates)
        if alternatives:
            minutes = np.vstack([fields, np.maximum(timestamps.seconds[rows], 0) // MINUTE])
            self._minutes = np.unique(np.hstack([self._minutes, minutes[:, valid]]), axis=1)
            if len(ambiguous := rows[np.any([days != resolved for days in alternatives], axis=0)]):
                self._first_ambiguous = self._first_ambiguous or locate(int(ambiguous[0]))
                # In 13/05/24, 20/05/24 and 27/05/24 the year is the field that stays constant.
                if len(np.unique(self._minutes[0])) >= 3 * len(np.unique(self._minutes[2])):
                    self._candidates = [order for order in self._candidates if order != "ymd"]
                return None
        days = timestamps.days.copy()
        days[rows] = resolved
        known = np.append(resolved[resolved != MISSING], self._resolved_range)
        self._resolved_range = [int(known.min()), int(known.max())] if len(known) else []
        return days

    def resolve_by_continuity(self) -> None:
        """After the last row, select the only order in which the rows continue across midnight."""
        if self.is_resolved:
            return
        crossings = {order: self._count_midnight_crossings(order) for order in self._candidates}
        best, second, *_ = sorted(self._candidates, key=crossings.__getitem__, reverse=True)
        if crossings[best] <= 2 * crossings[second]:
            assert self._first_ambiguous
            choices = " or ".join(f"--date-order {order} ({_ORDERS[order]})" for order in self._candidates)
            raise ParseError(*self._first_ambiguous, f"is an ambiguous date; add {choices}")
        self._candidates, self._evidence = [best], "since only then do the rows continue across midnight"

    def check_not_partly_swapped(self) -> None:
        """A spreadsheet with the opposite order converts 12/03 to the wrong date, and keeps 13/03 as text."""
        if self._swappable_days and (others := self._resolved_range):
            dates = [_EPOCH + timedelta(day) for day in sorted(self._swappable_days)]
            swapped = [(date(day.year, day.day, day.month) - _EPOCH).days for day in dates]
            if np.ptp(swapped + others) < np.ptp([*self._swappable_days, *others]):
                cause = f"a spreadsheet seems to have swapped the day and month of dates such as {dates[0]}"
                raise InvalidInputError(f"{cause}, and kept the others as text; import the original file")

    def _count_midnight_crossings(self, order: DateOrder) -> int:
        times = np.sort(_compute_days(self._minutes[:3], order) * DAY + self._minutes[3] * MINUTE)
        gaps, same_day = np.diff(times), np.diff(times // DAY) == 0
        max_gap = min(DAY, 6 * np.median(gaps[same_day])) if same_day.any() else -1
        return int(np.sum(gaps[~same_day] <= max_gap))


def _compute_days(fields: Integers, order: DateOrder) -> Integers:
    return compute_epoch_days(*(fields[order.index(letter)] for letter in "ymd"))

"""A reading, and conflict resolution between several reports of it."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from pondcast.domain.alerting.thresholds import Thresholds
from pondcast.domain.readings.quality import flag_values

MAIN_PROBE = ""
LAB_PROBE = "lab"
CONTROL_PROBE = "control"  # holds the count of aerators that confirmed a command
# A probe's newest reading is current, and can alarm, for this many seconds.
READING_TTL_SECONDS = 2 * 3600
_TOXINS = ("tan", "nh3", "nitrite")
# Species differ little in their upper levels, so a value above one outranks any low value.
_SAFE_RANGES = {
    "ph": (Thresholds().ph_low_warning, Thresholds().ph_high_warning),
    "water_temp": (Thresholds().water_temp_low_warning, Thresholds().water_temp_high_warning),
}


class ArrivalTime(int):
    """A message's arrival time. Decoders pass it through as the `time` of a reading that has none."""

    __slots__ = ()


class Reading(NamedTuple):
    pond: str | None  # None for the farm's weather
    probe: str
    time: int  # Unix seconds
    values: dict[str, float]
    claimed_time: int | None = None  # the time from a wrong clock; `time` is then based on the arrival

    def is_contained_in(self, values: Mapping[str, float]) -> bool:
        return self.values.items() <= values.items()

    def conflicts_with(self, values: Mapping[str, float]) -> bool:
        return any(values.get(name, value) != value for name, value in self.values.items())


def collect_candidates(reports: Iterable[Mapping[str, float]]) -> dict[str, set[float]]:
    candidates: dict[str, set[float]] = {}
    for report in reports:
        for name, value in report.items():
            candidates.setdefault(name, set()).add(value)
    return candidates


def resolve_conflicts(candidates: Mapping[str, set[float]]) -> dict[str, float]:
    """Select the most dangerous plausible value of each quantity, independent of arrival order."""
    if all(len(values) == 1 for values in candidates.values()):
        return {name: min(values) for name, values in candidates.items()}
    # Sorting by magnitude puts zeros in one row, where the dead-probe check sees them together.
    ordered = {name: sorted(values, key=abs) for name, values in candidates.items()}
    depth = max(map(len, ordered.values()))
    padded = {name: np.array(values + [np.nan] * (depth - len(values))) for name, values in ordered.items()}
    flags = flag_values(padded)
    return {
        name: max(zip(flags[name] == 0, map(partial(_rank_danger, name), values), values, strict=False))[2]
        for name, values in ordered.items()
    }


def _rank_danger(name: str, value: float) -> tuple[bool, float]:
    if name in _SAFE_RANGES:
        low, high = _SAFE_RANGES[name]
        return value > high, abs(value - (low + high) / 2)
    return False, value if name in _TOXINS else -value

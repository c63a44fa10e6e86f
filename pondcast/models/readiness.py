"""Checks that a pond has the data that a model requires. Each check returns the reason, or None."""

import numpy as np

from pondcast.domain.history import PondHistory
from pondcast.domain.readings.reading import READING_TTL_SECONDS
from pondcast.domain.readings.series import Times
from pondcast.domain.times import DAY, HOUR, MINUTE
from pondcast.models.catalog import Entry

# Three days of hourly readings span 71 hours, and a logger's clock jitters.
_TOLERANCE_SECONDS = HOUR + 5 * MINUTE
# Gaps are allowed, if this fraction of the required hours has a reading.
_MIN_COVERAGE = 1 / 3
# Pairs of consecutive samples. Fewer errors cannot estimate a 95% interval.
MIN_SAMPLE_PAIRS = 20


def check_training_data(entry: Entry, pond: PondHistory, metric: str, now: int) -> str | None:
    return _check_history_length(entry, metric, pond.sensors.get_valid(metric)[0], now, entry.training_length)


def check_forecast_data(entry: Entry, pond: PondHistory, metric: str, now: int) -> str | None:
    """`pond` must contain nothing later than `now`."""
    if entry.sampled:
        recent = (series.slice_time(now - entry.context_length, now) for series in (pond.lab, pond.sensors))
        if any(len(series.get_valid(metric)[0]) for series in recent):
            return None
        return (
            f"no {metric} sample in the last {format_duration(entry.context_length)}; "
            f"{entry.name} needs 1 from this pond, and at least {MIN_SAMPLE_PAIRS + 1} on the farm"
        )
    times, _ = pond.sensors.get_valid(metric)
    if len(times) and now - times[-1] > READING_TTL_SECONDS:
        return (
            f"the last {metric} reading is {format_duration(now - times[-1])} old; "
            f"a forecast needs one from the last {format_duration(READING_TTL_SECONDS)}"
        )
    return _check_history_length(entry, metric, times, now, entry.context_length)


def format_duration(seconds: float) -> str:
    """Use the largest unit that loses little precision."""
    whole_days = seconds >= DAY and seconds % DAY == 0
    unit, name = (DAY, "day") if whole_days or seconds > 4 * DAY else (HOUR, "hour")
    if seconds < 3 * HOUR and seconds % HOUR:
        unit, name = MINUTE, "minute"
    count = round(seconds / unit)
    return f"{count} {name}{'' if count == 1 else 's'}"


def _check_history_length(entry: Entry, metric: str, times: Times, now: int, window: int) -> str | None:
    required = format_duration(entry.min_history_length)
    requirement = f"{entry.name} needs {required} of {metric} readings"
    if not len(times):
        return f"{requirement} and has none"
    age = now - int(times[0])
    if age < entry.min_history_length - _TOLERANCE_SECONDS:
        remaining = format_duration(entry.min_history_length - age)
        return f"{requirement} and has {format_duration(age)}; about {remaining} to go"
    hours = times[times > now - window] // HOUR
    hour_count = np.count_nonzero(np.diff(hours)) + bool(len(hours))
    min_hours = round(entry.min_history_length / HOUR * _MIN_COVERAGE)
    if hour_count < min_hours:
        return (
            f"{entry.name} needs {metric} readings in {min_hours} different hours "
            f"of the last {format_duration(window)} and has them in {hour_count}"
        )
    return None

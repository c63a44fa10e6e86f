"""Estimates the offset of a device's slow clock from the arrival times of its readings.

The lag is the arrival time minus the claimed time. It is constant in a live stream, and falls in a backfill.
"""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import msgspec

from pondcast.domain.readings.reading import READING_TTL_SECONDS, ArrivalTime, Reading
from pondcast.domain.times import DAY, HOUR, MAX_CLOCK_SKEW_SECONDS, MINUTE

# Two are not enough: a backfill that pauses for one reporting interval has the same lag twice.
MIN_OBSERVATIONS = 3
# A longer window tolerates more jitter.
_MAX_OBSERVATIONS = 8
# Messages within this many seconds are one observation.
_BURST_SECONDS = 10
_MAX_DRIFT_RATIO = 0.05
_ROUNDING_SECONDS = 2
# Smaller changes are ignored, so that the parts of one reading get the same time.
_OFFSET_TOLERANCE_SECONDS = 30
# A reading with this lag is still current, so leaving a buffered one unshifted hides no low.
_MAX_BUFFERING_SECONDS = 90 * MINUTE
# A clock with a larger offset has never been set, and restarts at each boot.
_UNSET_OFFSET_SECONDS = 30 * DAY
_MAX_TRACKED_ROWS = 64


class Observation(msgspec.Struct, array_like=True):
    """The newest reading of a burst of late messages."""

    started_at: int
    received_at: int
    claimed_time: int
    time: int  # at which the reading is stored
    first_time: int  # at which the burst's oldest reading is stored
    values: dict[str, float]
    inserted_times: list[int] = []  # of the rows that the burst created

    @property
    def lag(self) -> int:
        return self.received_at - self.claimed_time


class ClockEstimate(msgspec.Struct, omit_defaults=True):
    """The stored state of one probe's clock. A probe whose readings arrive on time has none."""

    offset: int = 0  # seconds to add to a claimed time; 0 until confirmed, and negative for a fast clock
    shifted_since: int = 0  # the earliest time to which a late reading was shifted
    min_claimed_time: int = 0
    is_stopped: bool = False
    observations: list[Observation] = []

    def record_inserted_times(self, times: Sequence[int]) -> None:
        for item in self.observations:
            if inserted := [time for time in times if item.first_time <= time <= item.time]:
                item.inserted_times = sorted(item.inserted_times + inserted)[-_MAX_TRACKED_ROWS:]


class ClockUpdate(NamedTuple):
    estimate: ClockEstimate | None
    readings: list[Reading]
    misdated: Sequence[Observation] = ()  # earlier bursts, whose rows must move to their arrival times
    restore_since: int | None = None  # the device's clock was right: rows from here on must move back


def update_clock_estimate(
    estimate: ClockEstimate | None,
    readings: list[Reading],
    received_at: int,
    is_stored: Callable[[Reading], bool],
) -> ClockUpdate:
    """`readings` are one probe's, from one message, with plausible times. May mutate `estimate`.

    `is_stored` tells whether a shifted reading is a resend.
    """
    newest = max(readings, key=attrgetter("time"))
    lag = received_at - newest.time
    if estimate is None or not estimate.observations:
        if lag <= MAX_CLOCK_SKEW_SECONDS:
            return ClockUpdate(None, readings)
        estimate = ClockEstimate(min_claimed_time=newest.time)
    elif lag <= min(MAX_CLOCK_SKEW_SECONDS, estimate.offset // 2 or MAX_CLOCK_SKEW_SECONDS):
        names = {*item.values for item in estimate.observations}
        if all(names.isdisjoint(reading.values) for reading in readings):  # another device's clock
            return ClockUpdate(estimate, readings)
        was_right = estimate.offset and _is_continuation(estimate, newest.time)
        return ClockUpdate(None, readings, restore_since=estimate.shifted_since if was_right else None)

    if estimate.offset and (
        estimate.is_stopped
        or lag < estimate.offset - _OFFSET_TOLERANCE_SECONDS
        or (
            _may_have_rebooted(estimate, newest.time)
            and not is_stored(_shift_reading(newest, estimate.offset))
        )
    ):
        estimate.offset = lag
    estimate.min_claimed_time = min(estimate.min_claimed_time, newest.time)
    is_new = _add_observation(estimate, newest, min(map(attrgetter("time"), readings)), received_at)
    misdated = _confirm_offset(estimate) if is_new else []
    if not estimate.offset:
        return ClockUpdate(estimate, readings)
    shifted = [_shift_reading(reading, estimate.offset) for reading in readings]
    times = [reading.time for reading in shifted] + [item.first_time + item.lag for item in misdated]
    estimate.shifted_since = min(*times, estimate.shifted_since or received_at)
    if estimate.is_stopped:
        time = ArrivalTime(received_at)
        shifted = [reading._replace(time=time) if reading.time == time else reading for reading in shifted]
    return ClockUpdate(estimate, shifted, misdated)


def describe_clock_offset(pond: str | None, probe: str, offset: int) -> str:
    source = ("the weather station" if pond is None else f"pond {pond}") + (
        f" (probe {probe})" if probe else ""
    )
    minutes = round(abs(offset) / MINUTE)
    amount = (
        f"{minutes // 60} h {minutes % 60} min" if abs(offset) < 48 * HOUR else f"{abs(offset) // DAY:,} days"
    )
    return f"the clock of {source} is {amount} {'slow' if offset > 0 else 'fast'}"


def _shift_reading(reading: Reading, offset: int) -> Reading:
    return reading._replace(time=reading.time + offset, claimed_time=reading.time)


def _is_continuation(estimate: ClockEstimate, claimed_time: int) -> bool:
    """A corrected device clock skips `offset`. After a fast server clock or a delay, claimed times skip nothing."""
    previous, last = estimate.observations[-2:][0].claimed_time, estimate.observations[-1].claimed_time
    return -MAX_CLOCK_SKEW_SECONDS < claimed_time - last < max(0, last - previous) + estimate.offset / 2


def _may_have_rebooted(estimate: ClockEstimate, claimed_time: int) -> bool:
    limit = min(
        estimate.observations[-1].claimed_time - 1, estimate.min_claimed_time + MAX_CLOCK_SKEW_SECONDS
    )
    return estimate.offset > _UNSET_OFFSET_SECONDS and claimed_time <= limit


def _add_observation(estimate: ClockEstimate, newest: Reading, first_claim: int, received_at: int) -> bool:
    """Returns False for a resend or a further part of a reading, which is no evidence about the clock."""
    observations, claim, offset = estimate.observations, newest.time, estimate.offset
    same_claim = [item for item in observations if item.claimed_time == claim]
    if same_claim and not any(newest.conflicts_with(item.values) for item in same_claim):
        same_claim[-1].values |= newest.values
        return False
    new = Observation(
        received_at, received_at, claim, claim + offset, first_claim + offset, dict(newest.values)
    )
    if observations and 0 <= received_at - observations[-1].started_at < _BURST_SECONDS:
        last = observations.pop()
        # The least delayed reading represents the burst.
        first_time, new = min(last.first_time, new.first_time), last if claim <= last.claimed_time else new
        new.started_at, new.first_time, new.inserted_times = last.started_at, first_time, last.inserted_times
    estimate.observations = [*observations[1 - _MAX_OBSERVATIONS :], new]
    return True


def _confirm_offset(estimate: ClockEstimate) -> list[Observation]:
    """Set the offset if the newest observations are of a live stream. Returns those stored at wrong times."""
    observations = estimate.observations
    for count in range(len(observations), MIN_OBSERVATIONS - 1, -1):
        window = observations[-count:]
        if window[-1].received_at - window[0].received_at > (count - 1) * READING_TTL_SECONDS:
            continue  # A daily upload is no live stream, however regular.
        if _has_constant_lag(window):
            estimate.is_stopped, offset = False, min(item.lag for item in window)
        elif _has_repeated_claims(window):
            estimate.is_stopped, offset = True, window[-1].lag
        else:
            continue
        if abs(offset - estimate.offset) > _OFFSET_TOLERANCE_SECONDS:
            estimate.offset = offset
        misdated = []
        for item in window:
            if (shift := item.received_at - item.time) > MAX_CLOCK_SKEW_SECONDS:
                misdated.append(msgspec.structs.replace(item))
                item.time, item.first_time, item.inserted_times = (
                    item.received_at,
                    item.first_time + shift,
                    [],
                )
        return misdated
    return []


def _has_constant_lag(window: Sequence[Observation]) -> bool:
    elapsed, lags = window[-1].received_at - window[0].received_at, [item.lag for item in window]
    # A store-and-forward gateway's newest reading can be as old as its batch is long, or nearly one interval.
    batch_seconds = max(item.time - item.first_time for item in window)
    buffering_seconds = max(MAX_CLOCK_SKEW_SECONDS + batch_seconds, 0.9 * elapsed / (len(window) - 1))
    is_late = min(lags) > min(buffering_seconds, _MAX_BUFFERING_SECONDS)
    return is_late and _compute_range(lags) <= _ROUNDING_SECONDS + _MAX_DRIFT_RATIO * elapsed


def _has_repeated_claims(window: Sequence[Observation]) -> bool:
    """A clock that has stopped, or restarts at each boot, claims one time for different values."""
    *earlier, last = window
    elapsed = last.received_at - window[0].received_at
    return _compute_range(item.claimed_time for item in window) <= elapsed / 2 + _ROUNDING_SECONDS and any(
        abs(item.claimed_time - last.claimed_time) <= min(MINUTE, _MAX_DRIFT_RATIO * elapsed)
        and any(item.values.get(name, value) != value for name, value in last.values.items())
        for item in earlier
    )


def _compute_range(numbers: Iterable[int]) -> int:
    ordered = sorted(numbers)
    return ordered[-1] - ordered[0]

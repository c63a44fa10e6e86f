"""Timestamps for readings whose clock disagrees with the server's. Either clock may be the wrong one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

from pondcast.domain.readings.reading import ArrivalTime, Reading
from pondcast.domain.times import DAY, HOUR, MAX_CLOCK_SKEW_SECONDS, MIN_VALID_TIME, MINUTE

# One probe's stored rows by time: the claimed time, and the values.
type StoredRows = dict[int, tuple[int | None, dict[str, float]]]
# A resend arrives within this window, and so does a probe's next reading.
RESEND_WINDOW_SECONDS = HOUR + 5 * MINUTE
# How far after their arrival the readings of one second are spread.
MAX_LEAD_SECONDS = 5 * MINUTE
# A stopped clock identifies no reading, so equal values that arrive later than this are a new one.
_STOPPED_RESEND_WINDOW_SECONDS = MINUTE


def correct_clock_skew(readings: list[Reading], received_at: int) -> list[Reading]:
    """Shift the readings of an unset or fast clock so that each probe's newest is at `received_at`.

    Spacing is kept. A slow clock needs several messages to detect: see `clock_offset`.
    """
    max_time = received_at + MAX_CLOCK_SKEW_SECONDS
    for reading in readings:
        if not MIN_VALID_TIME <= reading.time <= max_time:
            break
    else:
        return readings
    times_by_clock: dict[tuple[str | None, str, bool], list[int]] = {}
    for pond, probe, time, _, _ in readings:
        times_by_clock.setdefault((pond, probe, time < MIN_VALID_TIME), []).append(time)
    ranges = {key: (min(times), max(times)) for key, times in times_by_clock.items()}
    corrected, arrival_time = [], ArrivalTime(received_at)
    for reading in readings:
        oldest, newest = ranges[reading.pond, reading.probe, (time := reading.time) < MIN_VALID_TIME]
        # The older readings of a fast clock look valid, but unshifted they would supersede its newest.
        is_fast = newest > max_time and newest - oldest <= DAY and type(time) is not ArrivalTime
        if newest == 0:
            reading = reading._replace(time=arrival_time, claimed_time=0)
        elif is_fast or not MIN_VALID_TIME <= time <= max_time:
            age = newest - time
            reading = reading._replace(time=received_at - (age if age <= 60 * DAY else 0), claimed_time=time)
        corrected.append(reading)
    return corrected


def order_untimed_readings(messages: Iterable[Sequence[Reading]], newest: Mapping[str, int]) -> list[Reading]:
    """Date each reading without a time after the previous value of its quantities, so that none is displaced.

    `newest` has the time of each quantity's newest stored value. The items of one message are simultaneous.
    """
    ordered, previous = [], dict(newest)
    for message in messages:
        if untimed := [reading for reading in message if type(reading.time) is ArrivalTime]:
            time = arrival_time = int(untimed[0].time)
            names = {*reading.values for reading in untimed}
            for name in names:
                last_time = previous.get(name, 0)
                # A stored time further ahead predates a backward step of the server's clock.
                if last_time != newest.get(name) or last_time <= arrival_time + MAX_LEAD_SECONDS:
                    time = max(time, last_time + 1)
            previous.update(dict.fromkeys(names, time))
            ordered += [
                Reading(pond, probe, time if type(old_time) is ArrivalTime else old_time, values, claim)
                for pond, probe, old_time, values, claim in message
            ]
        else:
            ordered += message
    return ordered


def assign_unique_timestamps(
    readings: Sequence[Reading], rows: StoredRows, *, is_stopped: bool
) -> list[Reading]:
    """Drop resends, which only `claimed_time` identifies, and give each other claimed time its own second."""
    claims_by_time = {time: claim for time, (claim, _) in rows.items()}
    rows_by_claim: dict[int, list[tuple[int, dict[str, float]]]] = {}
    for time, (claim, values) in sorted(rows.items()):
        if claim is not None:
            rows_by_claim.setdefault(claim, []).append((time, values))
    nearby_times: dict[int, Iterator[int]] = {}
    assigned_times: dict[tuple[int, int], int] = {}
    result = []
    for reading in readings:
        if (claim := reading.claimed_time) is None:
            result.append(reading)
            continue
        same_claim = rows_by_claim.setdefault(claim, [])
        # A resend looks fast if the server's clock has stepped back since the first copy.
        if claim > reading.time and claim in rows and reading.is_contained_in(rows[claim][1]):
            continue
        if _is_resend(reading, same_claim[-100:], is_stopped=is_stopped or claim == 0):
            continue
        time = assigned_times.get((reading.time, claim), reading.time)
        while claims_by_time.setdefault(time, claim) != claim:
            time = next(nearby_times.setdefault(reading.time, _iterate_nearby_times(reading.time)))
        assigned_times[reading.time, claim] = time
        same_claim.append((time, reading.values))
        result.append(reading._replace(time=time))
    return result


def was_server_clock_slow(future_rows: StoredRows, readings: Sequence[Reading], received_at: int) -> bool:
    """Whether `readings`, whose times are valid, continue the rows whose times seemed to be in the future.

    A gateway's times step back when its fast clock is corrected. They do not when the server's is.
    """
    values_by_claim = {claim: values for claim, values in future_rows.values() if claim is not None}
    newest = max(values_by_claim)
    # Once the server's clock has caught up, an older reading is a broker's redelivery and no step back.
    earliest = newest - MAX_CLOCK_SKEW_SECONDS if received_at >= newest else newest
    return any(
        earliest <= reading.time <= newest + RESEND_WINDOW_SECONDS
        or reading.is_contained_in(values_by_claim.get(reading.time, {}))
        for reading in readings
    )


def _is_resend(
    reading: Reading, same_claim: Sequence[tuple[int, dict[str, float]]], *, is_stopped: bool
) -> bool:
    """A value that returns after a different one is a new reading, or a repeated claim would hide a low."""
    for time, values in reversed(same_claim):
        if reading.is_contained_in(values):
            return not is_stopped or reading.time - time < _STOPPED_RESEND_WINDOW_SECONDS
        if reading.conflicts_with(values):
            break
    return False


def _iterate_nearby_times(time: int) -> Iterator[int]:
    """Later seconds preserve a backlog's order, but one too far ahead would not count as current."""
    return chain(range(time + 1, time + MAX_CLOCK_SKEW_SECONDS), count(time - 1, -1))

"""Gives one probe's incoming readings their times, and moves stored rows when its clock estimate changes."""

from collections.abc import Callable, Sequence

from sqlalchemy import ColumnElement, Connection, and_

from pondcast.domain.readings import clock_skew
from pondcast.domain.readings.clock_offset import ClockEstimate, update_clock_estimate
from pondcast.domain.readings.clock_skew import MAX_LEAD_SECONDS, RESEND_WINDOW_SECONDS
from pondcast.domain.readings.reading import ArrivalTime, Reading
from pondcast.domain.times import DAY, MAX_CLOCK_SKEW_SECONDS, MIN_VALID_TIME
from pondcast.store.repositories import readings_retime
from pondcast.store.repositories.probes import ProbeSummary
from pondcast.store.repositories.readings_retime import load_probe_rows
from pondcast.store.schema import readings

type Message = tuple[int, list[Reading]]  # an arrival time, and one probe's readings from one message
# Bounds the work of one transaction.
_MAX_RESTORED_SECONDS = 30 * DAY


def collect_on_time_readings(probe: ProbeSummary, messages: Sequence[Message]) -> list[Reading] | None:
    """The fast path for the usual case. Returns None if a time needs a `TimestampAssigner`."""
    if probe.clock or probe.ahead_since:
        return None
    collected, last_time = [], probe.last_time
    for received_at, group in messages:
        for reading in group:
            pond, name, time, values, claim = reading
            if claim is not None or received_at - time > MAX_CLOCK_SKEW_SECONDS:
                return None
            if type(time) is ArrivalTime:
                if time <= last_time:
                    return None
                reading = Reading(pond, name, received_at, values)
            last_time = max(last_time, time)
            collected.append(reading)
    return collected


def pop_future_rows(connection: Connection, probe: ProbeSummary) -> list[Reading]:
    """The rows that the server's slow clock misdated, at their claimed times."""
    moved = readings_retime.pop_to_claimed_times(connection, probe, _build_future_filter(probe))
    probe.ahead_since = probe.clock = None
    return moved


class TimestampAssigner:
    """`write` stores readings of the probe at once. It is called only when rows move."""

    def __init__(
        self, connection: Connection, probe: ProbeSummary, write: Callable[[list[Reading]], None]
    ) -> None:
        self._connection, self._probe, self._write = connection, probe, write
        self._buffer: list[Message] = []
        self.resend_count = 0
        self.server_clock_offset: int | None = None  # set if the server's clock proved to have been slow

    def assign_timestamps(self, messages: Sequence[Message], *, is_sample: bool) -> list[Reading]:
        """Returns the readings that remain to be written. A sample is late by nature, and is not shifted."""
        probe = self._probe
        if (merged := _merge_backlog(probe, messages)) and not is_sample:
            self._buffer = [(messages[0][0], self._apply_clock_estimate(merged, messages[0][0]))]
            return self._drain_buffer() if probe.clock and probe.clock.offset else self._buffer[0][1]
        for received_at, group in messages:
            plausible, others = list[Reading](), list[Reading]()
            for reading in group:
                has_plausible_time = reading.claimed_time is None and type(reading.time) is not ArrivalTime
                (plausible if has_plausible_time else others).append(reading)
            if plausible and probe.ahead_since:
                self._check_server_clock(plausible, received_at)
            if plausible and not is_sample:
                plausible = self._apply_clock_estimate(plausible, received_at)
            if others:
                self._record_implausible_times(others)
            self._buffer.append((received_at, plausible + others))
        return self._drain_buffer()

    def _apply_clock_estimate(self, group: list[Reading], received_at: int) -> list[Reading]:
        connection, probe = self._connection, self._probe
        update = update_clock_estimate(probe.clock, group, received_at, self._is_stored)
        if update.misdated or update.restore_since:
            # Buffered readings still have the times of the old estimate, and must move with the stored ones.
            probe.clock = ClockEstimate(observations=list(update.misdated))
            self._flush()
            probe.clock = None
            if update.restore_since:
                since = max(
                    update.restore_since - MAX_CLOCK_SKEW_SECONDS, received_at - _MAX_RESTORED_SECONDS
                )
                is_shifted = and_(
                    readings.c.time >= since,
                    readings.c.claimed_time < readings.c.time,
                    readings.c.claimed_time >= MIN_VALID_TIME,
                )
                self._write(readings_retime.pop_to_claimed_times(connection, probe, is_shifted))
            else:
                self._write(readings_retime.pop_to_arrival_times(connection, probe, update.misdated))
        probe.clock = update.estimate
        return update.readings

    def _record_implausible_times(self, group: Sequence[Reading]) -> None:
        probe = self._probe
        for reading in group:
            # A claimed time of 0 stands for an unreadable one, and has no offset.
            if claim := reading.claimed_time:
                if not (probe.clock and probe.clock.observations):
                    probe.clock = ClockEstimate(offset=reading.time - claim)
                if claim > reading.time:
                    probe.ahead_since = min(reading.time, probe.ahead_since or reading.time)
            elif claim is None and probe.clock and not probe.clock.observations:
                probe.clock = None

    def _check_server_clock(self, plausible: Sequence[Reading], received_at: int) -> None:
        probe, newest_time = self._probe, max(reading.time for reading in plausible)
        # Anything older is a backfill, which is no evidence about either clock.
        if newest_time <= (probe.ahead_since or 0):
            return
        self._flush()
        rows = load_probe_rows(self._connection, probe, _build_future_filter(probe))
        if rows and clock_skew.was_server_clock_slow(rows, plausible, received_at):
            self.server_clock_offset = (time := max(rows)) - (rows[time][0] or 0)
            self._write(pop_future_rows(self._connection, probe))
        elif newest_time > max(rows, default=0) and received_at - newest_time <= MAX_CLOCK_SKEW_SECONDS:
            probe.ahead_since = None

    def _is_stored(self, reading: Reading) -> bool:
        self._flush()
        is_near = readings.c.time.between(
            reading.time - RESEND_WINDOW_SECONDS, reading.time + RESEND_WINDOW_SECONDS
        )
        rows = load_probe_rows(self._connection, self._probe, is_near).values()
        return any(
            claim == reading.claimed_time and reading.is_contained_in(values) for claim, values in rows
        )

    def _flush(self) -> None:
        if self._buffer:
            self._write(self._drain_buffer())

    def _drain_buffer(self) -> list[Reading]:
        probe, messages, self._buffer = self._probe, self._buffer, []
        ordered = self._order_untimed_readings(messages)
        if not (skewed_times := [reading.time for reading in ordered if reading.claimed_time is not None]):
            return ordered
        is_recent = readings.c.time >= min(skewed_times) - RESEND_WINDOW_SECONDS
        is_stopped = bool(probe.clock and probe.clock.is_stopped)
        rows = load_probe_rows(self._connection, probe, is_recent)
        unique = clock_skew.assign_unique_timestamps(ordered, rows, is_stopped=is_stopped)
        self.resend_count += len(ordered) - len(unique)
        return unique

    def _order_untimed_readings(self, messages: Sequence[Message]) -> list[Reading]:
        probe, groups, received_at = self._probe, [group for _, group in messages], messages[-1][0]
        ordered = clock_skew.order_untimed_readings(groups, probe.newest)
        originals, max_time = [*group for group in groups], received_at + MAX_LEAD_SECONDS
        untimed = [index for index, reading in enumerate(originals) if type(reading.time) is ArrivalTime]
        if not untimed or (last_time := max(ordered[index].time for index in untimed)) <= max_time:
            return ordered
        # A long queue would end in the future. All but its newest reading move into the outage before it.
        first_time = min(ordered[index].time for index in untimed)
        popped = readings_retime.pop_consecutive_rows(
            self._connection, probe, received_at - MAX_LEAD_SECONDS, max_time, last_time - first_time
        )
        if popped:
            self._write(popped[0])
        for index in untimed:
            time = ordered[index].time
            if popped:
                time = received_at if time == last_time else popped[1] + time - first_time
            ordered[index] = ordered[index]._replace(time=min(time, max_time))
        return ordered


def _merge_backlog(probe: ProbeSummary, messages: Sequence[Message]) -> list[Reading] | None:
    """The fast path for a backlog: plausible times that arrive in one second count as one message."""
    if probe.ahead_since or (probe.clock and probe.clock.offset) or messages[0][0] != messages[-1][0]:
        return None
    merged = [*group for _, group in messages]
    for _, _, time, _, claim in merged:
        if claim is not None or type(time) is ArrivalTime:
            return None
    return merged


def _build_future_filter(probe: ProbeSummary) -> ColumnElement[bool]:
    return and_(readings.c.time >= probe.ahead_since, readings.c.claimed_time > readings.c.time)

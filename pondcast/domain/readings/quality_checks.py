"""Checks of a value against its neighbours, in the manner of QARTOD.

A real crash looks like a spike and real anoxia like a stuck probe, so these flags never suppress an alert.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pondcast.domain.history import History
from pondcast.domain.readings.quality import FAULTY, Flag, flag_values
from pondcast.domain.readings.reading import READING_TTL_SECONDS
from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.times import HOUR


class Tolerance(NamedTuple):
    jump: float  # the largest plausible change between readings up to half an hour apart
    flat: int  # the longest, in seconds, that a working probe repeats one value
    anoxic: float = -np.inf  # up to here, a value that stays flat may be true


TOLERANCES = {
    "do": Tolerance(4.0, 4 * HOUR, anoxic=1.0),
    "do_pct": Tolerance(50.0, 4 * HOUR, anoxic=12.0),
    "water_temp": Tolerance(3.0, 24 * HOUR),
    "ph": Tolerance(0.8, 72 * HOUR),
    "salinity": Tolerance(10.0, 10**9),
    "tan": Tolerance(2.0, 10**9),
}
# The context that the checks need on each side of a value.
LOOKBACK_SECONDS = 72 * HOUR + READING_TTL_SECONDS
LOOKAHEAD_SECONDS = READING_TTL_SECONDS
_MIN_FLAT_READINGS = 5
Mask = NDArray[np.bool_]


def detect_spikes(times: Times, values: Values, tolerance: Tolerance) -> Mask:
    """A jump away and straight back."""
    mask = np.zeros(len(values), bool)
    if (jumped := detect_jumps(times, values, tolerance)).any():
        change = np.diff(values)
        mask[1:-1] = jumped[1:-1] & jumped[2:] & (change[:-1] * change[1:] < 0)
    return mask


def detect_jumps(times: Times, values: Values, tolerance: Tolerance) -> Mask:
    mask = np.zeros(len(values), bool)
    change = abs(values[1:] - values[:-1])
    if len(rows := np.flatnonzero(change > tolerance.jump)):
        gaps = times[rows + 1] - times[rows]
        mask[rows + 1] = (gaps <= READING_TTL_SECONDS) & (change[rows] > tolerance.jump * 2 * gaps / HOUR)
    return mask


def detect_flat_lines(times: Times, values: Values, tolerance: Tolerance) -> Mask:
    """From the reading at which a repeated value has lasted too long."""
    repeated, gaps = values[1:] == values[:-1], times[1:] - times[:-1]
    if np.dot(repeated, gaps) < tolerance.flat:  # All the repeats together are too short.
        return np.zeros(len(values), bool)
    index = np.arange(len(values))
    starts = np.ones(len(values), bool)
    starts[1:] = ~repeated | (gaps > READING_TTL_SECONDS)
    start = np.maximum.accumulate(index * starts)
    return np.asarray((times - times[start] >= tolerance.flat) & (index - start >= _MIN_FLAT_READINGS - 1))


def flag_series(raw: Series) -> dict[str, NDArray[np.uint8]]:
    """Every flag of every cell."""
    flags = flag_values(raw.values)
    for name in TOLERANCES.keys() & flags.keys():
        rows = np.flatnonzero(~np.isnan(raw.values[name]) & (flags[name] & int(FAULTY) == 0))
        arguments = raw.times[rows], raw.values[name][rows], TOLERANCES[name]
        spiked = detect_spikes(*arguments)
        # The reading that ends a spike is not itself suspect.
        flags[name][rows[detect_jumps(*arguments) & ~spiked & ~np.roll(spiked, 1)]] |= int(
            Flag.RATE_OF_CHANGE
        )
        flags[name][rows[spiked]] |= int(Flag.SPIKE)
        flags[name][rows[detect_flat_lines(*arguments)]] |= int(Flag.FLAT_LINE)
    return flags


def mask_suspect_values(history: History) -> History:
    """For the models: without spikes and flat lines, but with each newest value.

    A spike is detected from the reading after it, so slice the history at "now" first.
    """
    ponds = {
        name: replace(pond, sensors=_mask_suspect_series(pond.sensors))
        for name, pond in history.ponds.items()
    }
    return replace(history, ponds=ponds)


def _mask_suspect_series(series: Series) -> Series:
    columns = dict(series.values)
    for name in TOLERANCES.keys() & columns.keys():
        (times, values), tolerance = series.get_valid(name), TOLERANCES[name]
        suspect = detect_spikes(times, values, tolerance) | (
            detect_flat_lines(times, values, tolerance) & (values > tolerance.anoxic)
        )
        if suspect[:-1].any():
            columns[name] = columns[name].copy()
            columns[name][series.times.searchsorted(times[:-1][suspect[:-1]])] = np.nan
    return Series(series.times, columns)

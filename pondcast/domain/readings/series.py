"""Readings as columns, and the steps from a probe's raw values to a pond's usable ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pondcast.domain.chemistry import SEA_LEVEL_HPA, compute_do_saturation, compute_nh3_fraction
from pondcast.domain.readings.quality import FAULTY, flag_values
from pondcast.domain.readings.reading import LAB_PROBE, READING_TTL_SECONDS

Times = NDArray[np.int64]
Values = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Series:
    """Strictly increasing Unix seconds, and a column for each quantity with NaN where it is absent."""

    times: Times = field(default_factory=lambda: np.empty(0, np.int64))
    values: Mapping[str, Values] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.times)

    def slice_time(self, after: float, until: float) -> Self:
        """The rows with after < time <= until, as views."""
        rows = slice(*self.times.searchsorted([after, until], side="right"))
        return type(self)(self.times[rows], {name: column[rows] for name, column in self.values.items()})

    def get_valid(self, name: str) -> tuple[Times, Values]:
        """The times and values at which one quantity is present."""
        column = self.values.get(name)
        if column is None:
            return np.empty(0, np.int64), np.empty(0)
        if not (missing := np.isnan(column)).any():
            return self.times, column
        return self.times[~missing], column[~missing]

    def forward_fill(self, name: str, at: Times, seconds: float = READING_TTL_SECONDS) -> Values:
        """The newest value known at each time, or NaN where it is older than `seconds`."""
        times, values = self.get_valid(name)
        if not len(times):
            return np.full(len(at), np.nan)
        newest = times.searchsorted(at, side="right") - 1
        return np.where((newest >= 0) & (at - times[newest] <= seconds), values[newest], np.nan)


@dataclass(frozen=True, slots=True)
class WaterConditions:
    """What the chemistry assumes of a pond where no sensor says otherwise."""

    salinity: float = 0.0
    pressure: float = SEA_LEVEL_HPA
    # False for a DO probe left at salinity 0 in salt water, which reads too high.
    probe_compensates: bool = True
    weather: Series = field(default_factory=Series)

    def get_pressure(self, times: Times) -> Values | float:
        if "pressure" not in self.weather.values:
            return self.pressure
        measured = self.weather.forward_fill("pressure", times)
        # Many stations report their pressure reduced to sea level.
        reduced = abs(measured - SEA_LEVEL_HPA) < abs(measured - self.pressure)
        return _fill_missing(
            np.where(reduced, measured * self.pressure / SEA_LEVEL_HPA, measured), self.pressure
        )


def mask_faulty_values(raw: Series) -> Series:
    flags = flag_values(raw.values)
    return Series(
        raw.times,
        {name: np.where(flags[name] & int(FAULTY), np.nan, column) for name, column in raw.values.items()},
    )


def add_derived_quantities(probe: Series, water: WaterConditions, context: Series | None = None) -> Series:
    """Add `do`, `do_pct` and `nh3` where they follow from usable values.

    `context` gives the temperature, pH and salinity of the pond, for a probe that lacks its own.
    """
    inputs = probe.values
    if not inputs.keys() & {"do", "do_pct", "tan"}:
        return probe

    def get_aligned(name: str) -> Values:
        aligned = probe.forward_fill(name, probe.times)
        return aligned if context is None else _fill_missing(aligned, context.forward_fill(name, probe.times))

    temp, salinity = get_aligned("water_temp"), _fill_missing(get_aligned("salinity"), water.salinity)
    values = dict(inputs)
    if "tan" in inputs:
        fraction = compute_nh3_fraction(temp, get_aligned("ph"), salinity)
        values["nh3"] = _fill_missing(inputs.get("nh3"), (inputs["tan"] * fraction).round(5))
    if "do" in inputs or "do_pct" in inputs:
        # A low must alarm even without a thermometer. Warm water errs towards less oxygen.
        assumed_temp = _fill_missing(temp, 30.0)
        pressure = water.get_pressure(probe.times)
        saturation = compute_do_saturation(assumed_temp, salinity, pressure)
        do = inputs.get("do")
        if do is not None and not water.probe_compensates:
            do = (do * saturation / compute_do_saturation(assumed_temp, 0.0, pressure)).round(3)
        if "do_pct" in inputs:
            do = _fill_missing(do, (inputs["do_pct"] / 100 * saturation).round(3))
        assert do is not None
        values["do"] = do
        percent = np.where(np.isnan(temp), np.nan, (100 * do / saturation).round(2))
        values["do_pct"] = _fill_missing(inputs.get("do_pct"), percent)
    return Series(probe.times, values)


def combine_probes(probes: Sequence[Series]) -> Series:
    """One series for several probes: the worst oxygen and ammonia, and the mean of the rest."""
    if len(probes) < 2:
        return probes[0] if probes else Series()
    times = np.unique(np.concatenate([probe.times for probe in probes]))
    values = {}
    for name in dict.fromkeys(name for probe in probes for name in probe.values):
        sources = [probe.get_valid(name) for probe in probes if name in probe.values]
        reported = np.zeros(len(times), bool)
        for source_times, _ in sources:
            reported[times.searchsorted(source_times)] = True
        values[name] = np.full(len(times), np.nan)
        values[name][reported] = _reduce_sources(sources, times[reported], _WORST_CASE_REDUCERS.get(name))
    return Series(times, values)


def build_usable_series(raw: Mapping[str, Series], water: WaterConditions) -> dict[str, Series]:
    """Each probe's usable and derived values, from the raw series of one pond by probe name."""
    masked = {name: mask_faulty_values(series) for name, series in raw.items()}
    context = combine_probes(list(masked.values())) if len(masked) > 1 else None
    return {name: add_derived_quantities(series, water, context) for name, series in masked.items()}


def split_sensors_and_lab(raw: Mapping[str, Series], water: WaterConditions) -> tuple[Series, Series]:
    """A pond as the models see it: its sensors combined, and its lab samples."""
    probes = build_usable_series(raw, water)
    lab = probes.pop(LAB_PROBE, Series())
    return combine_probes(list(probes.values())), lab


def _reduce_sources(sources: Sequence[tuple[Times, Values]], at: Times, reducer: np.ufunc | None) -> Values:
    """Reduce the sources' current values at each time; None takes the mean. Memory is O(len(at))."""
    result, counts = np.full(len(at), np.nan if reducer else 0.0), np.zeros(len(at), np.int64)
    for times, values in sources:
        if not len(times):
            continue
        starts = at.searchsorted(times)
        rows, lengths = slice(starts[0], None), np.diff(starts, append=len(at))
        is_current = at[rows] - times.repeat(lengths) <= READING_TTL_SECONDS
        (reducer or np.add)(result[rows], values.repeat(lengths), out=result[rows], where=is_current)
        counts[rows] += is_current
    return result if reducer else result / counts


def _fill_missing(values: Values | None, fallback: Values | float) -> Values:
    return np.asarray(fallback) if values is None else np.where(np.isnan(values), fallback, values)


_WORST_CASE_REDUCERS: Mapping[str, np.ufunc] = {"do": np.fmin, "do_pct": np.fmin, "nh3": np.fmax}

"""The readings of one farm up to some time: the input of training and forecasting."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pondcast.domain.readings import series
from pondcast.domain.readings.reading import Reading, collect_candidates, resolve_conflicts
from pondcast.domain.readings.series import Series, WaterConditions, mask_faulty_values

DEFAULT_LOW_DO = 3.0


@dataclass(frozen=True, slots=True)
class Site:
    latitude: float
    longitude: float
    timezone: str


@dataclass(frozen=True, slots=True)
class PondHistory:
    """Faulty values are NaN, and derived quantities are included."""

    sensors: Series
    lab: Series = field(default_factory=Series)
    low_do: float = DEFAULT_LOW_DO  # the pond's critical level, in mg/L

    def slice_time(self, after: float, until: float) -> Self:
        sensors, lab = self.sensors.slice_time(after, until), self.lab.slice_time(after, until)
        return replace(self, sensors=sensors, lab=lab)


@dataclass(frozen=True, slots=True)
class History:
    site: Site
    ponds: Mapping[str, PondHistory]
    weather: Series = field(default_factory=Series)

    def slice_time(self, after: float, until: float) -> Self:
        """Return a copy with only the readings in `after` < time <= `until`."""
        ponds = {name: pond.slice_time(after, until) for name, pond in self.ponds.items()}
        return replace(self, ponds=ponds, weather=self.weather.slice_time(after, until))


def build_history(site: Site, readings: Iterable[Reading]) -> History:
    """Build the history that storing `readings` and loading them again would give."""
    reports: dict[str | None, dict[str, dict[int, list[dict[str, float]]]]] = {}
    for pond, probe, time, values, _ in readings:
        reports.setdefault(pond, {}).setdefault(probe, {}).setdefault(time, []).append(values)
    raw = {
        pond: {probe: _build_series(by_time) for probe, by_time in probes.items()}
        for pond, probes in reports.items()
    }
    weather = series.combine_probes([mask_faulty_values(station) for station in raw.get(None, {}).values()])
    ponds = {
        pond: PondHistory(*series.split_sensors_and_lab(probes, WaterConditions(weather=weather)))
        for pond, probes in raw.items()
        if pond is not None
    }
    return History(site, ponds, weather)


def _build_series(reports: Mapping[int, list[dict[str, float]]]) -> Series:
    times = sorted(reports)
    groups = (reports[time] for time in times)
    rows = [group[0] if len(group) == 1 else resolve_conflicts(collect_candidates(group)) for group in groups]
    names = sorted(set().union(*rows))
    columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
    return Series(np.array(times, np.int64), columns)

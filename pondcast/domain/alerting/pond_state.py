"""A pond's current state: the input of the alert rules, the control rules and the pond view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pondcast.domain.alerting.lifecycle import FaultKind
from pondcast.domain.alerting.thresholds import Thresholds
from pondcast.domain.farms import Pond, Probe
from pondcast.domain.forecasts import Forecast
from pondcast.domain.quantities import OXYGEN_QUANTITIES
from pondcast.domain.readings.reading import LAB_PROBE, READING_TTL_SECONDS
from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.times import HOUR, MINUTE

# Long enough to detect a stuck probe.
RECENT_WINDOW_SECONDS = 7 * HOUR
TREND_WINDOW_SECONDS = 70 * MINUTE
MONITORED_QUANTITIES = (*OXYGEN_QUANTITIES, "water_temp", "ph")
_STEADY_TREND = 0.05  # change per hour

MonitoringGap = Literal["no_probe", "silent", "sensor_fault", "no_alert_service"]
type TrendDirection = Literal["steady", "rising", "falling"]


class QuantitySeries(NamedTuple):
    """One probe's recent usable values of one quantity. Never empty."""

    probe: str
    times: Times
    values: Values

    @property
    def time(self) -> int:
        return int(self.times[-1])

    @property
    def value(self) -> float:
        return float(self.values[-1])

    def is_current(self, now: int) -> bool:
        return now - self.time <= READING_TTL_SECONDS

    def get_values_spanning(self, seconds: int) -> Values | None:
        """The shortest suffix that spans `seconds`, or None if the values since the last outage do not."""
        start_index = int(self.times.searchsorted(self.time - seconds, side="right")) - 1
        if start_index < 0 or self.times[start_index + 1] - self.times[start_index] > READING_TTL_SECONDS:
            return None
        return self.values[start_index:]

    def compute_trend(self) -> float | None:
        """The change per hour, by least squares."""
        start_index = int(self.times.searchsorted(self.time - TREND_WINDOW_SECONDS))
        hours = (self.times[start_index:] - self.time) / HOUR
        if hours[0] > -5 * MINUTE / HOUR:
            return None
        hours -= hours.mean()
        return round(float(hours @ self.values[start_index:] / (hours @ hours)), 2)


class ProbeFault(NamedTuple):
    kind: FaultKind
    quantity: str
    value: float
    time: int
    is_easing: bool = False  # the newest values are valid, but too few to prove a recovery


@dataclass(frozen=True, slots=True)
class ProbeState:
    probe: Probe
    raw: Series
    usable: Series
    silent_after: int | None = None  # the farm's stale timeout, if it has set one
    fault: ProbeFault | None = None

    @property
    def monitored_quantities(self) -> tuple[str, ...]:
        return list_monitored_quantities(self.probe)

    def get_series(self, name: str) -> QuantitySeries | None:
        if name not in self.usable.values:
            return None
        times, values = self.usable.get_valid(name)
        return QuantitySeries(self.probe.name, times, values) if len(times) else None

    def get_stale_timeout(self) -> int:
        """Seconds without a reading after which the probe is silent: three missed readings, within bounds."""
        if self.silent_after:
            return self.silent_after
        quantities = self.monitored_quantities
        times = self.raw.get_valid(quantities[0])[0][-13:] if quantities else ()
        if len(times) < 3:
            return READING_TTL_SECONDS
        gaps = sorted(np.diff(times).tolist())
        return int(min(max(3.5 * gaps[len(gaps) // 2], 30 * MINUTE), READING_TTL_SECONDS))

    def is_suspect(self, name: str) -> bool:
        """Whether the probe's fault concerns the quantity. Such values can raise an alert, but clear none."""
        names = OXYGEN_QUANTITIES if name in OXYGEN_QUANTITIES else (name,)
        return self.fault is not None and self.fault.quantity in names

    def get_expiry_time(self, name: str) -> int:
        """Until when the probe monitors the quantity without a further reading. A lab sample monitors nothing."""
        if self.probe.name == LAB_PROBE or self.probe.is_orphaned or self.is_suspect(name):
            return 0
        series = self.get_series(name)
        return series.time + min(self.get_stale_timeout(), READING_TTL_SECONDS) if series else 0


@dataclass(frozen=True, slots=True)
class PondState:
    pond: Pond
    thresholds: Thresholds
    probes: Sequence[ProbeState]  # not retired
    forecast: Forecast | None = None  # the current DO forecast

    def list_series(self, name: str) -> Iterator[QuantitySeries]:
        return filter(None, (probe.get_series(name) for probe in self.probes))

    def get_lowest(self, name: str, now: int) -> QuantitySeries | None:
        current = (series for series in self.list_series(name) if series.is_current(now))
        return min(current, key=lambda series: series.value, default=None)

    def get_latest(self, name: str, now: int) -> QuantitySeries | None:
        """The worst current probe for oxygen, else the newest value."""
        worst = self.get_lowest(name, now) if name in OXYGEN_QUANTITIES else None
        return worst or max(self.list_series(name), key=lambda series: series.time, default=None)

    def get_expiry_time(self, name: str) -> int:
        return max((probe.get_expiry_time(name) for probe in self.probes), default=0)

    def is_monitored(self, name: str, now: int) -> bool:
        return now <= self.get_expiry_time(name)

    def find_monitoring_gap(self, now: int) -> MonitoringGap | None:
        """Why no probe monitors the oxygen."""
        if self.is_monitored("do", now):
            return None
        probes = [
            state for state in self.probes if measures_oxygen(state.probe) and not state.probe.is_orphaned
        ]
        if any(probe.is_suspect("do") for probe in probes):
            return "sensor_fault"
        return "silent" if probes else "no_probe"


def classify_trend(trend: float) -> TrendDirection:
    return "steady" if abs(trend) < _STEADY_TREND else "falling" if trend < 0 else "rising"


def list_monitored_quantities(probe: Probe) -> tuple[str, ...]:
    """The quantities whose absence makes `probe` silent, most recently reported first."""
    if probe.name == LAB_PROBE or probe.pond_id is None:
        return ()
    names = [name for name in MONITORED_QUANTITIES if name in probe.newest]
    names = [name for name in names if name in OXYGEN_QUANTITIES] or names
    return tuple(sorted(names, key=lambda name: -probe.newest[name]))


def measures_oxygen(probe: Probe) -> bool:
    return probe.name != LAB_PROBE and not probe.newest.keys().isdisjoint(OXYGEN_QUANTITIES)

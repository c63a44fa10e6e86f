"""The alert rules for one pond: when each fires, and what resolves it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pondcast.domain.alerting.lifecycle import (
    AlertKey,
    AlertKind,
    Evidence,
    OpenAlerts,
    RecoveryState,
    RuleResult,
    Severity,
)
from pondcast.domain.alerting.pond_state import (
    TREND_WINDOW_SECONDS,
    PondState,
    ProbeState,
    QuantitySeries,
)
from pondcast.domain.alerting.thresholds import Thresholds
from pondcast.domain.forecasts import Forecast
from pondcast.domain.readings.reading import LAB_PROBE, READING_TTL_SECONDS
from pondcast.domain.risk import assess_night_risk, estimate_low_risk
from pondcast.domain.times import HOUR, MINUTE

# One good reading is not a recovery: a probe that is lifted into the air reads high oxygen.
MIN_RECOVERY_SECONDS = 9 * MINUTE
FAST_FALL_RATE = 1.5  # mg/L per hour
FAST_FALL_HORIZON_HOURS = 1.5
WARNING_RISK_6H = 0.15
WARNING_RISK_12H = 0.95


class Limit(NamedTuple):
    kind: AlertKind
    quantity: str
    sign: int  # +1 for an upper limit, -1 for a lower one
    warning: float
    critical: float
    hysteresis: float  # keeps noise around a level within one alert

    def compute_excess(self, value: Any, level: float) -> Any:
        return self.sign * (value - level)

    def classify_value(self, value: float) -> Severity | None:
        if self.compute_excess(value, self.critical) > 0:
            return Severity.CRITICAL
        return Severity.WARNING if self.compute_excess(value, self.warning) > 0 else None


def evaluate_pond_rules(state: PondState, alerts: OpenAlerts, now: int) -> Iterator[RuleResult]:
    results = [_check_limit(state, limit, alerts, now) for limit in build_limits(state.thresholds)]
    if oxygen := state.get_lowest("do", now):
        results += [_check_fast_fall(state, oxygen, alerts, now), _check_forecast(state, oxygen, alerts, now)]
    results += [_check_probe_fault(state, probe, alerts, now) for probe in state.probes]
    return filter(None, results)


def list_measured_levels(state: PondState, now: int) -> Iterator[Severity]:
    """The level of each threshold that a current value is beyond."""
    for limit in build_limits(state.thresholds):
        for series in state.list_series(limit.quantity):
            if series.is_current(now) and (level := limit.classify_value(series.value)):
                yield level


def compute_forecast_alarm_ratio(forecast: Forecast, level: float, now: int) -> float:
    """The risk of oxygen below `level`, scaled so that 1 raises a warning."""
    return max(
        estimate_low_risk(forecast, level, now, 6) / WARNING_RISK_6H,
        estimate_low_risk(forecast, level, now, 12) / WARNING_RISK_12H,
    )


def build_limits(levels: Thresholds) -> tuple[Limit, ...]:
    cold_levels = levels.water_temp_low_warning, levels.water_temp_low_critical
    hot_levels = levels.water_temp_high_warning, levels.water_temp_high_critical
    return (
        Limit(AlertKind.LOW_DO, "do", -1, levels.do_warning, levels.do_critical, 0.5),
        Limit(AlertKind.LOW_PH, "ph", -1, levels.ph_low_warning, levels.ph_low_critical, 0.15),
        Limit(AlertKind.HIGH_PH, "ph", 1, levels.ph_high_warning, levels.ph_high_critical, 0.15),
        Limit(AlertKind.LOW_TEMP, "water_temp", -1, *cold_levels, 1),
        Limit(AlertKind.HIGH_TEMP, "water_temp", 1, *hot_levels, 1),
        Limit(AlertKind.HIGH_NH3, "nh3", 1, levels.nh3_warning, levels.nh3_critical, levels.nh3_warning / 4),
    )


def _build_evidence(series: QuantitySeries, threshold: float) -> Evidence:
    value, trend = round(series.value, 3), series.compute_trend()
    return Evidence(value=value, time=series.time, trend=trend, threshold=threshold, probe=series.probe)


def _build_recovery(key: AlertKey, *, is_resolved: bool) -> RuleResult:
    return RuleResult(key, RecoveryState.RESOLVED if is_resolved else RecoveryState.EASING, {})


def _check_limit(state: PondState, limit: Limit, alerts: OpenAlerts, now: int) -> RuleResult | None:
    all_series = list(state.list_series(limit.quantity))
    if not (current := [series for series in all_series if series.is_current(now)]):
        return None
    worst = max(current, key=lambda series: limit.sign * series.value)
    alert = alerts.get(key := AlertKey(state.pond.id, limit.kind))
    suspect_names = {probe.probe.name for probe in state.probes if probe.is_suspect(limit.quantity)}

    def has_stale_violation(level: float) -> bool:
        """A probe that went silent while beyond `level` is not overridden by the other probes."""
        return alert is not None and any(
            limit.compute_excess(series.value, level) > 0
            and series.time >= alert.raised_at - READING_TTL_SECONDS
            for series in all_series
            if not series.is_current(now) and series.probe != LAB_PROBE
        )

    def has_recovered(level: float) -> bool:
        trusted = [series for series in current if series.probe not in suspect_names]
        return bool(trusted) and all(_has_series_recovered(series, limit, level) for series in trusted)

    if (level := limit.classify_value(worst.value)) is Severity.CRITICAL:
        return RuleResult(key, Severity.CRITICAL, _build_evidence(worst, limit.critical))
    if has_stale_violation(limit.critical) or (alert and alert.evidence.get("probe") in suspect_names):
        return None
    was_critical = alert is not None and alert.level is Severity.CRITICAL
    verdict: Severity | RecoveryState
    if level is Severity.WARNING:
        is_critical = was_critical and not has_recovered(limit.critical)
        verdict = Severity.CRITICAL if is_critical else Severity.WARNING
    elif alert is None or has_stale_violation(limit.warning):
        return None
    elif has_recovered(limit.warning):
        verdict = RecoveryState.RESOLVED
    else:
        verdict = Severity.WARNING if was_critical and has_recovered(limit.critical) else RecoveryState.EASING
    return RuleResult(key, verdict, _build_evidence(worst, limit.warning))


def _has_series_recovered(series: QuantitySeries, limit: Limit, level: float) -> bool:
    if (values := series.get_values_spanning(MIN_RECOVERY_SECONDS)) is None:
        # One value suffices from a lab sample, or from a probe that has never been beyond `level`.
        is_unproven = len(series.values) < 2 or (limit.compute_excess(series.values, level) > 0).any()
        if is_unproven and series.probe != LAB_PROBE:
            return False
        values = series.values[-1:]
    return bool((limit.compute_excess(values, level) <= -limit.hysteresis).all())


def _check_fast_fall(
    state: PondState, oxygen: QuantitySeries, alerts: OpenAlerts, now: int
) -> RuleResult | None:
    """Every pond falls fast at dusk, so a fall fires only when it is about to reach the critical level."""
    key, critical = AlertKey(state.pond.id, AlertKind.FALLING_DO), state.thresholds.do_critical
    if (trend := oxygen.compute_trend()) is None:
        return None
    is_low = oxygen.value < state.thresholds.do_warning  # The `low_do` alert then reports the trend.
    if is_low or trend > -FAST_FALL_RATE or oxygen.value + trend * FAST_FALL_HORIZON_HOURS >= critical:
        is_resolved = trend > -FAST_FALL_RATE / 5 and not is_low
        return _build_recovery(key, is_resolved=is_resolved) if key in alerts else None
    expected_at = oxygen.time + int((critical - oxygen.value) / trend * HOUR)
    # A probe in poorly mixed water is noisy, whereas a real fall is monotonic.
    recent_values = oxygen.values[oxygen.times >= oxygen.time - TREND_WINDOW_SECONDS]
    if expected_at <= now or len(recent_values) <= 2 or (np.diff(recent_values) >= 0.05).any():
        return None
    return RuleResult(key, Severity.WARNING, _build_evidence(oxygen, critical) | {"expected_at": expected_at})


def _check_forecast(
    state: PondState, oxygen: QuantitySeries, alerts: OpenAlerts, now: int
) -> RuleResult | None:
    key, critical = AlertKey(state.pond.id, AlertKind.LOW_DO_FORECAST), state.thresholds.do_critical
    if state.forecast is None:
        return None
    ratio = compute_forecast_alarm_ratio(state.forecast, critical, now)
    # While the measured oxygen is critical, the `low_do` alert supersedes this one.
    low_alert = alerts.get(AlertKey(state.pond.id, AlertKind.LOW_DO))
    is_critical = oxygen.value < critical or (low_alert is not None and low_alert.level is Severity.CRITICAL)
    if ratio >= 1 and not is_critical and (night := assess_night_risk(state, now)):
        expected = Evidence(expected_at=night.risk_from, expected_low=night.low, risk=night.risk)
        return RuleResult(key, Severity.WARNING, _build_evidence(oxygen, critical) | expected)
    return _build_recovery(key, is_resolved=ratio < 1 / 3 and not is_critical) if key in alerts else None


def _check_probe_fault(
    state: PondState, probe: ProbeState, alerts: OpenAlerts, now: int
) -> RuleResult | None:
    key = AlertKey(state.pond.id, AlertKind.SENSOR_FAULT, probe.probe.name)
    if (fault := probe.fault) is None:
        series = probe.get_series(alerts[key].evidence["quantity"]) if key in alerts else None
        return _build_recovery(key, is_resolved=True) if series and series.is_current(now) else None
    is_critical = probe.is_suspect("do") and not state.is_monitored("do", now)
    if fault.is_easing:
        return _build_recovery(key, is_resolved=False)
    evidence = Evidence(fault=fault.kind, quantity=fault.quantity, value=fault.value, time=fault.time)
    evidence["probe"] = probe.probe.name
    return RuleResult(key, Severity.CRITICAL if is_critical else Severity.WARNING, evidence)

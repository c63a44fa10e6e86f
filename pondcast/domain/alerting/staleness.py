"""Probes, ponds and gateways that have stopped reporting. A power cut stops the aerators too."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pondcast.domain.alerting.lifecycle import (
    AlertKey,
    AlertKind,
    Evidence,
    OpenAlerts,
    RecoveryState,
    RuleResult,
    Severity,
)
from pondcast.domain.alerting.pond_state import PondState, ProbeState, measures_oxygen
from pondcast.domain.farms import Probe
from pondcast.domain.times import HOUR, MINUTE

# After stocking, shelving or a gateway's outage, a pond has this long to report before it gets an alert of its own.
RESUME_GRACE_SECONDS = 15 * MINUTE
# A new pond's oxygen may arrive after its other quantities.
_FIRST_OXYGEN_GRACE_SECONDS = 30 * MINUTE
# A pond that no gateway has fed may come from an import, and its sensors may be about to be connected.
_NO_GATEWAY_GRACE_SECONDS = HOUR
_PROBE_KINDS = AlertKind.SILENT, AlertKind.SENSOR_FAULT
POND_SUBJECT = " "  # of the `silent` alert about a whole pond. No probe has this name.


@dataclass(frozen=True, slots=True, kw_only=True)
class ProbeLiveness:
    """A probe that a gateway feeds."""

    pond_id: int
    probe: str
    gateway: str
    measures_oxygen: bool
    monitored_time: int  # of its newest oxygen reading, or of its other monitored quantities
    last_time: int  # of its newest reading of any quantity
    stale_timeout: int
    can_alert: bool  # False while a backlog may still be arriving

    @property
    def key(self) -> AlertKey:
        return AlertKey(self.pond_id, AlertKind.SILENT, self.probe)

    @property
    def gateway_key(self) -> AlertKey:
        return AlertKey(None, AlertKind.SILENT, self.gateway)

    def is_stale(self, now: int) -> bool:
        return now - self.monitored_time > self.stale_timeout


def evaluate_staleness(probes: Sequence[ProbeLiveness], alerts: OpenAlerts, now: int) -> Iterator[RuleResult]:
    monitored_ids = {probe.pond_id for probe in probes if probe.measures_oxygen and not probe.is_stale(now)}
    by_gateway: dict[AlertKey, list[ProbeLiveness]] = defaultdict(list)
    for probe in probes:
        by_gateway[probe.gateway_key].append(probe)
    for key, gateway_probes in by_gateway.items():
        if result := _check_gateway(key, gateway_probes, alerts, now):
            yield result
        is_covered = result.verdict is not RecoveryState.RESOLVED if result else key in alerts
        for probe in gateway_probes:
            evidence = Evidence(time=probe.monitored_time, probe=probe.probe, gateway=probe.gateway)
            if not probe.is_stale(now):
                # Only a new reading is evidence: after a restart, `stale_timeout` may still be the default.
                if probe.key in alerts and alerts[probe.key].evidence["time"] != probe.monitored_time:
                    yield RuleResult(probe.key, RecoveryState.RESOLVED, evidence)
            elif probe.key in alerts or (probe.can_alert and not is_covered):
                is_critical = probe.measures_oxygen and probe.pond_id not in monitored_ids
                yield RuleResult(probe.key, Severity.CRITICAL if is_critical else Severity.WARNING, evidence)


def _check_gateway(
    key: AlertKey, probes: list[ProbeLiveness], alerts: OpenAlerts, now: int
) -> RuleResult | None:
    unalerted = [probe for probe in probes if probe.key not in alerts]
    last_time, pond_count = max(p.last_time for p in probes), len({p.pond_id for p in unalerted})
    evidence, alert = Evidence(time=last_time, gateway=key.subject, ponds=pond_count), alerts.get(key)
    if not (stale := [probe for probe in unalerted if probe.is_stale(now)]):
        has_resumed = alert and ("back_at" in alert.evidence or alert.evidence["time"] != last_time)
        return RuleResult(key, RecoveryState.RESOLVED, evidence) if has_resumed else None
    # Ponds report at different moments, so the first is stale before the last.
    is_silent = now - last_time > min(probe.stale_timeout for probe in stale) / 2
    if is_silent and (alert or (pond_count > 1 and any(probe.can_alert for probe in stale))):
        is_critical = any(probe.measures_oxygen for probe in probes)
        return RuleResult(key, Severity.CRITICAL if is_critical else Severity.WARNING, evidence)
    if alert is None:
        return None
    evidence["back_at"] = alert.evidence.get("back_at", now)
    is_resolved = now - evidence["back_at"] >= RESUME_GRACE_SECONDS
    return RuleResult(key, RecoveryState.RESOLVED if is_resolved else RecoveryState.EASING, evidence)


def get_monitoring_deadline(state: PondState, probes: Sequence[Probe], first_seen_at: float) -> float:
    """When the pond is reported as unmonitored unless a valid reading arrives. `probes` include retired ones."""
    silent_after = next((probe.silent_after for probe in state.probes), None) or HOUR
    resumed_at = max(state.pond.stocked_at, state.pond.shelved_until) + min(
        RESUME_GRACE_SECONDS, silent_after
    )
    if not (sensors := [probe for probe in probes if probe.gateway_id or probe.detached]):
        earliest = first_seen_at + (
            _NO_GATEWAY_GRACE_SECONDS if probes else min(_FIRST_OXYGEN_GRACE_SECONDS, silent_after)
        )
    else:
        first_time = min(first_seen_at, *(probe.first_time for probe in sensors))
        has_oxygen = any(map(measures_oxygen, sensors)) and not any(map(_lacks_valid_oxygen, state.probes))
        earliest = 0 if has_oxygen else first_time + min(_FIRST_OXYGEN_GRACE_SECONDS, silent_after)
    stale_times = [
        series.time + probe.get_stale_timeout()
        for probe in state.probes
        if probe.get_expiry_time("do") and (series := probe.get_series("do"))
    ]
    return max(earliest, resumed_at, *stale_times) + 1


def check_pond_monitoring(
    state: PondState, probes: Sequence[Probe], is_due: bool, alerts: OpenAlerts, now: int
) -> RuleResult | None:
    """The rule of last resort: a pond whose oxygen is unmonitored for any reason has an open alert."""
    key = AlertKey(state.pond.id, AlertKind.SILENT, POND_SUBJECT)
    if (gap := state.find_monitoring_gap(now)) is None:
        return RuleResult(key, RecoveryState.RESOLVED, {}) if key in alerts else None
    keys = (AlertKey(key.pond_id, kind, probe.name) for probe in probes for kind in _PROBE_KINDS)
    is_reported = any((alert := alerts.get(key)) and alert.level is Severity.CRITICAL for key in keys)
    if key not in alerts and (is_reported or not is_due):
        return None
    was_monitored = any(measures_oxygen(probe) and (probe.gateway_id or probe.detached) for probe in probes)
    evidence = Evidence(gap="no_probe" if gap == "no_probe" else "no_value")
    return RuleResult(key, Severity.CRITICAL if was_monitored else Severity.WARNING, evidence)


def _lacks_valid_oxygen(probe: ProbeState) -> bool:
    return measures_oxygen(probe.probe) and probe.get_series("do") is None

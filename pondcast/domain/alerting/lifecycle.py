"""An alert's lifecycle. One episode is one alert: raised, escalated, acknowledged and cleared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum
from typing import Literal, NamedTuple, TypedDict

from pondcast.domain.times import HOUR, is_within

# An acknowledgement covers one night, not a danger that persists into the next.
ACKNOWLEDGEMENT_TTL_SECONDS = 12 * HOUR
# Multiples of the escalation timeout.
_WARNING_FACTOR = 6
_REPEAT_FACTOR = 3


class AlertKind(StrEnum):
    LOW_DO = "low_do"
    LOW_DO_FORECAST = "low_do_forecast"
    FALLING_DO = "falling_do"
    LOW_PH = "low_ph"
    HIGH_PH = "high_ph"
    LOW_TEMP = "low_temp"
    HIGH_TEMP = "high_temp"
    HIGH_NH3 = "high_nh3"
    SILENT = "silent"
    SENSOR_FAULT = "sensor_fault"
    UNCONFIRMED = "unconfirmed_command"


OXYGEN_KINDS = (AlertKind.LOW_DO, AlertKind.LOW_DO_FORECAST, AlertKind.FALLING_DO)


class Severity(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


class RecoveryState(Enum):
    EASING = "easing"  # pauses the escalation, but does not clear the alert
    RESOLVED = "resolved"


class AlertEvent(StrEnum):
    RAISED = "raised"
    WORSENED = "worsened"
    ESCALATED = "escalated"
    REPEATED = "repeated"
    ACKNOWLEDGED = "acknowledged"
    CLEARED = "cleared"
    TOLD = "told"
    FAILED = "failed"


FaultKind = Literal["impossible", "stuck", "erratic", "intermittent", "unit"]


class AlertKey(NamedTuple):
    pond_id: int | None
    kind: AlertKind
    subject: str = ""  # the probe, gateway or actuator, where the pond can have one alert for each


class Evidence(TypedDict, total=False):
    """The values behind an alert, stored as JSON. Which keys are present depends on its kind."""

    value: float
    time: int
    trend: float | None
    threshold: float
    probe: str
    expected_at: int
    expected_low: float
    risk: float
    fault: FaultKind
    gap: Literal["no_probe", "no_value"]  # why a pond has no oxygen monitoring
    quantity: str
    gateway: str
    ponds: int
    back_at: int  # when a silent gateway resumed
    actuator: str
    on: bool | None
    closed: Literal["empty", "removed"]


class RuleResult(NamedTuple):
    """A rule without enough data returns no result, which leaves the alert unchanged."""

    key: AlertKey
    verdict: Severity | RecoveryState
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class Alert:
    farm_id: int
    pond_id: int | None
    kind: AlertKind
    subject: str
    severity: Severity  # the highest level so far
    level: Severity  # the current level
    raised_at: int
    evidence: Evidence = field(default_factory=Evidence)
    easing: bool = False
    told_value: float | None = None  # the value at the last notification or acknowledgement
    told_at: int = 0
    step: int = 0  # the last escalation step notified
    escalates_at: int | None = None
    acknowledged_at: int | None = None
    acknowledged_by: str | None = None
    cleared_at: int | None = None
    id: int = 0

    @property
    def key(self) -> AlertKey:
        return AlertKey(self.pond_id, self.kind, self.subject)

    @property
    def is_alarming(self) -> bool:
        return self.level is Severity.CRITICAL and self.acknowledged_at is None and not self.easing


type OpenAlerts = Mapping[AlertKey, Alert]


class AlertTransition(NamedTuple):
    alert: Alert
    event: AlertEvent | None = None
    notify_steps: range = range(0)
    for_people: bool = True  # False notifies webhooks only


class EscalationPolicy(NamedTuple):
    steps: Sequence[int]  # of the farm's channels, ascending
    timeout_seconds: int  # how long a critical alert waits for an acknowledgement at each step


def apply_rule_result(
    result: RuleResult, alerts: OpenAlerts, farm_id: int, policy: EscalationPolicy, now: int
) -> AlertTransition | None:
    key, verdict, evidence = result
    if (alert := alerts.get(key)) is None:
        if isinstance(verdict, RecoveryState):
            return None
        alert = Alert(farm_id, *key, severity=verdict, level=verdict, raised_at=now, evidence=evidence)
        raised = _notify_reached_steps(alert, AlertEvent.RAISED, policy, now)
        if verdict is Severity.WARNING and _is_inhibited(key, alerts, now):
            return raised._replace(alert=replace(raised.alert, escalates_at=None), for_people=False)
        return raised
    if verdict is RecoveryState.RESOLVED:
        cleared = replace(alert, evidence=evidence or alert.evidence, cleared_at=now, escalates_at=None)
        was_critical = alert.severity is Severity.CRITICAL
        return AlertTransition(cleared, AlertEvent.CLEARED, range(1, alert.step + 1), for_people=was_critical)
    if verdict is RecoveryState.EASING:
        updated = replace(alert, evidence=evidence or alert.evidence, easing=True)
    else:
        updated = replace(alert, level=verdict, evidence=evidence, easing=False)
        if _should_renotify(alert, verdict, evidence, now):
            severity = verdict if verdict is Severity.CRITICAL else alert.severity
            updated = replace(updated, severity=severity, acknowledged_at=None, acknowledged_by=None)
            return _notify_reached_steps(updated, AlertEvent.WORSENED, policy, now)
    return AlertTransition(updated) if updated != alert else None


def escalate_alert(alert: Alert, policy: EscalationPolicy, now: int) -> AlertTransition | None:
    """Notify the next step. After the last, a critical alert repeats to every step until acknowledged."""
    if alert.escalates_at is None or alert.easing or alert.acknowledged_at is not None or not policy.steps:
        return None
    max_delay = _WARNING_FACTOR * policy.timeout_seconds  # A longer delay means that the clock stepped back.
    if is_within(alert.escalates_at - max_delay, now, max_delay):
        return None
    if (step := next((step for step in policy.steps if step > alert.step), None)) is not None:
        event = AlertEvent.ESCALATED if alert.step else AlertEvent.RAISED
        return AlertTransition(_schedule_escalation(alert, step, policy, now), event, range(step, step + 1))
    if alert.level is Severity.CRITICAL:
        repeated = _schedule_escalation(alert, alert.step, policy, now)
        return AlertTransition(repeated, AlertEvent.REPEATED, range(1, alert.step + 1))
    return AlertTransition(replace(alert, escalates_at=None))


def _is_inhibited(key: AlertKey, alerts: OpenAlerts, now: int) -> bool:
    """A pond's oxygen alerts describe the same danger, so acknowledging one inhibits the others."""
    return key.kind in OXYGEN_KINDS and any(
        alert and alert.acknowledged_at and now - alert.acknowledged_at < ACKNOWLEDGEMENT_TTL_SECONDS
        for alert in (alerts.get(AlertKey(key.pond_id, kind)) for kind in OXYGEN_KINDS)
    )


def _should_renotify(alert: Alert, level: Severity, evidence: Evidence, now: int) -> bool:
    """Whether the result is worse than the last notification, or concerns another night."""
    is_expired = now - (alert.acknowledged_at or alert.told_at) >= ACKNOWLEDGEMENT_TTL_SECONDS
    if level is Severity.WARNING:
        return is_expired and alert.kind is AlertKind.LOW_DO_FORECAST
    if alert.level is Severity.WARNING:
        return True
    if alert.acknowledged_at is None:
        return False
    if alert.kind is AlertKind.LOW_DO and alert.told_value is not None:
        return is_expired or alert.told_value - evidence["value"] >= min(1.0, max(alert.told_value / 2, 0.4))
    # A probe that is known to be broken need not wake anyone twice a day.
    return is_expired and alert.kind not in (AlertKind.SILENT, AlertKind.SENSOR_FAULT)


def _notify_reached_steps(
    alert: Alert, event: AlertEvent, policy: EscalationPolicy, now: int
) -> AlertTransition:
    alert = replace(alert, told_value=alert.evidence.get("value"), told_at=now)
    if not policy.steps:
        # Due immediately, so that the first channel to be added is notified.
        return AlertTransition(replace(alert, step=0, escalates_at=now), event)
    alert = _schedule_escalation(alert, max(alert.step, policy.steps[0]), policy, now)
    return AlertTransition(alert, event, range(1, alert.step + 1))


def _schedule_escalation(alert: Alert, step: int, policy: EscalationPolicy, now: int) -> Alert:
    is_last = step >= policy.steps[-1]
    factor = _WARNING_FACTOR if alert.level is Severity.WARNING else _REPEAT_FACTOR if is_last else 1
    return replace(alert, step=step, escalates_at=now + factor * policy.timeout_seconds)

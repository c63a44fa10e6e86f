"""The representation of an alert, in the API and in webhooks."""

from dataclasses import dataclass
from datetime import tzinfo

from pondcast.domain.alerting.lifecycle import Alert, AlertKind, Severity
from pondcast.domain.times import format_optional_time, format_time
from pondcast.notifications.rendering import describe_alert


@dataclass(slots=True, kw_only=True)
class AlertView:
    id: int
    pond: str | None
    kind: AlertKind
    severity: Severity
    raised_at: str
    acknowledged_at: str | None
    cleared_at: str | None
    acknowledged_by: str | None
    level: Severity  # the current level; `severity` is the highest so far
    text: str
    value: float | None
    threshold: float | None
    trend: float | None
    measured_at: str | None
    expected_at: str | None
    expected_low: float | None
    probe: str | None
    gateway: str | None


def build_alert_view(alert: Alert, pond: str | None, zone: tzinfo, language: str) -> AlertView:
    evidence = alert.evidence
    return AlertView(
        id=alert.id,
        pond=pond,
        kind=alert.kind,
        severity=alert.severity,
        raised_at=format_time(alert.raised_at, zone),
        acknowledged_at=format_optional_time(alert.acknowledged_at, zone),
        cleared_at=format_optional_time(alert.cleared_at, zone),
        acknowledged_by=alert.acknowledged_by,
        level=alert.level,
        text=describe_alert(alert, pond, zone, language),
        value=evidence.get("value"),
        threshold=evidence.get("threshold"),
        trend=evidence.get("trend"),
        measured_at=format_optional_time(evidence.get("time"), zone),
        expected_at=format_optional_time(evidence.get("expected_at"), zone),
        expected_low=evidence.get("expected_low"),
        probe=evidence.get("probe") or None,
        gateway=evidence.get("gateway"),
    )

"""A pond's status. `ok` needs evidence: valid current oxygen within its levels, and a service that evaluates it."""

from collections.abc import Collection
from typing import Literal

from pondcast.domain.alerting.lifecycle import Severity
from pondcast.domain.alerting.pond_state import MonitoringGap, PondState
from pondcast.domain.alerting.rules import list_measured_levels

Status = Literal["critical", "warning", "stale", "ok", "shelved", "empty"]


def assess_pond_status(
    state: PondState, alert_levels: Collection[Severity], is_evaluated: bool, now: int
) -> tuple[Status, MonitoringGap | None]:
    """The status, and why the pond is unmonitored. It does not wait for an alert to be raised."""
    if state.pond.empty:
        return "empty", None
    gap = state.find_monitoring_gap(now) or (None if is_evaluated else "no_alert_service")
    if state.pond.is_shelved(now):
        return "shelved", gap
    levels = {*alert_levels, *list_measured_levels(state, now)}
    return (
        "critical" if Severity.CRITICAL in levels else "stale" if gap else "warning" if levels else "ok",
        gap,
    )

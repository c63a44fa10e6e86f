"""Runs the alert rules for one farm, and commits each transition with its outbox entries."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

from pondcast.domain.alerting.lifecycle import (
    Alert,
    AlertKey,
    AlertKind,
    AlertTransition,
    EscalationPolicy,
    RecoveryState,
    RuleResult,
    apply_rule_result,
    escalate_alert,
)
from pondcast.domain.alerting.pond_state import PondState
from pondcast.domain.alerting.rules import evaluate_pond_rules
from pondcast.domain.alerting.staleness import (
    POND_SUBJECT,
    ProbeLiveness,
    check_pond_monitoring,
    evaluate_staleness,
)
from pondcast.domain.control import check_command_confirmation
from pondcast.runtime import metrics
from pondcast.services.alert.snapshot import FarmSnapshot
from pondcast.store.database import Database
from pondcast.store.repositories.alerts import save_transition

_EQUIPMENT_KINDS = (AlertKind.SILENT, AlertKind.SENSOR_FAULT, AlertKind.UNCONFIRMED)


class AlertEvaluator:
    """One evaluation. `probes` are all the monitored probes of the farm."""

    def __init__(self, snapshot: FarmSnapshot, probes: Sequence[ProbeLiveness], now: float) -> None:
        self._snapshot, self._probes, self._now = snapshot, probes, now
        self._alerts = dict(snapshot.alerts)
        self._transitions: list[tuple[Alert | None, AlertTransition]] = []

    def evaluate_alerts(
        self, database: Database, states: Collection[PondState], deadlines: Mapping[int, float]
    ) -> None:
        snapshot, alerts, now = self._snapshot, self._alerts, int(self._now)
        policy = EscalationPolicy(sorted({c.step for c in snapshot.channels}), snapshot.farm.escalate_after)
        results = [*evaluate_pond_rules(state, alerts, now) for state in states]
        results += chain(evaluate_staleness(self._probes, alerts, now), self._check_commands())
        # A generator, so that the last rule sees the alerts that the others have just raised.
        for result in chain(results, self._check_monitoring(states, deadlines)):
            if not snapshot.is_suppressed(result.key.pond_id, now):
                self._apply(apply_rule_result(result, alerts, snapshot.farm.id, policy, now))
        for result in list(self._close_obsolete_alerts()):
            self._apply(apply_rule_result(result, alerts, snapshot.farm.id, policy, now))
        for alert in list(alerts.values()):
            if not snapshot.is_suppressed(alert.pond_id, now):
                self._apply(escalate_alert(alert, policy, now))
        if self._transitions:
            self._commit(database)

    def _apply(self, transition: AlertTransition | None) -> None:
        if transition:
            self._transitions.append((self._alerts.pop(transition.alert.key, None), transition))
            if transition.alert.cleared_at is None:
                self._alerts[transition.alert.key] = transition.alert

    def _commit(self, database: Database) -> None:
        with database.begin() as connection:
            for before, transition in self._transitions:
                save_transition(connection, before, transition, self._snapshot.channels, self._now)
                if before is None:
                    metrics.ALERTS.labels(transition.alert.kind).inc()
        self._snapshot.alerts = self._alerts

    def _check_monitoring(
        self, states: Collection[PondState], deadlines: Mapping[int, float]
    ) -> Iterator[RuleResult]:
        now = int(self._now)
        # Ponds that a gateway's alert covers, or whose backlog may still be arriving.
        deferred_ids = {
            probe.pond_id
            for probe in self._probes
            if probe.is_stale(now) and (probe.gateway_key in self._alerts or not probe.can_alert)
        }
        for state in states:
            id = state.pond.id
            is_due = now >= deadlines[id] and id not in deferred_ids
            if result := check_pond_monitoring(
                state, self._snapshot.probes_by_pond[id], is_due, self._alerts, now
            ):
                yield result

    def _check_commands(self) -> Iterator[RuleResult]:
        # A silent gateway's alert already explains why its actuators do not confirm.
        offline_pond_ids = {probe.pond_id for probe in self._probes if probe.gateway_key in self._alerts}
        for actuator in self._snapshot.actuators:
            result = check_command_confirmation(actuator, int(self._now))
            if result and (
                actuator.pond_id not in offline_pond_ids or result.verdict is RecoveryState.RESOLVED
            ):
                yield result

    def _close_obsolete_alerts(self) -> Iterator[RuleResult]:
        """No reading can clear an alert about something that was emptied, retired or removed."""
        if not self._alerts:
            return
        probes = [probe for probe in self._snapshot.probes if not probe.retired]
        pond_ids = {probe.pond_id for probe in probes}
        keys = {*(probe.key, probe.gateway_key) for probe in self._probes}
        keys |= {AlertKey(id, AlertKind.SILENT, POND_SUBJECT) for id in self._snapshot.ponds}
        keys |= {actuator.alert_key for actuator in self._snapshot.actuators}
        keys |= {AlertKey(probe.pond_id, AlertKind.SENSOR_FAULT, probe.name) for probe in probes}
        for key, alert in self._alerts.items():
            if (pond := self._snapshot.ponds.get(key.pond_id)) and pond.empty:
                yield RuleResult(key, RecoveryState.RESOLVED, alert.evidence | {"closed": "empty"})
            elif key not in keys if key.kind in _EQUIPMENT_KINDS else key.pond_id not in pond_ids:
                yield RuleResult(key, RecoveryState.RESOLVED, alert.evidence | {"closed": "removed"})

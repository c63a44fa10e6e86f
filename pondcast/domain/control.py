"""Aerators, heaters, pumps and sirens, and when each should run."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from pondcast.domain.alerting.lifecycle import (
    AlertKey,
    AlertKind,
    Evidence,
    RecoveryState,
    RuleResult,
    Severity,
)
from pondcast.domain.alerting.pond_state import PondState
from pondcast.domain.farms import Farm, Pond
from pondcast.domain.risk import AT_RISK_PROBABILITY, estimate_low_risk
from pondcast.domain.times import DAY, MINUTE, is_within

# A command expires after this long, and raises an alert if it is still unconfirmed.
COMMAND_TTL_SECONDS = 2 * MINUTE
# Commands are renewed, so that a gateway can detect a dead server and fall back to the safe state.
RENEWAL_INTERVAL_SECONDS = 10 * MINUTE
HOLD_SECONDS = 35 * MINUTE
MAX_OVERRIDE_SECONDS = DAY
START_HORIZON_HOURS = 2
STOP_HYSTERESIS = 0.5  # mg/L above the warning level


class ActuatorKind(StrEnum):
    AERATOR = "aerator"
    HEATER = "heater"
    PUMP = "pump"
    SIREN = "siren"


@dataclass(frozen=True, slots=True)
class Actuator:
    farm_id: int
    pond_id: int | None  # None for a siren
    gateway_id: int
    name: str
    kind: ActuatorKind
    min_run: int = 30 * MINUTE
    min_rest: int = 5 * MINUTE
    manual: bool | None = None
    manual_at: int = 0
    manual_until: int = 0
    manual_by: str | None = None
    wanted: bool | None = None  # None while pondcast does not command it
    wanted_since: int = 0
    reason: str | None = None
    command_id: str | None = None
    commanded_at: int = 0
    unconfirmed_since: int | None = None
    reported: bool | None = None
    reported_at: int | None = None
    id: int = 0

    def is_overridden(self, now: int) -> bool:
        return self.manual is not None and now < self.manual_until

    @property
    def alert_key(self) -> AlertKey:
        return AlertKey(self.pond_id, AlertKind.UNCONFIRMED, self.name)

    @property
    def safe_state(self) -> bool:
        return self.kind is ActuatorKind.AERATOR

    @property
    def is_running(self) -> bool:
        """Reported on, with no stop command in flight."""
        return bool(self.reported and (self.wanted or self.unconfirmed_since is None))


class Confirmation(NamedTuple):
    actuator: str
    on: bool
    command_id: str | None  # None for a change made at the gateway


class DesiredState(NamedTuple):
    on: bool
    reason: str
    immediate: bool = False  # ignores `min_run` and `min_rest`
    renew_before: int = 0  # a command from before this time is renewed at once


def get_desired_state(actuator: Actuator, state: PondState | None, has_alarm: bool, now: int) -> DesiredState:
    """`has_alarm` is whether the farm has an unacknowledged critical alert."""
    # An override always holds: someone may be in the water with the aerator.
    if actuator.is_overridden(now):
        return DesiredState(bool(actuator.manual), f"switched by {actuator.manual_by}", immediate=True)
    if actuator.kind is ActuatorKind.SIREN:
        reason = "a critical alert is unanswered" if has_alarm else "no critical alert is unanswered"
        return DesiredState(has_alarm, reason, immediate=True)
    if state is None or state.pond.empty:
        return DesiredState(False, "the pond is empty", immediate=True)
    if actuator.kind is ActuatorKind.AERATOR and now < state.pond.lockout_until:
        reason = "the pond is shelved, so the state is held"
        return DesiredState(actuator.is_running, reason, immediate=True, renew_before=state.pond.shelved_at)
    if actuator.kind is ActuatorKind.AERATOR:
        return _get_aerator_state(state, bool(actuator.wanted), now)
    if actuator.kind is ActuatorKind.HEATER:
        return _get_heater_state(state, bool(actuator.wanted), now)
    return DesiredState(False, "pumps run by hand only", immediate=True)


def get_hold_seconds(actuator: Actuator, pond: Pond | None) -> int:
    """How long a gateway waits for the next command. Its fallback must start no machine during a lockout."""
    return max(HOLD_SECONDS, pond.lockout_until - actuator.commanded_at if pond else 0)


def get_aerator_start_time(farm: Farm, pond: Pond, kinds: Collection[ActuatorKind], now: int) -> int | None:
    """When a shelving that outlasts its lockout falls back to aerating. `kinds` are the pond's actuators."""
    is_controlled = farm.control and not pond.empty and ActuatorKind.AERATOR in kinds
    return pond.lockout_until if is_controlled and now < pond.lockout_until < pond.shelved_until else None


def generate_command_id() -> str:
    return secrets.token_hex(8)


def issue_command_if_due(actuator: Actuator, desired: DesiredState, command_id: str, now: int) -> Actuator:
    """The actuator after any command that is due: a change, a renewal, or a repeat of one that expired."""
    min_seconds = actuator.min_run if actuator.wanted else actuator.min_rest
    can_switch = desired.immediate or not is_within(actuator.wanted_since, now, min_seconds)
    # Renewals are aligned to the clock, so that a dead gateway's actuators fail in one notification.
    is_renewed = now // RENEWAL_INTERVAL_SECONDS == actuator.commanded_at // RENEWAL_INTERVAL_SECONDS
    is_renewed &= actuator.commanded_at >= desired.renew_before
    if desired.on == actuator.wanted:
        actuator = replace(actuator, reason=desired.reason)
    if desired.on != actuator.wanted and can_switch:
        # An actuator that was already off has not just stopped, so `min_rest` does not apply.
        since = now if desired.on or actuator.wanted else 0
        actuator = replace(actuator, wanted=desired.on, wanted_since=since, reason=desired.reason)
    elif actuator.unconfirmed_since is not None:
        if is_within(actuator.commanded_at, now, COMMAND_TTL_SECONDS):
            return actuator
    elif actuator.reported == actuator.wanted and is_renewed:
        return actuator
    unconfirmed_since = actuator.unconfirmed_since or now
    return replace(actuator, command_id=command_id, commanded_at=now, unconfirmed_since=unconfirmed_since)


def check_command_confirmation(actuator: Actuator, now: int) -> RuleResult | None:
    if actuator.unconfirmed_since is None:
        return RuleResult(actuator.alert_key, RecoveryState.RESOLVED, {})
    if is_within(actuator.unconfirmed_since, now, COMMAND_TTL_SECONDS):
        return None
    is_unsafe = actuator.wanted != actuator.reported and actuator.wanted == actuator.safe_state
    is_critical = is_unsafe and actuator.kind in (ActuatorKind.AERATOR, ActuatorKind.HEATER)
    evidence = Evidence(time=actuator.unconfirmed_since, actuator=actuator.name, on=actuator.wanted)
    return RuleResult(actuator.alert_key, Severity.CRITICAL if is_critical else Severity.WARNING, evidence)


def _get_aerator_state(state: PondState, running: bool, now: int) -> DesiredState:
    levels = state.thresholds
    oxygen = state.get_lowest("do", now)
    if oxygen and oxygen.value < levels.do_warning + running * STOP_HYSTERESIS:
        return DesiredState(True, f"oxygen is {oxygen.value:.1f} mg/L")
    if not state.is_monitored("do", now) or state.pond.is_shelved(now):
        return DesiredState(True, "no trustworthy oxygen reading")
    risk = state.forecast and estimate_low_risk(state.forecast, levels.do_critical, now, START_HORIZON_HOURS)
    if risk and risk >= AT_RISK_PROBABILITY:
        return DesiredState(True, "a low is forecast")
    return DesiredState(False, "oxygen is sufficient")


def _get_heater_state(state: PondState, running: bool, now: int) -> DesiredState:
    temperatures = [series.value for series in state.list_series("water_temp") if series.is_current(now)]
    if not temperatures or not state.is_monitored("water_temp", now) or state.pond.is_shelved(now):
        return DesiredState(False, "no trustworthy temperature reading", immediate=True)
    warmest, levels = max(temperatures), state.thresholds
    is_cold = warmest < levels.water_temp_low_warning + 1 + running
    is_hot = warmest > levels.water_temp_high_warning
    return DesiredState(is_cold, f"the water is {warmest:.1f} °C", immediate=is_hot)

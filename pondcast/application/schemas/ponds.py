"""The representation of a pond."""

import re
from collections import defaultdict
from dataclasses import dataclass

from pondcast.application.pond_state import load_pond_states
from pondcast.application.schemas.actuators import ActuatorView, list_actuator_views
from pondcast.application.schemas.alerts import AlertView, build_alert_view
from pondcast.domain.alerting.pond_state import MonitoringGap, PondState, TrendDirection, classify_trend
from pondcast.domain.alerting.status import Status, assess_pond_status
from pondcast.domain.alerting.thresholds import Thresholds
from pondcast.domain.control import get_aerator_start_time
from pondcast.domain.farms import Farm, Pond
from pondcast.domain.quantities import POND_QUANTITIES
from pondcast.domain.risk import NightRisk, assess_night_risk
from pondcast.domain.times import format_optional_time, format_time
from pondcast.notifications.rendering import get_urgency_key
from pondcast.store.database import Connection
from pondcast.store.repositories.alerts import get_open_alerts
from pondcast.store.repositories.farms import PONDS, PROBES
from pondcast.store.repositories.liveness import is_farm_evaluated


@dataclass(slots=True)
class LatestValue:
    value: float
    time: str
    probe: str
    stale: bool  # its probe has missed several readings
    suspect: bool  # its probe has a fault
    trend: float | None  # change per hour, for DO
    trend_direction: TrendDirection | None


@dataclass(slots=True)
class NightView:
    low: float
    low_q10: float
    low_q90: float
    low_at: str
    risk: float
    risk_from: str
    at_risk: bool


@dataclass(slots=True)
class ProbeView:
    name: str
    last_time: str
    clock_offset: int  # seconds by which its device's clock is slow; negative if it is fast


@dataclass(slots=True, kw_only=True)
class PondView:
    name: str
    status: Status
    unmonitored: MonitoringGap | None  # why no alarm would be raised for low oxygen
    latest: dict[str, LatestValue]
    tonight: NightView | None
    alerts: list[AlertView]
    actuators: list[ActuatorView]
    probes: list[ProbeView]
    species: str
    thresholds: Thresholds
    overridden: list[str]
    salinity: float
    probe_compensates: bool
    empty: bool
    shelved_until: str | None
    aerators_start_at: str | None  # when a shelving that outlasts its lockout falls back to aerating


def list_pond_views(
    connection: Connection, farm: Farm, now: int, only: Pond | None = None, language: str | None = None
) -> list[PondView]:
    ponds = [only] if only else sorted(PONDS.list_rows(connection, farm_id=farm.id), key=_get_natural_key)
    probes, open_alerts = PROBES.list_rows(connection, farm_id=farm.id), get_open_alerts(connection, farm.id)
    states = load_pond_states(connection, farm, ponds, probes, open_alerts, now)
    alerts: dict[int | None, list[AlertView]] = defaultdict(list)
    for alert in sorted(open_alerts.values(), key=get_urgency_key):
        if state := states.get(alert.pond_id or 0):
            view = build_alert_view(alert, state.pond.name, farm.zone, language or farm.language)
            alerts[alert.pond_id].append(view)
    actuators: dict[str | None, list[ActuatorView]] = defaultdict(list)
    for actuator in list_actuator_views(connection, farm, now):
        actuators[actuator.pond].append(actuator)
    is_evaluated = is_farm_evaluated(connection, farm.id, now)
    return [
        _build_view(farm, states[pond.id], alerts[pond.id], actuators[pond.name], is_evaluated, now)
        for pond in ponds
    ]


def _build_view(
    farm: Farm,
    state: PondState,
    alerts: list[AlertView],
    actuators: list[ActuatorView],
    is_evaluated: bool,
    now: int,
) -> PondView:
    pond, latest, night = state.pond, _get_latest_values(state, farm, now), assess_night_risk(state, now)
    start_time = get_aerator_start_time(farm, pond, {actuator.kind for actuator in actuators}, now)
    status, gap = assess_pond_status(state, [alert.level for alert in alerts], is_evaluated, now)
    return PondView(
        name=pond.name,
        status=status,
        unmonitored=gap,
        latest=latest,
        tonight=_build_night_view(night, farm) if night else None,
        alerts=alerts,
        actuators=actuators,
        probes=[
            ProbeView(probe.name, format_time(probe.last_time, farm.zone), probe.clock_offset)
            for probe in (probe_state.probe for probe_state in state.probes)
        ],
        species=pond.species or farm.species,
        thresholds=state.thresholds,
        overridden=sorted(pond.overrides),
        salinity=pond.salinity,
        probe_compensates=pond.probe_compensates,
        empty=pond.empty,
        shelved_until=format_time(pond.shelved_until, farm.zone) if pond.is_shelved(now) else None,
        aerators_start_at=format_optional_time(start_time, farm.zone),
    )


def _build_night_view(night: NightRisk, farm: Farm) -> NightView:
    low_at, risk_from = format_time(night.low_at, farm.zone), format_time(night.risk_from, farm.zone)
    return NightView(night.low, night.low_q10, night.low_q90, low_at, night.risk, risk_from, night.at_risk)


def _get_latest_values(state: PondState, farm: Farm, now: int) -> dict[str, LatestValue]:
    probes = {probe.probe.name: (probe, probe.get_stale_timeout()) for probe in state.probes}
    reported_names = {*probe.usable.values for probe in state.probes}
    formatted_times: dict[int, str] = {}
    latest = {}
    for name in (quantity.name for quantity in POND_QUANTITIES if quantity.name in reported_names):
        if series := state.get_latest(name, now):
            time = formatted_times.get(series.time) or format_time(series.time, farm.zone)
            formatted_times[series.time], (probe, stale_timeout) = time, probes[series.probe]
            is_stale, is_suspect = now - series.time > stale_timeout, probe.is_suspect(name)
            trend = series.compute_trend() if name == "do" else None
            direction = None if trend is None else classify_trend(trend)
            latest[name] = LatestValue(
                series.value, time, series.probe, is_stale, is_suspect, trend, direction
            )
    return latest


def _get_natural_key(pond: Pond) -> list[str | int]:
    """Sorts "2" before "10"."""
    parts = re.split(r"(\d+)", pond.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]

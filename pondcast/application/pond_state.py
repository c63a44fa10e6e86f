"""Loads ponds with usable readings: their current state for the rules, and their history for the models."""

from collections.abc import Collection, Sequence

from pondcast.domain.alerting.lifecycle import AlertKey, AlertKind, OpenAlerts
from pondcast.domain.alerting.pond_state import RECENT_WINDOW_SECONDS, PondState, ProbeState
from pondcast.domain.alerting.probe_faults import detect_probe_fault
from pondcast.domain.chemistry import compute_standard_pressure
from pondcast.domain.farms import Farm, Pond, Probe
from pondcast.domain.history import History, PondHistory, Site
from pondcast.domain.readings.reading import READING_TTL_SECONDS
from pondcast.domain.readings.series import (
    Series,
    WaterConditions,
    build_usable_series,
    combine_probes,
    mask_faulty_values,
    split_sensors_and_lab,
)
from pondcast.models.catalog import list_served_models
from pondcast.store.database import Connection
from pondcast.store.repositories.forecasts import get_current_forecasts
from pondcast.store.repositories.readings_read import load_raw_series, load_recent_series, load_sampled_series


def build_water_conditions(farm: Farm, pond: Pond, weather: Series) -> WaterConditions:
    pressure = compute_standard_pressure(farm.altitude)
    return WaterConditions(pond.salinity, pressure, pond.probe_compensates, weather)


def load_weather(
    connection: Connection,
    probes: Collection[Probe],
    after: int,
    until: int,
    quantities: Collection[str] | None = None,
) -> Series:
    stations = [probe for probe in probes if probe.pond_id is None]
    if quantities:
        stations = [probe for probe in stations if probe.newest.keys() & quantities]
    raw = load_raw_series(connection, stations, after, until, quantities)
    return combine_probes([mask_faulty_values(series) for series in raw.values()])


def load_pond_states(
    connection: Connection,
    farm: Farm,
    ponds: Sequence[Pond],
    probes: Collection[Probe],
    alerts: OpenAlerts,
    now: int,
) -> dict[int, PondState]:
    """By pond ID. `probes` are the whole farm's."""
    if not ponds:
        return {}
    forecasts = get_current_forecasts(connection, ponds, "do", list_served_models("do"), now)
    pond_probes = group_probes_by_pond(ponds, [probe for probe in probes if not probe.retired])
    after, margin = now - RECENT_WINDOW_SECONDS, READING_TTL_SECONDS
    raw = load_recent_series(connection, [*group for group in pond_probes.values()], after, now)
    barometer = load_weather(connection, probes, after - margin, now + margin, {"pressure"})
    states = {}
    for pond in ponds:
        group, conditions = pond_probes[pond.id], build_water_conditions(farm, pond, barometer)
        usable = build_usable_series({probe.name: raw[probe.id] for probe in group}, conditions)
        probe_states = []
        for probe in group:
            alert = alerts.get(AlertKey(pond.id, AlertKind.SENSOR_FAULT, probe.name))
            fault = detect_probe_fault(farm, probe, raw[probe.id], alert.evidence if alert else None, now)
            probe_states.append(
                ProbeState(probe, raw[probe.id], usable[probe.name], farm.silent_after, fault)
            )
        states[pond.id] = PondState(pond, pond.get_thresholds(farm), probe_states, forecasts.get(pond.id))
    return states


def load_farm_history(
    connection: Connection,
    farm: Farm,
    ponds: Sequence[Pond],
    probes: Collection[Probe],
    after: int,
    until: int,
    sampled: Collection[str] = (),
) -> History:
    """Each pond since it was last stocked. With `sampled`, only the rows around values of those quantities."""
    pond_probes = group_probes_by_pond(ponds, probes)
    selected_probes = [*group for group in pond_probes.values()]
    raw = (
        load_sampled_series(connection, selected_probes, after, until, sampled)
        if sampled
        else load_raw_series(connection, selected_probes, after, until)
    )
    weather = load_weather(connection, probes, after, until, {"rain", "pressure"} if sampled else None)
    histories = {}
    for pond in ponds:
        series = {
            probe.name: raw[probe.id].slice_time(pond.stocked_at, until) for probe in pond_probes[pond.id]
        }
        sensors, lab = split_sensors_and_lab(series, build_water_conditions(farm, pond, weather))
        histories[pond.name] = PondHistory(sensors, lab, pond.get_thresholds(farm).do_critical)
    return History(Site(farm.latitude, farm.longitude, farm.timezone), histories, weather)


def group_probes_by_pond(ponds: Sequence[Pond], probes: Collection[Probe]) -> dict[int, list[Probe]]:
    pond_probes: dict[int, list[Probe]] = {pond.id: [] for pond in ponds}
    for probe in probes:
        if probe.pond_id in pond_probes:
            pond_probes[probe.pond_id].append(probe)
    return pond_probes

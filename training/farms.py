"""Simulated farms of every kind: any climate, from clear lakes to dense blooms, aerated or not."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pondcast.domain.readings.series import Times, Values
from pondcast.domain.solar import compute_solar_hour
from pondcast.domain.times import DAY, HOUR
from pondcast.gateway_sim.pond import Ponds, Traits
from pondcast.gateway_sim.random_processes import STEP, OnOffProcess, OrnsteinUhlenbeckProcess, Switches
from pondcast.gateway_sim.sensors import Mounting, Nodes
from pondcast.gateway_sim.weather import Climate, Sky, Weather, seasonal_temp
from pondcast.models.pondnet.panel import (
    CHANNELS,
    CONTEXT_LENGTH,
    METRICS,
    WEATHER_CHANNELS,
    Floats,
    Panel,
    TrainingDataset,
    compute_neighbour_residuals,
)
from pondcast.models.preprocessing import windows
from training.draws import PONDS_PER_FARM, ParameterSampler
from training.sensor_artifacts import SensorArtifacts

_WARM_UP_DAYS = 4
_YEAR_2020 = 1577836800
_TICKS_PER_STEP = windows.GRID_SECONDS // STEP


def simulate_dataset(farm_count: int, days: int, rng: Generator) -> TrainingDataset:
    sampler = ParameterSampler(rng, farm_count)
    climate = _sample_climate(sampler)
    start = _YEAR_2020 + rng.integers(365 * DAY, size=farm_count)
    sky = Sky(climate, rng)
    ponds = Ponds(
        _sample_traits(sampler), sampler.repeat_per_pond(seasonal_temp(climate, start.astype(float))), rng
    )
    nodes, artifacts, operator = (
        Nodes(_sample_mounting(sampler), sampler.ponds, rng),
        SensorArtifacts(sampler),
        _PondOperator(sampler, ponds.traits),
    )

    # Far above the real rate: a network that rarely sees a crash treats every steep fall as transient.
    crash_probability = sampler.select_by_kind(0.03, 0, 0.015) * STEP / DAY

    record = np.empty((days * DAY // STEP, len(CHANNELS), sampler.ponds), np.float32)
    for tick in range(-_WARM_UP_DAYS * DAY // STEP, len(record)):
        time = (start + (tick + 1) * STEP).astype(float)
        weather = Weather(*map(sampler.repeat_per_pond, sky.step(time)))
        hour = sampler.repeat_per_pond(compute_solar_hour(time, climate.longitude))
        operator.apply_actions(ponds, hour)
        for pond in np.flatnonzero(rng.random(sampler.ponds) < crash_probability):
            ponds.crash_algae(int(pond), share=rng.uniform(0.2, 1))
        ponds.step(weather, hour)
        measured = artifacts.distort_readings(nodes.measure(ponds), ponds, weather) | weather._asdict()
        measured["aerators"] = ponds.aerators.astype(float)
        record[max(tick, 0)] = [measured[name] for name in CHANNELS]

    _remove_sensors(record, sampler)
    coordinates = np.column_stack(
        [sampler.repeat_per_pond(climate.latitude), sampler.repeat_per_pond(climate.longitude)]
    )
    # Shade, tides or a wrong clock can shift a pond's daily cycle relative to the sun.
    coordinates[:, 1] += sampler.sample_choice(0.15, sampler.sample_uniform(-30, 60), 0.0)
    interval = sampler.repeat_per_pond(rng.choice([1, 2, 3, 6], farm_count, p=[0.4, 0.2, 0.28, 0.12]))
    sent = (np.arange(len(record))[:, None, None] + rng.integers(6, size=sampler.ponds)) % interval == 0
    return build_dataset_from_record(record, sent, np.repeat(start, PONDS_PER_FARM), coordinates)


def _sample_climate(sampler: ParameterSampler) -> Climate:
    rng, farm_count = sampler.rng, sampler.farm_count
    latitude = rng.uniform(0, np.choose(sampler.kinds, [36, 50, 50])) * rng.choice([-1, 1], farm_count)
    return Climate(
        latitude=latitude,
        longitude=rng.uniform(-180, 180, farm_count),
        warmth=rng.uniform(-5, 2, farm_count),
        cloudiness=rng.uniform(np.choose(sampler.kinds, [-4.5, -2.5, -3]), 0.3),
        cloud_swing=rng.uniform(0.7, 2.4, farm_count),
        spell_hours=rng.uniform(12, 50, farm_count),
        temp_swing=rng.uniform(0.4, 1.3, farm_count) * (1 + (latitude / 24) ** 2),
        day_swing=rng.uniform(2, 7, farm_count),
        dryness=rng.uniform(3, 11, farm_count),
        wind=np.exp(rng.uniform(-0.7, 1.5, farm_count)),
        breeze=rng.uniform(0.05, 0.7, farm_count),
        storms_per_day=rng.uniform(0, 0.7, farm_count) ** 2,
    )


def _sample_traits(sampler: ParameterSampler) -> Traits:
    richness = sampler.select_by_kind(
        sampler.sample_log_uniform(0.9, 4.5),
        sampler.sample_log_uniform(0.08, 0.6),
        sampler.sample_log_uniform(0.2, 1.5),
    )
    return Traits(
        depth=sampler.select_by_kind(
            sampler.sample_log_uniform(0.8, 2.2),
            sampler.sample_log_uniform(1, 2.5),
            sampler.sample_log_uniform(0.8, 3.5),
        ),
        salinity=sampler.sample_choice(0.35, sampler.sample_uniform(2, 35), 0.0),
        alkalinity=sampler.sample_log_uniform(1.2, 9) * np.maximum(richness, 1) ** 0.7,
        murk=sampler.sample_log_uniform(0.5, 3),
        bloom=14 * richness,
        bloom_swing=sampler.sample_log_uniform(0.08, 0.5),
        growth=sampler.sample_log_uniform(0.14, 0.45) * sampler.select_by_kind(1.35, 1, 1),
        weeds=sampler.select_by_kind(0, sampler.sample_log_uniform(0.3, 2.5), 0),
        open_water=sampler.select_by_kind(
            sampler.sample_log_uniform(0.5, 1.3),
            sampler.sample_log_uniform(0.15, 1),
            sampler.sample_log_uniform(0.6, 2),
        ),
        light_need=sampler.sample_log_uniform(80, 400),
        crashes_per_day=sampler.sample_log_uniform(0.002, 0.04),
        stock=sampler.sample_log_uniform(0.02, 0.13) * sampler.select_by_kind(2.8, 1, 1) * richness,
        sediment=sampler.sample_log_uniform(0.03, 0.25) * np.maximum(richness, 1),
        shelter=sampler.sample_log_uniform(0.3, 1.3),
        stirring=sampler.sample_log_uniform(0.05, 2),
        aerator=sampler.sample_log_uniform(0.08, 0.9),
        pump=sampler.sample_log_uniform(0.01, 0.2),
    )


def _sample_mounting(sampler: ParameterSampler) -> Mounting:
    return Mounting(
        depth=sampler.sample_uniform(-0.1, sampler.select_by_kind(0.8, 1.2, 1.1)),
        eddies=sampler.sample_log_uniform(0.015, 0.35) * sampler.select_by_kind(1, 0.5, 1),
        eddy_hours=sampler.sample_log_uniform(0.4, 6),
        noise=sampler.sample_log_uniform(0.2, 2.5),
        drift=sampler.sample_log_uniform(0.5, 3),
        dropouts_per_day=sampler.sample_log_uniform(0.01, 0.5),
        dropout_hours=sampler.sample_log_uniform(0.2, 8),
    )


class _PondOperator:
    """Varies the feed load, pumps at random, and aerates on a timer, at low DO, always or never."""

    def __init__(self, sampler: ParameterSampler, base_traits: Traits) -> None:
        self._base_traits = base_traits
        self._load = OrnsteinUhlenbeckProcess(sampler.rng, sampler.ponds, sampler.sample_log_uniform(20, 300))
        self._load_deviation = sampler.sample_log_uniform(0.15, 0.7)
        self._from_hour = sampler.sample_uniform(19, 28).round()
        self._hours = sampler.sample_choice(
            0.18, sampler.sample_choice(0.2, 24.0, sampler.sample_uniform(3, 12).round()), 0.0
        )
        self._do_threshold = sampler.sample_choice(0.18, sampler.sample_uniform(2, 5), -9.0)
        self._hysteresis = sampler.sample_uniform(0.5, 2.5)
        self._outages = OnOffProcess(sampler.rng, sampler.ponds, sampler.sample_log_uniform(0.01, 0.3), 8.0)
        self._pumping = OnOffProcess(
            sampler.rng,
            sampler.ponds,
            sampler.sample_choice(0.3, sampler.sample_log_uniform(0.03, 0.5), 0.0),
            5.0,
        )
        self._is_do_low: Switches = np.zeros(sampler.ponds, bool)

    def apply_actions(self, ponds: Ponds, hour: Values) -> None:
        base_traits, load = self._base_traits, np.exp(self._load_deviation * self._load.step())
        ponds.traits = replace(
            base_traits, stock=base_traits.stock * load, sediment=base_traits.sediment * load
        )
        self._is_do_low = ponds.do[0] < self._do_threshold + self._hysteresis * self._is_do_low
        is_scheduled = (hour - self._from_hour) % 24 < self._hours
        ponds.aerators = (is_scheduled | self._is_do_low) & ~self._outages.step()
        ponds.pumps = self._pumping.step()


def _remove_sensors(record: Floats, sampler: ParameterSampler) -> None:
    station = sampler.sample_bernoulli(0.55)
    probabilities = {"ph": 0.75, "water_temp": 0.97, "salinity": 0.25, "aerators": 0.4}
    for channel, name in enumerate(CHANNELS):
        is_present = (
            station & sampler.sample_bernoulli(0.8)
            if name in WEATHER_CHANNELS
            else sampler.sample_bernoulli(probabilities.get(name, 1))
        )
        record[:, channel, ~is_present] = np.nan


def build_dataset_from_record(
    record: Floats, sent: Switches, start: Times, coordinates: Values
) -> TrainingDataset:
    """A vectorized `build_training_dataset` for many farms.

    `record` has shape (10-minute tick, channel, pond). The inputs contain only the ticks that were `sent`.
    """
    metrics, ponds = len(METRICS), len(start)
    readings = record[_TICKS_PER_STEP - 1 :: _TICKS_PER_STEP, :metrics].T
    record = np.where(sent, record, np.float32(np.nan))
    ticks = record.reshape(-1, _TICKS_PER_STEP, *record.shape[1:])
    count = (~np.isnan(ticks)).sum(axis=1, dtype=np.float32)
    means = np.ascontiguousarray((np.nansum(ticks, axis=1) / np.where(count > 0, count, np.nan)).T)

    origins = np.arange(CONTEXT_LENGTH - 1, len(ticks) - windows.STEPS_PER_DAY)
    latest = np.full((len(origins), metrics, ponds), np.nan, np.float32)
    age = np.zeros_like(latest)
    for lag in range(2 * HOUR // STEP, -1, -1):
        earlier = record[(origins + 1) * _TICKS_PER_STEP - 1 - lag, :metrics]
        np.copyto(latest, earlier, where=~np.isnan(earlier))
        np.copyto(age, lag * STEP / HOUR, where=~np.isnan(earlier))

    by_farm = means[:, :metrics].reshape(ponds // PONDS_PER_FARM, PONDS_PER_FARM, metrics, -1).swapaxes(0, 1)
    neighbours = compute_neighbour_residuals(by_farm).swapaxes(0, 1).reshape(ponds, metrics, -1)
    panel = Panel(
        means,
        neighbours,
        latest.T.copy(),
        age.T.copy(),
        start + CONTEXT_LENGTH * windows.GRID_SECONDS,
        coordinates,
    )
    return TrainingDataset(panel, readings[..., CONTEXT_LENGTH - 1 :].copy())

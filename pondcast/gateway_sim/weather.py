"""The weather model, vectorized over farms: irradiance, cloud, air, wind and rain."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pondcast.domain import solar
from pondcast.domain.chemistry import SEA_LEVEL_HPA
from pondcast.domain.readings.series import Values
from pondcast.gateway_sim.random_processes import STEP_HOURS, OnOffProcess, OrnsteinUhlenbeckProcess, Trait


@dataclass(frozen=True, slots=True)
class Climate:
    latitude: Values
    longitude: Values
    warmth: Trait = 0.0  # °C above the mean for the latitude and season
    cloudiness: Trait = -1.0  # log-odds of the median cloud cover
    cloud_swing: Trait = 2.0  # standard deviation of those log-odds
    spell_hours: Trait = 40.0  # their autocorrelation time
    temp_swing: Trait = 1.5  # °C, standard deviation of the air mass temperature
    day_swing: Trait = 4.5  # °C from the daily mean to a clear afternoon
    dryness: Trait = 5.0  # °C from the daily mean down to the dew point
    wind: Trait = 1.8  # m/s, the median
    breeze: Trait = 0.45  # log ratio of the afternoon wind speed to the median
    storms_per_day: Trait = 0.15


class Weather(NamedTuple):
    """Arrays with one value per farm, in each quantity's canonical unit."""

    solar: Values
    air_temp: Values
    humidity: Values
    pressure: Values
    wind_speed: Values
    wind_dir: Values
    rain: Values
    cloud: Values  # 0 to 1; no station measures it


def compute_vapour_pressure(celsius: Trait) -> Values:
    """Saturation vapour pressure in hPa, by the Magnus formula."""
    return np.asarray(6.112 * np.exp(17.62 * celsius / (243.12 + celsius)))


def seasonal_temp(climate: Climate, time: Trait) -> Values:
    """The seasonal daily mean air temperature. It is at least 6 °C, since ice is not modelled."""
    abs_latitude = np.abs(climate.latitude)
    season = -np.cos(solar.compute_year_angle(time) - 0.35) * np.sign(climate.latitude)
    mean_temp = 28 - 0.0075 * abs_latitude**2 + 0.0055 * abs_latitude**2 * season + climate.warmth
    return np.asarray(np.maximum(mean_temp, 6.0))


class Sky:
    def __init__(self, climate: Climate, rng: Generator) -> None:
        self._climate, farm_count = climate, len(climate.latitude)
        self._overcast = OrnsteinUhlenbeckProcess(rng, farm_count, climate.spell_hours)
        self._cloud_noise = OrnsteinUhlenbeckProcess(rng, farm_count, 1.0)
        self._air_mass = OrnsteinUhlenbeckProcess(rng, farm_count, 90.0)
        self._wind = OrnsteinUhlenbeckProcess(rng, farm_count, 14.0)
        self._gusts = OrnsteinUhlenbeckProcess(rng, farm_count, 0.7)
        self._direction = OrnsteinUhlenbeckProcess(rng, farm_count, 24.0)
        self._storms = OnOffProcess(rng, farm_count, climate.storms_per_day, 1.5)
        self._air_anomaly = np.zeros(farm_count)

    def step(self, time: Trait) -> Weather:
        climate = self._climate
        overcast, air_mass, wind_anomaly = self._overcast.step(), self._air_mass.step(), self._wind.step()
        storm = self._storms.step() & (overcast > -0.5)
        cloud_log_odds = climate.cloudiness + climate.cloud_swing * overcast + 0.9 * self._cloud_noise.step()
        cloud = 1 / (1 + np.exp(-cloud_log_odds - 4 * storm))
        sun_height = solar.compute_sun_height(time, climate.latitude, climate.longitude)
        irradiance = solar.compute_clear_sky_irradiance(sun_height) * (1 - 0.85 * cloud**2)

        # Air temperature lags irradiance, so it peaks in the afternoon, and cloud reduces its daily range.
        forcing = climate.temp_swing * air_mass + climate.day_swing * (irradiance - 220) / 330 - 5 * storm
        self._air_anomaly += (forcing - self._air_anomaly) * STEP_HOURS / 3
        mean_temp = seasonal_temp(climate, time)
        air_temp = mean_temp + self._air_anomaly
        dew_point = mean_temp + climate.temp_swing * air_mass - climate.dryness * (1.2 - 0.8 * cloud)

        afternoon = np.cos((solar.compute_solar_hour(time, climate.longitude) - 14.5) * np.pi / 12)
        gust = self._gusts.step()
        log_wind_factor = 0.45 * wind_anomaly + 0.22 * gust + climate.breeze * afternoon + 0.7 * storm
        humidity_ratio = compute_vapour_pressure(dew_point) / compute_vapour_pressure(air_temp)
        return Weather(
            solar=irradiance,
            air_temp=air_temp,
            humidity=100 * np.minimum(humidity_ratio, 1),
            pressure=SEA_LEVEL_HPA - 2.5 * overcast - 1.5 * air_mass - wind_anomaly,
            wind_speed=np.minimum(climate.wind * np.exp(log_wind_factor), 25),
            wind_dir=(140 + 70 * self._direction.step() + 15 * gust) % 360,
            rain=STEP_HOURS * np.exp(0.5 * gust) * (9 * storm + 40 * np.maximum(cloud - 0.94, 0)),
            cloud=cloud,
        )

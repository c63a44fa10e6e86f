"""The physical, chemical and biological pond model, vectorized over ponds.

A pond is two layers of equal depth, stored as arrays of shape (2, pond_count), upper layer first.
Rates are per hour. Algae and detritus are measured in mg/L of oxygen demand.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pondcast.domain.chemistry import KELVIN, compute_do_saturation
from pondcast.domain.readings.series import Values
from pondcast.domain.times import HOUR
from pondcast.gateway_sim.random_processes import STEP_HOURS, OnOffProcess, OrnsteinUhlenbeckProcess, Trait
from pondcast.gateway_sim.weather import Weather, compute_vapour_pressure

_STEFAN_BOLTZMANN = 5.67e-8
_HEAT_CAPACITY = 4.18e6  # J per m³ and °C
_K1, _K2 = 10**-6.3, 10**-10.2  # carbonic acid's dissociation constants
_CO2_AT_EQUILIBRIUM = 0.014  # mmol/L
_CARBON_PER_OXYGEN = 1 / 32  # mmol for each mg
_UPPER = np.array([[1.0], [0.0]])
_LOWER = 1 - _UPPER


@dataclass(frozen=True, slots=True)
class Traits:
    depth: Trait = 1.3  # m
    salinity: Trait = 0.0
    alkalinity: Trait = 2.2  # meq/L
    murk: Trait = 1.4  # light attenuation per metre, excluding algae
    bloom: Trait = 14.0  # median carrying capacity for algae
    bloom_swing: Trait = 0.2  # standard deviation of its logarithm, caused by nutrients and grazing
    growth: Trait = 0.17  # growth rate of algae in full light at 28 °C
    light_need: Trait = 170.0  # W/m², the half-saturation irradiance of that growth
    weeds: Trait = 0.0  # mg/L of oxygen that rooted plants produce in full light
    crashes_per_day: Trait = 0.012
    stock: Trait = 0.06  # mg/L of oxygen that the animals consume
    sediment: Trait = 0.05  # g/m² of oxygen that the sediment consumes
    shelter: Trait = 1.0  # wind speed at the surface, as a fraction of the station's
    open_water: Trait = 1.0  # fraction of the surface not covered by floating plants or scum
    stirring: Trait = 0.3  # exchange rate between the layers in still air
    aerator: Trait = 0.6  # fraction of the oxygen deficit that the aerators close
    heater: Trait = 250.0  # W/m²
    pump: Trait = 0.05  # fraction of the water that the pump replaces


def solve_carbonate_balance(carbon: Values, alkalinity: Trait) -> tuple[Values, Values]:
    """Return the pH and CO₂, given dissolved inorganic `carbon` in mmol/L."""
    linear = _K1 * (alkalinity - carbon)
    constant = _K1 * _K2 * np.minimum(alkalinity - 2 * carbon, -0.01)
    acidity = (np.sqrt(linear**2 - 4 * alkalinity * constant) - linear) / (2 * alkalinity)
    return -np.log10(acidity), carbon * acidity**2 / (acidity * (acidity + _K1) + _K1 * _K2)


class Ponds:
    def __init__(self, traits: Traits, water_temp: Values, rng: Generator) -> None:
        self.traits, pond_count = traits, len(water_temp)
        layer_ones = np.ones((2, pond_count))
        self.aerators, self.heaters, self.pumps = (np.zeros(pond_count, bool) for _ in range(3))
        self.temp = layer_ones * water_temp
        self.do = compute_do_saturation(self.temp, traits.salinity)
        self.carbon = layer_ones * traits.alkalinity
        self.ph, self._co2 = solve_carbonate_balance(self.carbon, traits.alkalinity)
        self.tan = np.full(pond_count, 0.4)
        self.algae = layer_ones[0] * traits.bloom
        self._detritus = 0.4 * self.algae
        self._labile_matter = np.zeros(pond_count)  # lysed cells, which decompose within hours
        self._feed_load = np.ones(pond_count)
        self._sediment_temp = water_temp.copy()
        self._nutrients = OrnsteinUhlenbeckProcess(rng, pond_count, 150.0)
        self._productivity = OrnsteinUhlenbeckProcess(rng, pond_count, 30.0)
        self._die_offs = OnOffProcess(rng, pond_count, traits.crashes_per_day, 14.0)

    def crash_algae(self, pond: int, share: float = 1.0) -> None:
        """Instantly kill the fraction `share` of a peak bloom in the pond at index `pond`."""
        self._labile_matter[pond] += share * (12 + self.do[:, pond].mean() + 0.2 * self.algae[pond])
        self._detritus[pond] += 0.5 * share * self.algae[pond]
        self.algae[pond] *= 1 - 0.96 * share

    def step(self, weather: Weather, hour: Trait) -> None:
        """Advance one step. `hour` is the solar hour, which determines the feeding times."""
        wind = weather.wind_speed * self.traits.shelter
        opacity = (self.traits.murk + 0.12 * self.algae) * self.traits.depth / 2
        transmission = np.exp(-opacity)
        light = 0.93 * weather.solar * (_UPPER + _LOWER * transmission)
        self._update_heat(weather, wind, light, transmission)
        self._update_biology(light, transmission, opacity, hour)
        self._exchange_gases(weather, wind)
        self._mix_layers(wind)
        self.ph, self._co2 = solve_carbonate_balance(self.carbon, self.traits.alkalinity)

    def _update_heat(self, weather: Weather, wind: Values, light: Values, transmission: Values) -> None:
        surface = self.temp[0]
        vapour = weather.humidity / 100 * compute_vapour_pressure(weather.air_temp)
        air_kelvin = weather.air_temp + KELVIN
        clear_emissivity = 1.24 * (vapour / air_kelvin) ** (1 / 7)  # Brutsaert
        emissivity = clear_emissivity + (1 - clear_emissivity) * 0.8 * weather.cloud
        longwave = 0.97 * _STEFAN_BOLTZMANN * (emissivity * air_kelvin**4 - (surface + KELVIN) ** 4)
        transfer = 4.5 + 2.4 * wind + 3 * self.aerators  # W/m² for each hPa
        evaporation = transfer * (compute_vapour_pressure(surface) - vapour)
        rain = weather.rain / STEP_HOURS * _HEAT_CAPACITY / 1000 / HOUR
        sensible_heat = (0.62 * transfer + rain) * (weather.air_temp - surface)
        bottom_flux = 8 * (self._sediment_temp - self.temp[1]) + self.traits.heater * self.heaters
        # The upper layer absorbs all infrared, which is half of the irradiance.
        deep_solar = 0.5 * light[0] * transmission
        surface_flux = light[0] - deep_solar + longwave - evaporation + sensible_heat
        flux = np.array([surface_flux, deep_solar + bottom_flux])
        warming = flux * STEP_HOURS * HOUR / (_HEAT_CAPACITY * self.traits.depth / 2)
        self.temp = np.maximum(self.temp + warming, 0.5)
        self._sediment_temp += (self.temp[1] - self._sediment_temp) * STEP_HOURS / 120

    def _update_biology(self, light: Values, transmission: Values, opacity: Values, hour: Trait) -> None:
        traits = self.traits
        temp_factor = np.exp(0.06 * (np.minimum(self.temp, 33) - 28))
        # Monod's light curve, averaged over the depth of each layer.
        light_ratio = (traits.light_need + light) / (traits.light_need + light * transmission)
        light_factor = np.log(light_ratio) / opacity
        carbon_factor = self._co2 / (self._co2 + 4e-4)
        productivity = np.exp(0.4 * traits.bloom_swing * self._productivity.step())
        photosynthesis = productivity * light_factor * carbon_factor * temp_factor
        production = traits.growth * self.algae * photosynthesis

        is_feeding = (hour >= 7) & (hour < 19) & ((hour - 7) % 5 < 1)  # 07:00, 12:00 and 17:00
        self._feed_load += (8 * is_feeding - self._feed_load) * STEP_HOURS / 5
        stock_demand = traits.stock * (0.7 + 0.3 * self._feed_load)
        # Respiration slows as oxygen is depleted, which flattens the minimum of a hypoxic night.
        oxygen_factor = self.do / (self.do + 0.7)
        respiration = temp_factor * oxygen_factor
        algae_demand = 0.008 * self.algae
        decay, labile_decay = 0.022 * self._detritus, 0.2 * self._labile_matter
        sediment_demand = _LOWER * traits.sediment * 2 / traits.depth
        base_demand = algae_demand + decay + stock_demand + sediment_demand + 0.14 * traits.weeds
        demand = base_demand * respiration + labile_decay * oxygen_factor
        gain = np.maximum((production + traits.weeds * photosynthesis - demand) * STEP_HOURS, -self.do)
        self.do = self.do + gain
        self.carbon = self.carbon - gain * _CARBON_PER_OXYGEN

        growth, activity, mean_temp_factor = map(_average_layers, (production, respiration, temp_factor))
        capacity = traits.bloom * np.exp(traits.bloom_swing * self._nutrients.step())
        is_dying = self._die_offs.step()
        mortality = self.algae * (0.016 * mean_temp_factor * self.algae / capacity + 0.07 * is_dying)
        seeding = 0.002 * capacity
        self.algae += (growth - algae_demand * activity - mortality + seeding) * STEP_HOURS
        self._detritus += (mortality - decay * activity - 0.016 * self._detritus) * STEP_HOURS
        self._labile_matter -= labile_decay * STEP_HOURS
        tan_release = (0.12 * stock_demand * self._feed_load + 0.02 * decay) * activity + 0.03 * labile_decay
        tan_uptake = 0.045 * growth * self.tan / (self.tan + 0.3) + 0.01 * self.tan * activity
        self.tan += (tan_release - tan_uptake) * STEP_HOURS

    def _exchange_gases(self, weather: Weather, wind: Values) -> None:
        traits = self.traits
        saturation = compute_do_saturation(self.temp[0], traits.salinity, weather.pressure)
        gas_velocity = 0.0207 + 0.00215 * wind**1.7 + 0.02 * weather.rain  # m/h, after Cole and Caraco
        rate = _UPPER * traits.open_water * gas_velocity * 2 / traits.depth + traits.aerator * self.aerators
        exchanged_fraction = 1 - np.exp(-rate * STEP_HOURS)
        self.do += exchanged_fraction * (saturation - self.do)
        # Far above saturation, oxygen leaves as bubbles.
        self.do -= 0.2 * STEP_HOURS * np.maximum(self.do - 2 * saturation, 0)
        self.carbon += exchanged_fraction * (_CO2_AT_EQUILIBRIUM - self._co2)
        # Liming, seepage and burial hold the carbon near the alkalinity over a week or so.
        self.carbon += (traits.alkalinity - self.carbon) * STEP_HOURS / 100

        pumped_fraction = traits.pump * self.pumps * STEP_HOURS
        self.do += pumped_fraction * (0.9 * saturation - self.do)
        self.temp += pumped_fraction * (self._sediment_temp - self.temp)
        self.carbon += pumped_fraction * (traits.alkalinity - self.carbon)
        self.tan -= pumped_fraction * self.tan

    def _mix_layers(self, wind: Values) -> None:
        """A warmer upper layer stratifies the pond, until wind, aerators or night cooling mix it."""
        stratification = self.temp[0] - self.temp[1]
        stirring = (self.traits.stirring + 0.03 * wind**2) / (1 + 2 * np.maximum(stratification, 0))
        rate = stirring + 25 * np.maximum(-stratification, 0) + 4 * self.aerators
        mixed_fraction = 1 - np.exp(-rate * STEP_HOURS)
        for layers in (self.temp, self.do, self.carbon):
            layers += mixed_fraction * (_average_layers(layers) - layers)


def _average_layers(layers: Values) -> Values:
    return np.asarray((layers[0] + layers[1]) / 2)

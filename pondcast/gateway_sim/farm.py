"""A simulated farm. Its inputs are the actuator states, and its outputs are sensor readings."""

import numpy as np

from pondcast.domain.history import Site
from pondcast.domain.readings.reading import MAIN_PROBE, Reading
from pondcast.domain.readings.series import Values
from pondcast.domain.solar import compute_solar_hour
from pondcast.domain.times import DAY
from pondcast.gateway_sim.pond import Ponds, Traits
from pondcast.gateway_sim.random_processes import STEP
from pondcast.gateway_sim.sensors import Mounting, Nodes
from pondcast.gateway_sim.weather import Climate, Sky, Weather, seasonal_temp

_WARMUP_SECONDS = 3 * DAY
_INTEGER_FIELDS = ("solar", "humidity", "wind_dir")  # Other weather has 1 decimal.


class SimulatedFarm:
    """Ponds with randomized parameters and common weather. Equal arguments give identical readings."""

    def __init__(self, site: Site, ponds: int, start: int, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)

        def sample_uniform(mean: float, relative_range: float) -> Values:
            return mean * rng.uniform(1 - relative_range, 1 + relative_range, ponds)

        climate = Climate(np.array([site.latitude]), np.array([site.longitude]))
        air_temp = seasonal_temp(climate, start).item()
        # Stocking density follows the season's carrying capacity, which is lower in warm water.
        stock = float(np.interp(air_temp, [19, 24, 28], [0.18, 0.09, 0.033]))
        traits = Traits(
            depth=sample_uniform(1.3, 0.15),
            alkalinity=sample_uniform(2.2, 0.2),
            bloom=sample_uniform(14, 0.2),
            stock=sample_uniform(stock, 0.3),
            sediment=sample_uniform(min(stock, 0.05), 0.3),
        )
        self.names = [str(index + 1) for index in range(ponds)]
        self.time, self._longitude = start - _WARMUP_SECONDS, site.longitude
        self._sky = Sky(climate, rng)
        self._ponds = Ponds(traits, np.full(ponds, air_temp + 1), rng)
        self._nodes = Nodes(Mounting(), ponds, rng)
        self.aerators, self.heaters, self.pumps = self._ponds.aerators, self._ponds.heaters, self._ponds.pumps
        while self.time < start:
            self._advance_state()

    @property
    def true_do(self) -> Values:
        """Each pond's mean dissolved oxygen in mg/L, without sensor error."""
        return np.asarray(self._ponds.do.mean(axis=0))

    def crash_algae(self, pond: int) -> None:
        """Kill the algae at index `pond`. Without aeration, its oxygen is under 3 mg/L within hours."""
        self._ponds.crash_algae(pond)

    def step(self) -> list[Reading]:
        """Advance 10 minutes. Return a reading for each pond whose node is online, then the weather."""
        weather = self._advance_state()._asdict()
        del weather["cloud"]
        measured = self._nodes.measure(self._ponds) | {"aerators": self._ponds.aerators.astype(float)}
        columns = {name: values.round(2).tolist() for name, values in measured.items()}
        readings = [
            Reading(self.names[pond], MAIN_PROBE, self.time, {name: columns[name][pond] for name in columns})
            for pond in np.flatnonzero(~np.isnan(measured["do"]))
        ]
        station = {name: round(weather[name].item(), 0 if name in _INTEGER_FIELDS else 1) for name in weather}
        return [*readings, Reading(None, MAIN_PROBE, self.time, station)]

    def _advance_state(self) -> Weather:
        self.time += STEP
        self._ponds.aerators, self._ponds.heaters, self._ponds.pumps = self.aerators, self.heaters, self.pumps
        weather = self._sky.step(self.time)
        self._ponds.step(weather, compute_solar_hour(self.time, self._longitude))
        return weather

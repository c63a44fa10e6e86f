"""The sensor error model: noise, drift and dropouts."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pondcast.domain.readings.series import Values
from pondcast.gateway_sim.pond import Ponds
from pondcast.gateway_sim.random_processes import OnOffProcess, OrnsteinUhlenbeckProcess, Trait

# Standard deviations by quantity: (noise of one reading, slow drift).
_ERROR_STDS = {"do": (0.04, 0.08), "ph": (0.008, 0.04), "water_temp": (0.02, 0.05), "tan": (0.01, 0.02)}


@dataclass(frozen=True, slots=True)
class Mounting:
    depth: Trait = 0.5  # 0 in the upper layer, 1 in the lower
    eddies: Trait = 0.08  # standard deviation of the effective depth, caused by turbulence
    eddy_hours: Trait = 0.7
    noise: Trait = 1.0  # multiplier of the default standard deviation, as is `drift`
    drift: Trait = 1.0
    dropouts_per_day: Trait = 0.4
    dropout_hours: Trait = 0.25


class Nodes:
    """One sensor node in each pond."""

    def __init__(self, mounting: Mounting, count: int, rng: Generator) -> None:
        self._mounting, self._rng = mounting, rng
        self._eddies = OrnsteinUhlenbeckProcess(rng, count, mounting.eddy_hours)
        self._drifts = {name: OrnsteinUhlenbeckProcess(rng, count, 400.0) for name in _ERROR_STDS}
        self._dropouts = OnOffProcess(rng, count, mounting.dropouts_per_day, mounting.dropout_hours)

    def measure(self, ponds: Ponds) -> dict[str, Values]:
        """Return each quantity for each pond, NaN where the node is offline. Call once per step."""
        mounting = self._mounting
        depth = (mounting.depth + mounting.eddies * self._eddies.step()).clip(0, 1)
        layers = {"do": ponds.do, "ph": ponds.ph, "water_temp": ponds.temp}
        true_values = {name: upper + depth * (lower - upper) for name, (upper, lower) in layers.items()}
        true_values["tan"] = ponds.tan
        is_offline = self._dropouts.step()
        measured = {}
        for name, (noise, drift) in _ERROR_STDS.items():
            error = noise * mounting.noise * self._rng.standard_normal(len(is_offline))
            error += drift * mounting.drift * self._drifts[name].step()
            measured[name] = np.where(is_offline, np.nan, np.maximum(true_values[name] + error, 0))
        return measured

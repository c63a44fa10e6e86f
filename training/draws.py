"""Random parameters for many ponds, correlated within each farm."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pondcast.domain.readings.series import Values
from pondcast.gateway_sim.random_processes import Switches, Trait

PONDS_PER_FARM = 4


class ParameterSampler:
    """Each method returns one value per pond."""

    def __init__(self, rng: Generator, farm_count: int) -> None:
        self.rng = rng
        self.farm_count = farm_count
        self.ponds = farm_count * PONDS_PER_FARM
        self.kinds = rng.choice(3, farm_count, p=[0.45, 0.3, 0.25])

    def select_by_kind(self, fed: Trait, vegetated: Trait, natural: Trait) -> Values:
        """Fed ponds have a strong daily cycle, vegetated ones are stagnant, and natural ones are open water."""
        return np.choose(np.repeat(self.kinds, PONDS_PER_FARM), [fed, vegetated, natural])

    def repeat_per_pond[Scalar: np.generic](self, by_farm: NDArray[Scalar]) -> NDArray[Scalar]:
        return np.repeat(by_farm, PONDS_PER_FARM)

    def sample_uniform(self, low: Trait, high: Trait) -> Values:
        fraction = self.repeat_per_pond(self.rng.random(self.farm_count)) + self.rng.normal(
            0, 0.12, self.ponds
        )
        return np.asarray(low + (high - low) * fraction.clip(0, 1))

    def sample_log_uniform(self, low: float, high: float) -> Values:
        return np.exp(self.sample_uniform(np.log(low), np.log(high)))

    def sample_bernoulli(self, probability: Trait) -> Switches:
        """All ponds of a farm get the same value."""
        return self.repeat_per_pond(self.rng.random(self.farm_count)) < probability

    def sample_choice(self, probability: Trait, if_true: Trait, if_false: Trait) -> Values:
        return np.where(self.sample_bernoulli(probability), if_true, if_false)

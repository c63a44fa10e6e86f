"""The simulator's time step, and its stochastic processes."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pondcast.domain.readings.series import Values
from pondcast.domain.times import HOUR

STEP = 600
STEP_HOURS = STEP / HOUR

Switches = NDArray[np.bool_]
Trait = float | Values  # a scalar for all elements, or an array with a value for each


class OrnsteinUhlenbeckProcess:
    """Standard normal values with an autocorrelation time of `hours`."""

    def __init__(self, rng: Generator, count: int, hours: Trait) -> None:
        self._rng, self._decay = rng, np.exp(-STEP_HOURS / hours)
        self._noise_scale = np.sqrt(1 - self._decay**2)
        self._value: Values = rng.standard_normal(count)

    def step(self) -> Values:
        noise = self._rng.standard_normal(len(self._value))
        self._value = self._decay * self._value + self._noise_scale * noise
        return np.asarray(self._value)


class OnOffProcess:
    """A two-state Markov chain. On average it turns on `per_day` times a day and stays on for `hours`."""

    def __init__(self, rng: Generator, count: int, per_day: Trait, hours: Trait) -> None:
        self._rng, self._active = rng, np.zeros(count, bool)
        self._start_probability = per_day * STEP_HOURS / 24
        self._continue_probability = np.exp(-STEP_HOURS / hours)

    def step(self) -> Switches:
        sample = self._rng.random(len(self._active))
        self._active = sample < np.where(self._active, self._continue_probability, self._start_probability)
        return self._active

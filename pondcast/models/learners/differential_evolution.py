"""Differential evolution, with a local search on the best individual at an increasing rate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pondcast.domain.readings.series import Values

type _Function = Callable[[Values], Values]


@dataclass(frozen=True, slots=True)
class DifferentialEvolution:
    generations: int
    size: int = 50
    scale: float = 0.5  # F
    crossover: float = 0.618  # CR
    refine_probabilities: tuple[float, float] = (0.1, 0.9)  # ρmin, ρmax

    def minimize(
        self, population: Values, compute_losses: _Function, refine: _Function, rng: np.random.Generator
    ) -> Values:
        """Return the best individual. `compute_losses` takes a population, one row per individual."""
        population = population.copy()
        losses = compute_losses(population)
        for probability in np.linspace(*self.refine_probabilities, self.generations):
            trials = self.create_trials(population, rng)
            trial_losses = compute_losses(trials)
            is_better = trial_losses < losses
            population[is_better], losses[is_better] = trials[is_better], trial_losses[is_better]
            if rng.random() < probability:
                best = losses.argmin()
                refined = refine(population[best])
                if (loss := compute_losses(refined[None])[0]) < losses[best]:
                    population[best], losses[best] = refined, loss
        return np.asarray(population[losses.argmin()])

    def create_trials(self, population: Values, rng: np.random.Generator) -> Values:
        """DE/rand/1/bin: each individual crossed with a mutant of three distinct others."""
        size, genes = population.shape
        indices = np.arange(size)
        others = (indices + 1 + rng.random((size, size - 1)).argsort(axis=1)[:, :3].T) % size
        base, plus, minus = population[others]
        crossed = rng.random((size, genes)) < self.crossover
        crossed[indices, rng.integers(genes, size=size)] = True
        return np.where(crossed, base + self.scale * (plus - minus), population)

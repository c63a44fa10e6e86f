"""The five-layer fuzzy network: inputs, Gaussian sets, product rules, normalisation, centroid output.

A network is one vector of genes: the centres and log widths of each rule's set on each input, then each
rule's weight for each output. A leading axis holds a whole population, evaluated in one array operation.
"""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.models.learners.differential_evolution import DifferentialEvolution
from pondcast.models.weights import Arrays

RULE_COUNT = 7
LEARNING_RATE = 0.41
MOMENTUM = 0.6
# The paper's learning rate suits targets that span about 0..1, so targets are scaled to this deviation.
_TARGET_SPREAD = 0.2
_LOG_WIDTHS = (-3.0, 3.0)


def split_genes(genes: Values, inputs: int) -> tuple[Values, Values, Values]:
    """Return centers and widths of shape (rule, input), and weights of shape (rule, output)."""
    by_rule = genes.reshape(*genes.shape[:-1], RULE_COUNT, -1)
    widths = np.exp(by_rule[..., inputs : 2 * inputs].clip(*_LOG_WIDTHS))
    return by_rule[..., :inputs], widths, by_rule[..., 2 * inputs :]


def compute_firing_strengths(centers: Values, widths: Values, inputs: Values) -> Values:
    """Layers 2 to 4: the normalized strengths, of shape (rule, observation)."""
    # The product of exp(-(x - c)² / b²) over the inputs, as a sum of exponents in two matrix products.
    precision = widths**-2
    exponent = 2 * centers * precision @ inputs.T - precision @ (inputs**2).T
    exponent -= (centers**2 * precision).sum(axis=-1, keepdims=True)
    # Far from every centre all products underflow to 0; the shift cancels in the normalisation.
    strength = np.exp(np.maximum(exponent - exponent.max(axis=-2, keepdims=True), -40))
    return np.asarray(strength / strength.sum(axis=-2, keepdims=True))


def compute_outputs(genes: Values, inputs: Values) -> Values:
    centers, widths, weights = split_genes(genes, inputs.shape[1])
    return np.asarray(compute_firing_strengths(centers, widths, inputs).swapaxes(-1, -2) @ weights)


@dataclass(frozen=True, slots=True)
class FuzzyObjective:
    """Half the squared error, summed over the outputs and averaged over the observations."""

    inputs: Values
    targets: Values
    mask: Values  # 1 where a target is valid, else 0

    def compute_losses(self, population: Values) -> Values:
        errors = compute_outputs(population.astype(self.inputs.dtype), self.inputs)
        errors -= self.targets
        errors *= self.mask
        return np.asarray(np.einsum("pco,pco->p", errors, errors) / (2 * len(self.inputs)))

    def compute_gradient(self, genes: Values) -> Values:
        centers, widths, weights = split_genes(genes.astype(self.inputs.dtype), self.inputs.shape[1])
        strength = compute_firing_strengths(centers, widths, self.inputs)
        error = (strength.T @ weights - self.targets) * self.mask / len(self.inputs)
        by_strength = weights @ error.T
        by_exponent = strength * (by_strength - (strength * by_strength).sum(axis=0))
        total = by_exponent.sum(axis=1, keepdims=True)
        first, second = by_exponent @ self.inputs, by_exponent @ self.inputs**2
        by_centre = 2 * (first - centers * total) / widths**2
        by_log_width = 2 * (second - 2 * centers * first + centers**2 * total) / widths**2
        return np.concatenate([by_centre, by_log_width, strength @ error], axis=1).ravel()

    def run_gradient_descent(self, genes: Values, steps: int) -> Values:
        velocity = np.zeros_like(genes)
        for _ in range(steps):
            velocity = MOMENTUM * velocity - LEARNING_RATE * self.compute_gradient(genes)
            genes = genes + velocity
        return genes

    def initialize_population(self, count: int, rng: np.random.Generator) -> Values:
        """Center the sets on random observations, wide enough to overlap, with small output weights."""
        centers = self.inputs[rng.integers(len(self.inputs), size=(count, RULE_COUNT))]
        log_widths = np.log(0.25 * np.sqrt(centers.shape[-1])) + rng.uniform(-0.5, 0.5, centers.shape)
        weights = rng.normal(0, 0.1 * _TARGET_SPREAD, (count, RULE_COUNT, self.targets.shape[1]))
        return np.concatenate([centers, log_widths, weights], axis=-1).reshape(count, -1)


@dataclass(frozen=True, slots=True)
class FuzzyNetwork:
    """Trained by `evolution` with `steps` of back-propagation per refinement, or by those steps alone."""

    steps: int
    evolution: DifferentialEvolution | None = None

    def fit(self, inputs: Values, targets: Values, rng: np.random.Generator) -> Arrays:
        mask = ~np.isnan(targets)
        mean, unit = targets[mask].mean(), max(targets[mask].std(), 1e-6) / _TARGET_SPREAD
        columns = (inputs, np.nan_to_num(targets - mean) / unit, mask)
        # Single precision halves the time of a generation.
        problem = FuzzyObjective(*(cast(Values, column.astype(np.float32)) for column in columns))
        if self.evolution is None:
            genes = problem.run_gradient_descent(problem.initialize_population(1, rng)[0], self.steps)
        else:
            population = problem.initialize_population(self.evolution.size, rng)
            refine = partial(problem.run_gradient_descent, steps=self.steps)
            genes = self.evolution.minimize(population, problem.compute_losses, refine, rng)
        return {"genes": genes, "target": np.array([mean, unit])}

    def predict(self, arrays: Arrays, inputs: Values) -> Values:
        mean, unit = arrays["target"]
        return np.asarray(mean + unit * compute_outputs(arrays["genes"], inputs))

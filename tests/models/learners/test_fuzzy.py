from itertools import permutations

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from pondcast.models.learners.differential_evolution import DifferentialEvolution
from pondcast.models.learners.fuzzy import (
    LEARNING_RATE,
    MOMENTUM,
    RULE_COUNT,
    FuzzyObjective,
    compute_outputs,
)

_RNG = np.random.default_rng(0)
OBJECTIVE = FuzzyObjective(
    _RNG.uniform(size=(40, 3)), _RNG.normal(0, 0.2, (40, 2)), 1.0 * (_RNG.random((40, 2)) < 0.8)
)
POPULATION = OBJECTIVE.initialize_population(5, _RNG)


def compute_reference_loss(genes: torch.Tensor) -> torch.Tensor:
    centers, log_widths, weights = genes.reshape(RULE_COUNT, -1).split([3, 3, 2], dim=1)
    memberships = torch.exp(-(((torch.tensor(OBJECTIVE.inputs)[:, None] - centers) / log_widths.exp()) ** 2))
    rules = memberships.prod(dim=2)
    centroid = rules / rules.sum(dim=1, keepdim=True) @ weights
    return ((centroid - torch.tensor(OBJECTIVE.targets)) ** 2 * torch.tensor(OBJECTIVE.mask)).sum() / (2 * 40)


def test_vectorized_loss_matches_reference_implementation() -> None:
    expected = [compute_reference_loss(torch.tensor(genes)).item() for genes in POPULATION]
    assert_allclose(OBJECTIVE.compute_losses(POPULATION), expected)


def test_gradient_descent_matches_torch_sgd() -> None:
    genes = torch.tensor(POPULATION[0], requires_grad=True)
    optimizer = torch.optim.SGD([genes], LEARNING_RATE, MOMENTUM)
    for _ in range(10):
        optimizer.zero_grad()
        compute_reference_loss(genes).backward()
        optimizer.step()
    assert_allclose(OBJECTIVE.run_gradient_descent(POPULATION[0], 10), genes.detach().numpy(), atol=1e-10)


def test_distant_input_gives_finite_output() -> None:
    assert np.isfinite(compute_outputs(POPULATION, np.full((1, 3), 1e4))).all()


def test_evolution_finds_global_minimum_of_rastrigin_function() -> None:
    rng = np.random.default_rng(0)

    def compute_rastrigin(points: np.ndarray) -> np.ndarray:
        return (points**2 + 10 - 10 * np.cos(2 * np.pi * points)).sum(axis=1)

    # A refinement that makes things worse must be ignored.
    best = DifferentialEvolution(200).minimize(
        rng.uniform(-5, 5, (50, 3)), compute_rastrigin, lambda point: point + 0.5, rng
    )
    assert best == pytest.approx([0, 0, 0], abs=1e-3)


def test_mutant_uses_three_distinct_other_individuals() -> None:
    population = 10.0 ** np.arange(5)[:, None]
    for seed in range(20):
        trials = DifferentialEvolution(1).create_trials(population, np.random.default_rng(seed))
        for index, (trial,) in enumerate(trials):
            others = np.delete(population[:, 0], index)
            assert trial in {base + 0.5 * (plus - minus) for base, plus, minus in permutations(others, 3)}


def test_crossover_rate_matches_parameter() -> None:
    rng = np.random.default_rng(0)
    population = rng.normal(size=(50, 400))
    assert (DifferentialEvolution(1).create_trials(population, rng) != population).mean() == pytest.approx(
        0.618, abs=0.01
    )


def test_refinement_probability_increases_with_generation() -> None:
    generation, refined_in = [0], []

    def compute_losses(population: np.ndarray) -> np.ndarray:
        generation[0] += len(population) > 1
        return population[:, 0] ** 2

    def refine(best: np.ndarray) -> np.ndarray:
        refined_in.append(generation[0])
        return best

    rng = np.random.default_rng(0)
    DifferentialEvolution(1000).minimize(rng.normal(size=(6, 1)), compute_losses, refine, rng)
    assert np.histogram(refined_in, [0, 500, 1002])[0] / 500 == pytest.approx([0.3, 0.7], abs=0.06)

"""The training schedule of one ensemble member."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
import torch

from pondcast.models.pondnet.features import compute_features
from pondcast.models.pondnet.network import Network, NetworkShape
from pondcast.models.pondnet.panel import TrainingDataset
from training.batches import WindowSampler
from training.farms import simulate_dataset
from training.fit import fit_network


class Stage(NamedTuple):
    steps: int
    learning_rate: float
    row_counts: Mapping[str, int]  # from each source, in each step


MEMBER_COUNT = 4
_SIMULATION_COUNT = 4
_FARMS_PER_SIMULATION = 500
_SIMULATED_DAYS = 44
# Measured rows are limited: a network soon memorizes them, and then generalizes worse to new farms.
_STAGES = (
    Stage(5000, 6e-3, {"simulated": 500, "eluru": 3, "apalachicola": 9}),
    Stage(130, 7e-4, {"simulated": 128, "eluru": 192, "apalachicola": 192}),
)


def train_member(measured: Mapping[str, Sequence[TrainingDataset]], scale: float, seed: int) -> Network:
    """Each member has its own simulated ponds, which decorrelates the members' errors."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    datasets = [
        simulate_dataset(_FARMS_PER_SIMULATION, _SIMULATED_DAYS, rng)
        for _ in range(ceil(scale * _SIMULATION_COUNT))
    ]
    sources = {name: WindowSampler(grids, measured=True) for name, grids in measured.items()}
    sources["simulated"] = WindowSampler(datasets, measured=False)
    network = Network(
        NetworkShape.for_features(compute_features(sources["simulated"].sample_windows(8, rng)[0]))
    )
    for steps, learning_rate, row_counts in _STAGES:
        fit_network(
            network,
            [(sources[name], count) for name, count in row_counts.items()],
            ceil(scale * steps),
            learning_rate,
            rng,
        )
    return network

"""One stage of pretraining for one network."""

import sys
from collections.abc import Sequence

import torch
from numpy.random import Generator

from pondcast.models.pondnet.features import compute_features
from pondcast.models.pondnet.network import Inputs, Network, compute_losses
from training.batches import WindowSampler, sample_batch
from training.muon import Muon

_WARM_UP_STEPS = 30
_LOG_INTERVAL_STEPS = 500
# Muon suits the hidden matrices. These are zero-initialized layers and embeddings.
_ADAM_PARAMETERS = ("head.position", "head.output.weight", "head.lows.weight")


def fit_network(
    network: Network,
    sources: Sequence[tuple[WindowSampler, int]],
    steps: int,
    learning_rate: float,
    rng: Generator,
) -> None:
    """Each step draws the given number of rows from each source."""
    parameters = dict(network.named_parameters())
    hidden = {
        name: item for name, item in parameters.items() if item.ndim == 2 and name not in _ADAM_PARAMETERS
    }
    others = [item for name, item in parameters.items() if name not in hidden]
    muon, adam = Muon(hidden.values()), torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
    loss_sum = 0.0
    for step in range(1, steps + 1):
        windows, observed = sample_batch(sources, rng)
        features = compute_features(windows)
        inputs = Inputs.from_features(features)
        loss = compute_losses(
            network(inputs), inputs, torch.from_numpy(features.normalize_targets(observed))
        ).mean()
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        schedule_factor = min(step / _WARM_UP_STEPS, 1, 1.3 * (1 - (step - 1) / steps))
        adam.param_groups[0]["lr"] = learning_rate * schedule_factor
        adam.step()
        muon.step(learning_rate * schedule_factor)
        loss_sum += loss.item()
        if step % _LOG_INTERVAL_STEPS == 0:
            print(f"step {step} of {steps}: loss {loss_sum / _LOG_INTERVAL_STEPS:.4f}", file=sys.stderr)
            loss_sum = 0.0

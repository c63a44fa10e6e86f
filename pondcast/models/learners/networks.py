"""The networks that torch trains: the LSTM, and the back-propagation baseline."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from pondcast.domain.readings.series import Values
from pondcast.models.weights import Arrays


@dataclass(frozen=True)
class _Network(ABC):
    hidden: int
    learning_rate: float
    epochs: int
    batch_size: int = 60
    max_steps: int = 300  # makes the training time independent of the farm's size
    optimizer_type: ClassVar[type[torch.optim.Adam | torch.optim.SGD]]

    @abstractmethod
    def _build_module(self, inputs: int, outputs: int) -> nn.Module: ...

    def fit(self, inputs: Values, targets: Values, rng: np.random.Generator) -> Arrays:
        x, y = _to_tensor(inputs), _to_tensor(np.nan_to_num(targets))
        mask = _to_tensor(np.where(np.isnan(targets), 0.0, 1.0))
        steps = min(self.epochs * -(-len(x) // self.batch_size), self.max_steps)
        with use_single_thread(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(rng.integers(2**31))
            module = self._build_module(x.shape[-1], y.shape[-1])
            optimizer = self.optimizer_type(module.parameters(), self.learning_rate)
            schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
            for _ in range(steps):
                rows = torch.randperm(len(x))[: self.batch_size]
                loss = ((module(x[rows]) - y[rows]) ** 2 * mask[rows]).sum() / (2 * mask[rows].sum())
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(module.parameters(), 1.0)
                optimizer.step()
                schedule.step()
        return {name: tensor.numpy() for name, tensor in module.state_dict().items()}

    def predict(self, arrays: Arrays, inputs: Values) -> Values:
        module = self._build_module(inputs.shape[-1], len(arrays["output.bias"]))
        module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        with use_single_thread(), torch.inference_mode():
            return np.asarray(module(_to_tensor(inputs)).numpy(), dtype=float)


class Lstm(_Network):
    """One LSTM layer over inputs of shape (window, step, feature), trained with Adam."""

    optimizer_type = torch.optim.Adam

    def _build_module(self, inputs: int, outputs: int) -> nn.Module:
        return _LstmModule(inputs, self.hidden, outputs)


class BackPropagation(_Network):
    """One layer of sigmoid units, trained by plain gradient descent."""

    optimizer_type = torch.optim.SGD

    def _build_module(self, inputs: int, outputs: int) -> nn.Module:
        hidden, output = nn.Linear(inputs, self.hidden), nn.Linear(self.hidden, outputs)
        return nn.Sequential(OrderedDict(hidden=hidden, sigmoid=nn.Sigmoid(), output=output))


class _LstmModule(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True)
        self.output = nn.Linear(hidden, outputs)

    def forward(self, sequences: Tensor) -> Tensor:
        # Inputs are in 0..1. Centering and rescaling them speeds up convergence.
        states, _ = self.lstm(4 * (sequences - 0.5))
        outputs: Tensor = self.output(states[:, -1])
        return outputs


def _to_tensor(values: Values) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Small networks are no faster on more threads, and results then do not depend on the core count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)

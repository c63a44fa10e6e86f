"""The model interface. Training returns serialized weights, so a partly fitted model cannot serve."""

from typing import Protocol

from pondcast.domain.errors import PondcastError
from pondcast.domain.forecasts import Forecast, NoForecast
from pondcast.domain.history import History


class NotEnoughDataError(PondcastError):
    """The farm's history is too short to train this model. The message states what is missing."""


class Predictor(Protocol):
    def predict(self, history: History, now: int) -> list[Forecast | NoForecast]:
        """Return one result per pond and metric. `history` contains nothing later than `now`."""


class Model(Protocol):
    def train(self, history: History, now: int, seed: int) -> bytes:
        """Fit one set of weights for the whole farm, as safetensors. The result is deterministic."""

    def load(self, weights: bytes | None) -> Predictor:
        """`weights` is None only if the model's entry has `starts_untrained`."""

"""The network, its loss and its file. Attribute names and `NetworkShape` fields are keys in the saved weights."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from pondcast.domain.scoring import QUANTILE_LEVELS
from pondcast.models.pondnet.features import Features
from pondcast.models.preprocessing.windows import PREDICTION_LENGTH
from pondcast.models.weights import pack, unpack

# The minimum over these horizons is predicted as a distribution, which gives the risk for any threshold.
MINIMUM_HOURS = (6, 12)
MINIMUM_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_MAX_HOURS = max(MINIMUM_HOURS)
_LEAD_EMBEDDING_SIZE = 16
SHIPPED_WEIGHTS_PATH = Path(__file__).with_name("weights.safetensors")
_NAME = "pretrained pondnet"


class NetworkShape(NamedTuple):
    context: int
    leads: int
    guesses: int  # the number of base forecasts
    width: int = 128
    blocks: int = 3
    head: int = 64

    @classmethod
    def for_features(cls, features: Features) -> Self:
        return cls(features.context.shape[-1], features.leads.shape[-1], features.base_forecasts.shape[-1])


class Outputs(NamedTuple):
    """Residuals from the baseline, divided by `Features.unit`."""

    path: Tensor  # (row, lead, QUANTILE_LEVELS)
    lows: Tensor  # (row, MINIMUM_HOURS, MINIMUM_LEVELS), relative to the baseline's minimum
    timing: Tensor  # logits of the hour of the 12-hour minimum


class Inputs(NamedTuple):
    context: Tensor
    leads: Tensor
    base_forecasts: Tensor
    baseline: Tensor  # centered, and divided by `Features.unit`

    @classmethod
    def from_features(cls, features: Features) -> Self:
        baseline = (features.baseline - features.baseline.mean(axis=1, keepdims=True)) / features.unit
        arrays = features.context, features.leads, features.base_forecasts, baseline
        return cls(*map(torch.from_numpy, arrays))

    def normalize_minima(self, actual: Tensor) -> Tensor:
        """Return the targets of `Outputs.lows`, with NaN if any of the hours is missing."""
        return compute_minima(actual + self.baseline) - compute_minima(self.baseline)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate = nn.Linear(width, 2 * width)
        self.down = nn.Linear(width, width)

    def forward(self, state: Tensor) -> Tensor:
        gate, value = self.gate(self.norm(state)).chunk(2, dim=-1)
        return cast(Tensor, state + self.down(functional.silu(gate) * value))


class _Head(nn.Module):
    def __init__(self, shape: NetworkShape) -> None:
        super().__init__()
        self.codes = nn.Linear(shape.width, PREDICTION_LENGTH * _LEAD_EMBEDDING_SIZE)
        self.shared = nn.Linear(shape.width, shape.head)
        self.position = nn.Parameter(torch.zeros(PREDICTION_LENGTH, shape.head))
        self.first = nn.Linear(shape.leads + _LEAD_EMBEDDING_SIZE, shape.head)
        self.second = nn.Linear(shape.head, shape.head)
        self.output = nn.Linear(shape.head, shape.guesses + 4)
        self.lows_hidden = nn.Linear(shape.width + 2 * _MAX_HOURS * len(QUANTILE_LEVELS), 2 * shape.head)
        self.lows = nn.Linear(2 * shape.head, len(MINIMUM_HOURS) * len(MINIMUM_LEVELS))
        for layer in (self.output, self.lows):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, inputs: Inputs) -> Outputs:
        """`inputs.context` is the trunk's output."""
        embedding = inputs.context
        codes = self.codes(embedding).unflatten(1, (PREDICTION_LENGTH, -1))
        state = self.first(torch.cat([inputs.leads, codes], dim=2))
        state = functional.silu(state + self.shared(embedding)[:, None] + self.position)
        output = self.output(state + functional.silu(self.second(state)))
        offset, below, above, timing = output[..., :4].unbind(dim=2)
        median = offset + (output[..., 4:] * inputs.base_forecasts).sum(dim=2)
        quantiles = [median - functional.softplus(below), median, median + functional.softplus(above)]
        path = torch.stack(quantiles, dim=2)
        minima = self._predict_minima(embedding, path.detach(), inputs.baseline)
        return Outputs(path, minima, timing[:, :_MAX_HOURS])

    def _predict_minima(self, embedding: Tensor, path: Tensor, baseline: Tensor) -> Tensor:
        curves = path + baseline[..., None]
        minima = compute_minima(curves[..., 1])
        above = (curves[:, None, :_MAX_HOURS] - minima[..., None, None]).flatten(1)
        hidden = functional.silu(self.lows_hidden(torch.cat([embedding, above.asinh()], dim=1)))
        output: Tensor = self.lows(hidden).unflatten(1, (len(MINIMUM_HOURS), -1))
        offsets = functional.pad(functional.softplus(output[..., 1:] - 1).cumsum(dim=2), (1, 0))
        median = minima - compute_minima(baseline) + output[..., 0]
        return median[..., None] + offsets - offsets[..., MINIMUM_LEVELS.index(0.5), None]


class Network(nn.Module):
    def __init__(self, shape: NetworkShape) -> None:
        super().__init__()
        self.shape = shape
        blocks = [_Block(shape.width) for _ in range(shape.blocks)]
        self.trunk = nn.Sequential(nn.Linear(shape.context, shape.width), *blocks, nn.LayerNorm(shape.width))
        self.head = _Head(shape)

    def forward(self, inputs: Inputs) -> Outputs:
        return cast(Outputs, self.head(inputs._replace(context=self.trunk(inputs.context))))


class Heads(nn.ModuleList):
    """The heads of an ensemble. Their outputs are averaged."""

    def forward(self, encoded: Inputs) -> Outputs:
        embeddings = zip(self, encoded.context.unbind(dim=1), strict=True)
        outputs = [head(encoded._replace(context=embedding)) for head, embedding in embeddings]
        return Outputs(*(torch.stack(parts).mean(dim=0) for parts in zip(*outputs, strict=True)))


class Ensemble(nn.Module):
    """Independently trained networks. Trunks and heads run separately, since a farm tunes only the heads."""

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__()
        self.shape = members[0].shape
        self.trunks = nn.ModuleList(member.trunk for member in members)
        self.heads = Heads(member.head for member in members)

    def encode_inputs(self, inputs: Inputs) -> Inputs:
        return inputs._replace(context=torch.stack([trunk(inputs.context) for trunk in self.trunks], dim=1))


def compute_losses(outputs: Outputs, inputs: Inputs, actual: Tensor) -> Tensor:
    """Return each row's loss. `actual` is normalized like `Outputs.path`, with NaN where missing."""
    lows = inputs.normalize_minima(actual)
    hour = (actual + inputs.baseline)[:, :_MAX_HOURS].nan_to_num().argmin(dim=1)
    timing = functional.cross_entropy(outputs.timing, hour, reduction="none") * ~lows[:, -1].isnan()
    path_loss = _compute_pinball_loss(outputs.path, actual, torch.tensor(QUANTILE_LEVELS).float())
    minima_loss = _compute_pinball_loss(outputs.lows, lows, torch.tensor(MINIMUM_LEVELS))
    return path_loss + 0.4 * minima_loss + 0.01 * timing


def _compute_pinball_loss(quantiles: Tensor, actual: Tensor, levels: Tensor) -> Tensor:
    error = (actual.nan_to_num()[..., None] - quantiles) * ~actual.isnan()[..., None]
    return (error * (levels - (error < 0).float())).mean(dim=(1, 2))


def compute_minima(curve: Tensor) -> Tensor:
    return torch.stack([curve[:, :hours].amin(dim=1) for hours in MINIMUM_HOURS], dim=1)


def serialize_ensemble(ensemble: Ensemble) -> bytes:
    arrays = {name: tensor.half().numpy() for name, tensor in ensemble.state_dict().items()}
    return pack(_NAME, arrays, {"members": len(ensemble.trunks), "shape": ensemble.shape._asdict()})


@cache
def read_pretrained(path: Path) -> tuple[Ensemble, str]:
    """Return the frozen ensemble and the file's SHA-256."""
    weights = path.read_bytes()
    arrays, settings = unpack(_NAME, weights)
    ensemble = Ensemble([Network(NetworkShape(**settings["shape"])) for _ in range(settings["members"])])
    ensemble.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return ensemble.eval().requires_grad_(False), sha256(weights).hexdigest()

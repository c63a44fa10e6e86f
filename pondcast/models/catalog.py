"""The model catalog. Models are imported on demand, because most of them load torch."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from importlib import import_module
from typing import cast

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import DAY
from pondcast.models.interface import Model


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    source: str  # "module:attribute" within this package
    metrics: tuple[str, ...]
    _: KW_ONLY
    min_history_length: int = 3 * DAY  # seconds of a pond's history required for its first forecast
    context_length: int = 7 * DAY  # seconds of history that a forecast reads
    training_length: int = 30 * DAY  # seconds of history that training reads; 0 if it never trains
    starts_untrained: bool = False
    served: bool = False  # whether `serve` runs it
    sampled: bool = False  # predicts the next sample instead of the next 24 hours

    def import_model(self) -> Model:
        module, attribute = self.source.split(":")
        return cast(Model, getattr(import_module(f"pondcast.models.{module}"), attribute))


_build_day_one_entry = partial(
    Entry, metrics=("do", "water_temp", "ph"), min_history_length=DAY, starts_untrained=True, served=True
)
# In order of preference: a metric's default is the first served model that has a forecast of it.
_ENTRIES = (
    _build_day_one_entry(
        "pondnet", "pondnet.model:PONDNET", context_length=14 * DAY, training_length=42 * DAY
    ),
    Entry("pca-fnn-de", "published.pca_fnn_de:PCA_FNN_DE", ("do",), served=True),
    Entry("wtd-lstm", "published.wtd_lstm:WTD_LSTM", ("water_temp",), served=True),
    Entry(
        "pca-lstm",
        "published.pca_lstm:PCA_LSTM",
        ("tan", "cod_mn"),
        min_history_length=0,
        context_length=45 * DAY,
        training_length=730 * DAY,
        served=True,
        sampled=True,
    ),
    Entry("lstm", "published.wtd_lstm:LSTM", ("water_temp",)),
    Entry("bp", "published.wtd_lstm:BP", ("water_temp",)),
    Entry("elm", "published.wtd_lstm:ELM", ("water_temp",)),
    Entry("fnn-bp", "published.pca_fnn_de:FNN_BP", ("do",)),
    _build_day_one_entry("yesterday", "yesterday:YESTERDAY", training_length=0),
)
CATALOG = {entry.name: entry for entry in _ENTRIES}
SERVED_ENTRIES = [entry for entry in _ENTRIES if entry.served]
SERVED_METRICS = list(dict.fromkeys(metric for entry in SERVED_ENTRIES for metric in entry.metrics))


def get_entry(name: str) -> Entry:
    if name not in CATALOG:
        raise InvalidInputError(f"there is no model {name!r}; choose from {', '.join(CATALOG)}")
    return CATALOG[name]


def list_served_models(metric: str) -> list[str]:
    return [entry.name for entry in SERVED_ENTRIES if metric in entry.metrics]

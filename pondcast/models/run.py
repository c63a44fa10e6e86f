"""The entry points of `serve` and `backtest`. Both drop all data later than `now`."""

from dataclasses import replace
from math import inf

from pondcast.domain.forecasts import Forecast, NoForecast
from pondcast.domain.history import History
from pondcast.domain.readings.quality_checks import mask_suspect_values
from pondcast.models.catalog import Entry, get_entry
from pondcast.models.interface import NotEnoughDataError
from pondcast.models.readiness import check_forecast_data, check_training_data


def train_model(model: str, history: History, now: int, seed: int = 0) -> bytes:
    """Return the farm's weights. Raise NotEnoughDataError if no pond has enough history."""
    entry = get_entry(model)
    past = history.slice_time(-inf, now)
    if entry.training_length and not entry.sampled:
        if not (pairs := [(pond, metric) for pond in past.ponds.values() for metric in entry.metrics]):
            raise NotEnoughDataError("the farm has no readings yet")
        if all(check_training_data(entry, pond, metric, now) for pond, metric in pairs):
            longest_pair = max(pairs, key=lambda pair: len(pair[0].sensors.get_valid(pair[1])[0]))
            raise NotEnoughDataError(check_training_data(entry, *longest_pair, now))
    recent = _apply_quality_checks(entry, past.slice_time(now - entry.training_length, now))
    return entry.import_model().train(recent, now, seed)


def compute_forecasts(
    model: str, weights: bytes | None, history: History, now: int, untrained_reason: str | None = None
) -> list[Forecast | NoForecast]:
    """Return one result per pond and metric. Without `weights`, a ready pond gets `untrained_reason`."""
    entry = get_entry(model)
    past = history.slice_time(-inf, now)
    reasons = {
        (name, metric): check_forecast_data(entry, pond, metric, now)
        for name, pond in past.ponds.items()
        for metric in entry.metrics
    }
    ready_ponds = {name: past.ponds[name] for (name, _), reason in reasons.items() if reason is None}
    results = {}
    # The model is imported only if some pond is ready for it.
    if ready_ponds and (weights is not None or entry.starts_untrained):
        recent = replace(past, ponds=ready_ponds).slice_time(now - entry.context_length, now)
        predictions = entry.import_model().load(weights).predict(_apply_quality_checks(entry, recent), now)
        results = {(result.pond, result.metric): result for result in predictions}
    fallback = untrained_reason or f"{model} has not been trained on this farm yet"
    return [
        results[key] if reason is None and key in results else NoForecast(*key, model, reason or fallback)
        for key, reason in reasons.items()
    ]


def _apply_quality_checks(entry: Entry, history: History) -> History:
    # Samples are too far apart for the spike and stuck-probe checks.
    return history if entry.sampled else mask_suspect_values(history)

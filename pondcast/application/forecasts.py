"""Stored forecasts, the reason for a missing one, each model's recent errors, and the farm view's curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from pondcast.application.context import FarmContext
from pondcast.application.pond_state import load_farm_history
from pondcast.domain.errors import InvalidInputError, NotFoundError
from pondcast.domain.farms import Pond
from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import PondHistory
from pondcast.domain.quantities import find_quantity
from pondcast.domain.readings.aggregation import aggregate_buckets
from pondcast.domain.readings.series import Times
from pondcast.domain.times import HOUR, MINUTE, format_time
from pondcast.models.catalog import CATALOG, SERVED_METRICS, get_entry, list_served_models
from pondcast.models.readiness import format_duration
from pondcast.store.database import Connection
from pondcast.store.repositories import forecasts
from pondcast.store.repositories.farms import PONDS, PROBES

_WINDOW_SECONDS = 12 * HOUR
_BUCKET_SECONDS = 30 * MINUTE


@dataclass(slots=True)
class Quantiles:
    time: str
    q10: float
    q50: float
    q90: float


@dataclass(slots=True)
class Interval(Quantiles):
    low95: float
    high95: float


@dataclass(slots=True)
class Risk:
    threshold: float
    within_6h: float
    within_12h: float


@dataclass(slots=True, kw_only=True)
class ForecastView:
    model: str
    metric: str
    issued_at: str
    points: Sequence[Interval | Quantiles]
    minimum: Quantiles | None = None  # the lowest DO of the next 12 hours
    risk: Risk | None = None
    models: list[str]  # every model of this metric, the preferred one first


@dataclass(slots=True)
class Forecasts:
    forecasts: list[ForecastView]  # for each metric, the preferred model's first
    missing: dict[str, str]  # the reason, for each metric that has none


@dataclass(slots=True)
class Skills:
    skill: list[forecasts.ModelSkill]


@dataclass(slots=True)
class BucketMinimum:
    time: str
    do_min: float


@dataclass(slots=True)
class Curve:
    pond: str
    readings: list[BucketMinimum]
    forecast: list[Quantiles]


def get_forecast(
    context: FarmContext, pond_name: str, metric: str | None, model: str | None, at: int | None
) -> ForecastView:
    """The current forecast, or the one that was current `at` an earlier time."""
    name = find_quantity(metric) if metric else get_entry(model).metrics[0] if model else "do"
    if name is None:
        choices = ", ".join(SERVED_METRICS)
        raise InvalidInputError(f"metric must be one of {choices}, got {str(metric)[:40]!r}")
    models = list_served_models(name)
    if not models or (model and get_entry(model).name not in models):
        choices = ", ".join(models or SERVED_METRICS)
        raise NotFoundError(f"{model or 'pondcast'} does not forecast {name} here; choose from {choices}")
    models = [model] if model else models
    with context.database.connect() as connection:
        pond = PONDS.get_by_name(connection, pond_name, farm_id=context.farm.id)
        if (forecast := _find_forecast(connection, pond, name, models, context.now, at)) is None:
            raise NotFoundError(_explain_missing(connection, pond, name, models, context.now, at))
    return _build_view(forecast, context.farm.zone)


def list_forecasts(context: FarmContext, pond_name: str, at: int | None) -> Forecasts:
    result, now = Forecasts([], {}), context.now
    with context.database.connect() as connection:
        pond = PONDS.get_by_name(connection, pond_name, farm_id=context.farm.id)
        for metric in SERVED_METRICS:
            models = list_served_models(metric)
            candidates = (_find_forecast(connection, pond, metric, [model], now, at) for model in models)
            if views := [_build_view(forecast, context.farm.zone) for forecast in candidates if forecast]:
                result.forecasts += views
            else:
                result.missing[metric] = _explain_missing(connection, pond, metric, models, now, at)
    return result


def list_skills(context: FarmContext, pond_name: str) -> Skills:
    with context.database.connect() as connection:
        pond = PONDS.get_by_name(connection, pond_name, farm_id=context.farm.id)
        return Skills(forecasts.list_model_skills(connection, pond, "yesterday"))


def list_curves(context: FarmContext) -> list[Curve]:
    farm, now = context.farm, context.now
    start = (now - _WINDOW_SECONDS) // _BUCKET_SECONDS * _BUCKET_SECONDS
    edges = np.arange(start, now + _BUCKET_SECONDS + 1, _BUCKET_SECONDS)
    with context.database.connect() as connection:
        ponds = PONDS.list_rows(connection, farm_id=farm.id)
        probes = PROBES.list_rows(connection, farm_id=farm.id)
        history = load_farm_history(connection, farm, ponds, probes, start - 1, now)
        current = forecasts.get_current_forecasts(connection, ponds, "do", list_served_models("do"), now)
    points = {id: _list_points(forecast, now, farm.zone) for id, forecast in current.items()}
    minima = {pond.id: _list_minima(history.ponds[pond.name], edges, farm.zone) for pond in ponds}
    return [Curve(pond.name, minima[pond.id], points.get(pond.id, [])) for pond in ponds]


def _find_forecast(
    connection: Connection, pond: Pond, metric: str, models: list[str], now: int, at: int | None
) -> Forecast | None:
    if at is not None:
        return forecasts.find_forecast_before(connection, pond, metric, models, at)
    return forecasts.get_current_forecasts(connection, [pond], metric, models, now).get(pond.id)


def _explain_missing(
    connection: Connection, pond: Pond, metric: str, models: list[str], now: int, at: int | None
) -> str:
    if at is not None:
        return "no forecast is stored for that time"
    if pond.empty:
        return "the pond is empty"
    entry, sources = CATALOG[models[0]], {metric, "do_pct"} if metric == "do" else {metric}
    probes = PROBES.list_rows(connection, pond_id=pond.id)
    if not (times := [probe.newest[name] for probe in probes for name in probe.newest.keys() & sources]):
        return f"the pond has no {metric} readings"
    if now - max(times) > entry.context_length:
        return f"the last {metric} reading is {format_duration(now - max(times))} old"
    reasons = forecasts.get_gap_reasons(connection, pond, metric)
    required = format_duration(entry.min_history_length) if entry.min_history_length else "several samples"
    return "; ".join(dict.fromkeys(reasons[model] for model in models if model in reasons)) or (
        f"{entry.name} needs {required} of {metric} "
        "history, and no recent forecast round has included this pond; check /healthz if this persists"
    )


def _build_view(forecast: Forecast, zone: tzinfo) -> ForecastView:
    point_type = Quantiles if forecast.interval95 is None else Interval
    table = np.hstack([part for part in (forecast.quantiles, forecast.interval95) if part is not None])
    rows = zip(forecast.times.tolist(), table.round(4).tolist(), strict=True)
    view = ForecastView(
        model=forecast.model,
        metric=forecast.metric,
        issued_at=format_time(forecast.issued_at, zone),
        points=[point_type(format_time(time, zone), *row) for time, row in rows],
        models=list_served_models(forecast.metric),
    )
    if outlook := forecast.outlook:
        minimum = (round(value, 3) for value in outlook.minimum)
        view.minimum = Quantiles(format_time(outlook.minimum_time, zone), *minimum)
        view.risk = Risk(outlook.threshold, round(outlook.risk_6h, 4), round(outlook.risk_12h, 4))
    return view


def _list_minima(pond: PondHistory, edges: Times, zone: tzinfo) -> list[BucketMinimum]:
    starts, _, columns = aggregate_buckets([pond.sensors, pond.lab], edges)
    return [
        BucketMinimum(format_time(start, zone), round(float(minimum), 2))
        for start, minimum in zip(starts.tolist(), columns.get("do_min", ()), strict=False)
        if not np.isnan(minimum)
    ]


def _list_points(forecast: Forecast, now: int, zone: tzinfo) -> list[Quantiles]:
    end = now + _WINDOW_SECONDS
    points = zip(forecast.times.tolist(), forecast.quantiles.round(2).tolist(), strict=True)
    return [Quantiles(format_time(time, zone), *row) for time, row in points if now < time <= end]

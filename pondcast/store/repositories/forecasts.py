"""Forecasts, the reasons for missing ones, and their scores.

A forecast replaces the previous one of its three-hour slot and expires after a week, which bounds the table size.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec import to_builtins
from sqlalchemy import ColumnElement, Connection, and_, func, select

from pondcast.domain.farms import Pond
from pondcast.domain.forecasts import HORIZON_SECONDS, Forecast, NoForecast, Outlook
from pondcast.domain.scoring import ForecastScore
from pondcast.domain.times import DAY, HOUR, MINUTE
from pondcast.store.dialects import replace_rows, update_rows
from pondcast.store.schema import forecast_gaps, forecasts, trainings

SLOT_SECONDS = 3 * HOUR
RETENTION_SECONDS = 7 * DAY
MAX_AGE_SECONDS = 90 * MINUTE
_KEY_NAMES = ("pond_id", "slot", "metric", "model")
_FORECAST_COLUMNS = [forecasts.c[name] for name in (*_KEY_NAMES, "issued_at", "points", "outlook")]

type Prediction = Forecast | NoForecast


class Training(NamedTuple):
    farm_id: int
    model: str
    tried_at: int
    row_count: int  # the farm's readings at that time
    trained_at: int | None
    problem: str | None
    failed: bool = False


@dataclass(slots=True)
class ModelSkill:
    metric: str
    model: str
    forecasts: int
    mae: float
    pinball: float
    cover_80: float
    yesterday_mae: float | None  # over the same forecasts


def save_forecasts(
    connection: Connection, ponds: Mapping[str, Pond], models: Collection[str], results: Sequence[Prediction]
) -> None:
    reasons = {(ponds[r.pond].id, r.metric, r.model): r.reason for r in results if isinstance(r, NoForecast)}
    gaps = forecast_gaps.c
    conditions = gaps.pond_id.in_([pond.id for pond in ponds.values()]), gaps.model.in_(models)
    stored = connection.execute(select(forecast_gaps).where(*conditions))
    if reasons != {(row.pond_id, row.metric, row.model): row.reason for row in stored}:
        connection.execute(forecast_gaps.delete().where(*conditions))
        rows = [dict(zip(gaps.keys(), (*key, reason), strict=True)) for key, reason in reasons.items()]
        replace_rows(connection, forecast_gaps, rows)
    rows = [_encode_forecast(ponds[r.pond].id, r) for r in results if isinstance(r, Forecast)]
    replace_rows(connection, forecasts, rows)


def delete_expired_forecasts(connection: Connection, ponds: Collection[Pond], now: int) -> None:
    is_expired = forecasts.c.slot < (now - RETENTION_SECONDS) // SLOT_SECONDS
    connection.execute(forecasts.delete().where(forecasts.c.pond_id.in_([p.id for p in ponds]), is_expired))


def get_current_forecasts(
    connection: Connection, ponds: Collection[Pond], metric: str, models: Sequence[str], now: int
) -> dict[int, Forecast]:
    """For each pond, the forecast of the first of `models` that has one from the last round."""
    names = {pond.id: pond.name for pond in ponds if not pond.empty}
    same_key = (forecast_gaps.c[name] == forecasts.c[name] for name in _KEY_NAMES if name != "slot")
    query = select(*_FORECAST_COLUMNS).where(
        forecasts.c.pond_id.in_(names),
        forecasts.c.slot.between((now - MAX_AGE_SECONDS) // SLOT_SECONDS, (now + HOUR) // SLOT_SECONDS),
        forecasts.c.issued_at.between(now - MAX_AGE_SECONDS, now + HOUR),
        forecasts.c.metric == metric,
        forecasts.c.model.in_(models),
        ~select(forecast_gaps).where(*same_key).exists(),
    )
    rows = sorted(connection.execute(query).all(), key=lambda row: (-models.index(row.model), row.issued_at))
    preferred_rows = {row.pond_id: row for row in rows}
    return {id: _decode_forecast(names[id], row) for id, row in preferred_rows.items()}


def find_forecast_before(
    connection: Connection, pond: Pond, metric: str, models: Sequence[str], at: int
) -> Forecast | None:
    """The newest stored forecast that was issued in the 24 hours up to `at`."""
    query = select(*_FORECAST_COLUMNS).filter_by(pond_id=pond.id, metric=metric)
    query = query.where(forecasts.c.model.in_(models), forecasts.c.issued_at.between(at - DAY, at))
    row = max(connection.execute(query), key=lambda row: (row.slot, -models.index(row.model)), default=None)
    return None if row is None else _decode_forecast(pond.name, row)


def get_gap_reasons(connection: Connection, pond: Pond, metric: str) -> dict[str, str]:
    query = select(forecast_gaps.c.model, forecast_gaps.c.reason).filter_by(pond_id=pond.id, metric=metric)
    return dict(connection.execute(query).all())


def list_forecasts_to_score(connection: Connection, ponds: Collection[Pond], now: int) -> list[Forecast]:
    """Forecasts within their horizon, or with few scored points. Each is rescored in one hour of three."""
    names = {pond.id: pond.name for pond in ponds}
    is_recent = forecasts.c.issued_at > now - HORIZON_SECONDS - 2 * SLOT_SECONDS
    is_incomplete = func.coalesce(forecasts.c.scored_points, 0) < 18  # A backfill may add points.
    is_due = forecasts.c.scored_points.is_(None) | (forecasts.c.slot % 3 == now // HOUR % 3)
    query = select(*_FORECAST_COLUMNS).where(forecasts.c.pond_id.in_(names))
    query = query.where(forecasts.c.slot < now // SLOT_SECONDS, is_recent | is_incomplete, is_due)
    return [_decode_forecast(names[row.pond_id], row) for row in connection.execute(query).all()]


def save_scores(
    connection: Connection, ponds: Mapping[str, Pond], scores: Sequence[tuple[Forecast, ForecastScore]]
) -> None:
    rows = [_build_key(ponds[forecast.pond].id, forecast) | score._asdict() for forecast, score in scores]
    update_rows(connection, forecasts, rows)


def list_model_skills(connection: Connection, pond: Pond, baseline: str) -> list[ModelSkill]:
    base = forecasts.alias()
    same_slot = (base.c[name] == forecasts.c[name] for name in _KEY_NAMES[:3])
    points = forecasts.c.scored_points

    def build_weighted_mean(column: ColumnElement[Any]) -> ColumnElement[Any]:
        return func.sum(column * points) / func.sum(points).filter(column.is_not(None))

    scores = forecasts.c.mae, forecasts.c.pinball, forecasts.c.cover_80, base.c.mae
    query = (
        select(forecasts.c.metric, forecasts.c.model, func.count(), *map(build_weighted_mean, scores))
        .select_from(forecasts.outerjoin(base, and_(*same_slot, base.c.model == baseline)))
        .where(forecasts.c.pond_id == pond.id, points > 0)
        .group_by(forecasts.c.metric, forecasts.c.model)
    )
    skills = [ModelSkill(*row) for row in connection.execute(query)]
    return sorted(skills, key=lambda skill: (skill.metric, skill.pinball))


def get_trainings(connection: Connection, **filters: int) -> dict[tuple[int, str], Training]:
    rows = connection.execute(select(trainings).filter_by(**filters))
    return {(row.farm_id, row.model): Training(*row) for row in rows}


def save_training(connection: Connection, training: Training) -> None:
    replace_rows(connection, trainings, [training._asdict()])


def _build_key(pond_id: int, forecast: Forecast) -> dict[str, Any]:
    values = pond_id, forecast.issued_at // SLOT_SECONDS, forecast.metric, forecast.model
    return dict(zip(_KEY_NAMES, values, strict=True))


def _encode_forecast(pond_id: int, forecast: Forecast) -> dict[str, Any]:
    """`points` is one byte with the column count, then float32 rows: lead time, quantiles, optional interval."""
    interval = () if forecast.interval95 is None else (forecast.interval95,)
    table = np.column_stack([forecast.times - forecast.issued_at, forecast.quantiles, *interval])
    return _build_key(pond_id, forecast) | {
        "issued_at": forecast.issued_at,
        "points": bytes([table.shape[1]]) + table.astype("<f4").tobytes(),
        "outlook": to_builtins(forecast.outlook),
        **dict.fromkeys(ForecastScore._fields),
    }


def _decode_forecast(pond: str, row: Sequence[Any]) -> Forecast:
    _, _, metric, model, issued_at, points, outlook = row
    table = np.frombuffer(points, "<f4", offset=1).reshape(-1, points[0]).astype(float)
    times, interval = issued_at + table[:, 0].astype(np.int64), table[:, 4:] if table.shape[1] > 4 else None
    outlook = Outlook(**outlook | {"minimum": tuple(outlook["minimum"])}) if outlook else None
    return Forecast(pond, metric, model, issued_at, times, table[:, 1:4], interval, outlook)

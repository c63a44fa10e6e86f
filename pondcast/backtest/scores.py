"""Scores several models on the same origins, and formats the results: forecasts as CSV, errors as text."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cache
from math import isfinite, nan
from typing import TextIO

import numpy as np

from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import History
from pondcast.domain.readings.series import Values
from pondcast.domain.scoring import ForecastScore, compute_score, match_observations, merge_samples
from pondcast.domain.times import format_time
from pondcast.models.catalog import CATALOG
from pondcast.models.preprocessing.windows import LEADS

BASELINE = "yesterday"
SAMPLE_BASELINE = "last sample"

type _ForecastsByOrigin = dict[tuple[str, int], Forecast]  # keyed by pond and origin
_CSV_HEADER = "pond,metric,origin,time,q10,q50,q90,risk,min_12h,low95,high95,model\n"
HEADINGS = ("metric", "model", "forecasts", "MAE", "MAE 1-6 h", "pinball", "in 80% band", "MAE/baseline")
_ALIGNMENTS = "<<>>>>>>"  # of each column of HEADINGS


@dataclass(frozen=True, slots=True)
class Evaluation:
    """One model on one metric."""

    label: str
    observed: Values  # (forecast, lead), NaN where there is no reading
    quantiles: Values  # (forecast, lead, quantile)

    def score_leads(self, start: int = 0, stop: int | None = None) -> ForecastScore:
        return compute_score(self.observed[:, start:stop], self.quantiles[:, start:stop])


type EvaluationsByMetric = Mapping[str, Sequence[Evaluation]]


def score_forecasts(history: History, forecasts: Mapping[str, Sequence[Forecast]]) -> EvaluationsByMetric:
    """For each metric of the first model, evaluate every model on the origins that they all forecast."""
    by_metric: dict[str, dict[str, _ForecastsByOrigin]] = {}
    for index, (label, model_forecasts) in enumerate(forecasts.items()):
        for forecast in model_forecasts:
            if index == 0 or forecast.metric in by_metric:
                by_origin = by_metric.setdefault(forecast.metric, {}).setdefault(label, {})
                by_origin[forecast.pond, forecast.issued_at] = _resample_hourly(forecast)
    evaluations = {metric: _evaluate_metric(history, metric, by_metric[metric]) for metric in by_metric}
    return {metric: rows for metric, rows in evaluations.items() if rows}


def _evaluate_metric(
    history: History, metric: str, by_label: Mapping[str, _ForecastsByOrigin]
) -> list[Evaluation]:
    primary = next(iter(by_label.values()))
    keys = [key for key in primary if all(key in forecasts for forecasts in by_label.values())]
    is_sampled = any(CATALOG[primary[key].model].sampled for key in keys)
    matches = {key: match_observations(primary[key], history.ponds[key[0]], is_sampled) for key in keys}
    if not (keys := [key for key in keys if np.isfinite(matches[key]).any()]):
        return []
    quantiles = {label: [forecasts[key].quantiles for key in keys] for label, forecasts in by_label.items()}
    if is_sampled:
        quantiles[SAMPLE_BASELINE] = [
            merge_samples(history.ponds[pond], metric).forward_fill(metric, np.full(3, origin), np.inf)[None]
            for pond, origin in keys
        ]
    observed = np.array([matches[key] for key in keys])
    return [Evaluation(label, observed, np.array(rows)) for label, rows in quantiles.items()]


def _resample_hourly(forecast: Forecast) -> Forecast:
    """Models may differ in time step. A forecast of the next sample stays unchanged."""
    if CATALOG[forecast.model].sampled:
        return forecast
    times = forecast.issued_at + LEADS
    columns = [np.interp(times, forecast.times, column) for column in forecast.quantiles.T]
    return replace(forecast, times=times, quantiles=np.column_stack(columns))


def write_forecasts(file: TextIO, forecasts: Iterable[Forecast], zone: tzinfo) -> None:
    format_timestamp = cache(lambda time: format_time(time, zone))
    file.write(_CSV_HEADER)
    writer = csv.writer(file, lineterminator="\n")
    for forecast in forecasts:
        key = forecast.pond, forecast.metric, format_timestamp(forecast.issued_at)
        outlook, bounds, times = forecast.outlook, forecast.interval95, forecast.times.tolist()
        outlook_cells = [f"{outlook.risk_6h:.6g}", f"{outlook.minimum[1]:.4f}"] if outlook else ["", ""]
        intervals = [["", ""]] * len(times) if bounds is None else bounds.round(4).tolist()
        rows = zip(map(format_timestamp, times), forecast.quantiles.round(4).tolist(), intervals, strict=True)
        for time, quantiles, interval in rows:
            writer.writerow([*key, time, *quantiles, *outlook_cells, *interval, forecast.model])


def format_error_rows(evaluations: EvaluationsByMetric) -> Iterator[tuple[str, ...]]:
    """Yield the cells under HEADINGS for each metric and model."""
    for metric, rows in evaluations.items():
        baseline = next((row for row in rows if row.label in (BASELINE, SAMPLE_BASELINE)), None)
        baseline_mae = baseline.score_leads().mae if baseline else nan
        for row in rows:
            score, has_interval = row.score_leads(), row.label != SAMPLE_BASELINE
            yield (
                metric,
                row.label,
                str(len(row.observed)),
                _format_number(score.mae),
                _format_number(row.score_leads(stop=6).mae) if row.observed.shape[1] > 1 else "",
                _format_number(score.pinball) if has_interval else "",
                f"{score.cover_80:.0%}" if has_interval else "",
                _format_number(score.mae / (baseline_mae or nan)),
            )


def format_error_table(evaluations: EvaluationsByMetric) -> str:
    rows = [HEADINGS, *format_error_rows(evaluations)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    template = "  ".join(f"{{:{align}{width}}}" for align, width in zip(_ALIGNMENTS, widths, strict=True))
    return "\n".join(template.format(*row) for row in rows)


def _format_number(value: float) -> str:
    return f"{value:.3f}" if isfinite(value) else ""

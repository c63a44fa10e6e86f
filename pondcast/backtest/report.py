"""The HTML report: the error table, error and coverage by lead, and forecasts plotted over the readings."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta, tzinfo
from html import escape
from itertools import cycle

import numpy as np

from pondcast.backtest.chart import Chart, compute_axis_range
from pondcast.backtest.scores import HEADINGS, Evaluation, EvaluationsByMetric, format_error_rows
from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import History, PondHistory
from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.scoring import merge_samples
from pondcast.domain.times import DAY, HOUR
from pondcast.models.catalog import CATALOG

_WIDTH = 1000
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888888")
_BLACK = "#222222"
_MAX_PONDS = 12
_MAX_DAY_AHEAD_FORECASTS, _MAX_SAMPLE_FORECASTS = 14, 60
_STYLE = (
    "body{font:15px system-ui,sans-serif;max-width:1010px;margin:2em auto;padding:0 1em;color:#222}"
    "svg{max-width:100%}table{border-collapse:collapse}tr{border-bottom:1px solid #e2e2e2}"
    "td,th{padding:.3em .8em;text-align:right}td:nth-child(-n+2),th:nth-child(-n+2){text-align:left}"
)


def render_report(
    title: str, history: History, forecasts: Sequence[Forecast], scores: EvaluationsByMetric, zone: tzinfo
) -> str:
    rows = [_render_row("th", HEADINGS), *(_render_row("td", row) for row in format_error_rows(scores))]
    parts = [f"<h1>{escape(title)}</h1><table>{''.join(rows)}</table>"]
    for metric, evaluations in scores.items():
        unit = QUANTITIES[metric].unit
        parts.append(f"<h2>{metric}{f' ({unit})' if unit else ''}</h2>")
        if evaluations[0].observed.shape[1] > 1:
            parts.append(_render_lead_charts(evaluations))
        parts += _render_ponds(history, [item for item in forecasts if item.metric == metric], zone)
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    body = "\n".join(parts)
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def _render_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _render_lead_charts(evaluations: Sequence[Evaluation]) -> str:
    hours = range(1, evaluations[0].observed.shape[1] + 1)
    ticks, x_range = [(hour, f"{hour} h") for hour in (1, 6, 12, 18, 24)], (1, hours[-1])
    scores = [[evaluation.score_leads(hour - 1, hour) for hour in hours] for evaluation in evaluations]
    _, max_error = compute_axis_range([score.mae for by_lead in scores for score in by_lead])
    error_chart = Chart("Mean absolute error by lead", _WIDTH // 2, ticks, x_range, (0, max_error))
    coverage_chart = Chart("Readings inside the 80% band, by lead (%)", _WIDTH // 2, ticks, x_range, (0, 100))
    coverage_chart.add_line(x_range, (80, 80), _BLACK, is_dashed=True)
    legend: list[str] = []
    # Reversed, so that the first model is drawn on top.
    for evaluation, by_lead, color in reversed(list(zip(evaluations, scores, cycle(_COLORS)))):
        error_chart.add_line(hours, [score.mae for score in by_lead], color)
        coverage_chart.add_line(hours, [100 * score.cover_80 for score in by_lead], color)
        legend.insert(0, f'<b style="color:{color}">━ {escape(evaluation.label)}</b>')
    return f"<p>{' &#160; '.join(legend)}</p>{error_chart.render_svg()}{coverage_chart.render_svg()}"


def _render_ponds(history: History, forecasts: Sequence[Forecast], zone: tzinfo) -> Iterator[str]:
    by_pond: dict[str, list[Forecast]] = {}
    for forecast in forecasts:
        disjoint = by_pond.setdefault(forecast.pond, [forecast])
        if forecast.times[0] > disjoint[-1].times[-1]:
            disjoint.append(forecast)
    note = f" The first {_MAX_PONDS} of {len(by_pond)} ponds." if len(by_pond) > _MAX_PONDS else ""
    yield f"<p>Readings in black. In blue, the last forecasts end to end, with their 80% bands.{note}</p>"
    for name in sorted(by_pond)[:_MAX_PONDS]:
        yield _render_pond_chart(history.ponds[name], by_pond[name], zone)


def _render_pond_chart(pond: PondHistory, forecasts: Sequence[Forecast], zone: tzinfo) -> str:
    metric, is_sampled = forecasts[0].metric, CATALOG[forecasts[0].model].sampled
    forecasts = forecasts[-(_MAX_SAMPLE_FORECASTS if is_sampled else _MAX_DAY_AHEAD_FORECASTS) :]
    start, end = forecasts[0].issued_at, int(forecasts[-1].times[-1])
    series = merge_samples(pond, metric) if is_sampled else pond.sensors
    times, values = series.slice_time(start - 1, end).get_valid(metric)
    y_range = compute_axis_range(values, *(forecast.quantiles for forecast in forecasts))
    ticks = _list_date_ticks(start, end, zone)
    chart = Chart(f"Pond {forecasts[0].pond}", _WIDTH, ticks, (start, end), y_range)
    for forecast in forecasts:
        chart.add_band(forecast.times, forecast.quantiles[:, 0], forecast.quantiles[:, 2], _COLORS[0])
    gaps = np.flatnonzero(np.diff(times) > (0 if is_sampled else 2 * HOUR)) + 1
    chart.add_line(np.insert(times, gaps, 0), np.insert(values, gaps, np.nan), _BLACK)
    for forecast in forecasts:
        chart.add_line(forecast.times, forecast.quantiles[:, 1], _COLORS[0])
    return chart.render_svg()


def _list_date_ticks(start: int, end: int, zone: tzinfo) -> list[tuple[float, str]]:
    first_midnight = datetime.combine(datetime.fromtimestamp(start, zone), time(), zone)
    day_count = (end - start) // DAY + 2
    dates = (first_midnight + timedelta(day) for day in range(0, day_count, -(-day_count // 10)))
    return [(date.timestamp(), f"{date.day} {date:%b}") for date in dates if start <= date.timestamp() <= end]

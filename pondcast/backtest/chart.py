"""A line chart as SVG, so that the report needs no plotting library and no network."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from pondcast.domain.readings.series import Values

_HEIGHT = 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 24, 30, 26
_TICK_COUNT = 5


@dataclass(slots=True)
class Chart:
    title: str
    width: int
    x_ticks: Sequence[tuple[float, str]]
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    _shapes: list[str] = field(default_factory=list)

    def add_line(self, x: ArrayLike, y: ArrayLike, color: str, is_dashed: bool = False) -> None:
        """A NaN splits the line into segments. A segment of one point is drawn as a dot."""
        xs, ys = self._scale_x(x), self._scale_y(y)
        valid_indices = np.flatnonzero(~np.isnan(ys))
        for segment in np.split(valid_indices, np.flatnonzero(np.diff(valid_indices) > 1) + 1):
            if len(segment) == 1:
                x0, y0 = xs[segment[0]], ys[segment[0]]
                self._shapes.append(f'<circle cx="{x0:.1f}" cy="{y0:.1f}" r="2" fill="{color}"/>')
            elif len(segment):
                dashes = ' stroke-dasharray="4 4"' if is_dashed else ""
                stroke = f'fill="none" stroke="{color}" stroke-width="1.4"{dashes}'
                points = _format_points(xs[segment], ys[segment])
                self._shapes.append(f'<polyline points="{points}" {stroke}/>')

    def add_band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, color: str) -> None:
        xs = self._scale_x(x)
        outline = _format_points(np.r_[xs, xs[::-1]], np.r_[self._scale_y(low), self._scale_y(high)[::-1]])
        style = f'fill="{color}" stroke="{color}" stroke-width="{1 if len(xs) > 1 else 5}" opacity="0.2"'
        self._shapes.append(f'<polygon points="{outline}" {style}/>')

    def render_svg(self) -> str:
        axes = []
        for value in _compute_ticks(*self.y_range):
            y = float(self._scale_y(value))
            axes.append(f'<path d="M{_LEFT} {y:.1f}H{self.width - _RIGHT}" stroke="#e2e2e2"/>')
            axes.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{value:g}</text>')
        for value, label in self.x_ticks:
            x = float(self._scale_x(value))
            axes.append(f'<path d="M{x:.1f} {_TOP}V{_HEIGHT - _BOTTOM}" stroke="#f0f0f0"/>')
            axes.append(f'<text x="{x:.1f}" y="{_HEIGHT - 8}" text-anchor="middle">{escape(label)}</text>')
        title = escape(self.title)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self.width} {_HEIGHT}" '
            f'width="{self.width}" font-size="12" role="img" aria-label="{title}">'
            f'<text x="{_LEFT}" y="18" font-weight="bold">{title}</text>{"".join(axes + self._shapes)}</svg>'
        )

    def _scale_x(self, x: ArrayLike) -> Values:
        return np.asarray(np.interp(np.asarray(x, float), self.x_range, (_LEFT, self.width - _RIGHT)))

    def _scale_y(self, y: ArrayLike) -> Values:
        return np.asarray(np.interp(np.asarray(y, float), self.y_range, (_HEIGHT - _BOTTOM, _TOP)))


def compute_axis_range(*columns: ArrayLike) -> tuple[float, float]:
    """Return a padded, non-empty range that contains every finite value."""
    values = np.concatenate([np.ravel(column) for column in columns])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    padding = 0.04 * (high - low) or 0.5
    return low - padding, high + padding


def _compute_ticks(low: float, high: float) -> Values:
    min_step = (high - low) / _TICK_COUNT
    power = 10 ** np.floor(np.log10(min_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)
    return np.asarray(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0)


def _format_points(xs: Values, ys: Values) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))

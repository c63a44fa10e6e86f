"""Aggregation of readings into buckets of the farm's local time."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta, tzinfo

import numpy as np

from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.times import DAY, HOUR


def compute_bucket_edges(first: int, last: int, length: int, zone: tzinfo, max_count: int) -> Times:
    """Edges on the local clock, from the bucket that contains `first`. A day ends at midnight, even one of 25 hours."""
    local = datetime.fromtimestamp(first, zone)
    offset = int((local.utcoffset() or timedelta()).total_seconds())
    start = (first + offset) // length * length
    count = min(max_count, (last + offset + HOUR - start) // length + 1)
    wall_times = start + length * np.arange(count + 1)
    if length <= HOUR or (DAY % length and length % DAY):
        return wall_times - offset
    epoch = datetime(1970, 1, 1, tzinfo=zone)
    return np.unique([int((epoch + timedelta(seconds=time)).timestamp()) for time in wall_times.tolist()])


def aggregate_buckets(probes: Collection[Series], edges: Times) -> tuple[Times, Times, dict[str, Values]]:
    """Return the start, the row count and the columns (NAME for the mean, NAME_min, NAME_max) of non-empty buckets.

    The probes are pooled, so a bucket's minimum is the lowest usable reading in it.
    """
    size = len(edges) - 1
    counts = np.zeros(size, np.int64)
    tables_by_name: dict[str, list[Values]] = {}
    for series in probes:
        bounds = series.times.searchsorted(edges)
        counts += (rows := np.diff(bounds))
        starts = bounds[:-1][nonempty := rows > 0]
        for name, column in _decompose_wind_direction(series.values).items() if nonempty.any() else ():
            column = column[: bounds[-1]]
            valid = ~np.isnan(column)
            table = np.full((4, size), np.nan)
            table[0, nonempty] = np.add.reduceat(np.where(valid, column, 0), starts)
            table[1, nonempty] = np.add.reduceat(valid, starts)
            table[2, nonempty] = np.fmin.reduceat(column, starts)
            table[3, nonempty] = np.fmax.reduceat(column, starts)
            tables_by_name.setdefault(name, []).append(table)
    columns = {}
    for name, tables in tables_by_name.items():
        sums, value_counts, lows, highs = np.array(tables)[..., counts > 0].swapaxes(0, 1)
        value_count = np.nansum(value_counts, axis=0)
        columns[name] = (np.nansum(sums, axis=0) / np.where(value_count > 0, value_count, np.nan)).round(4)
        if name not in ("east", "north"):
            columns[f"{name}_min"], columns[f"{name}_max"] = np.fmin.reduce(lows), np.fmax.reduce(highs)
    if "east" in columns:
        columns["wind_dir"] = np.degrees(np.arctan2(columns.pop("east"), columns.pop("north"))).round() % 360
    return edges[:-1][counts > 0], counts[counts > 0], columns


def _decompose_wind_direction(values: Mapping[str, Values]) -> dict[str, Values]:
    """359° and 1° must not average to south, and have no minimum or maximum."""
    columns = dict(values)
    if "wind_dir" in columns:
        angle = np.radians(columns.pop("wind_dir"))
        columns |= {"east": np.sin(angle), "north": np.cos(angle)}
    return columns

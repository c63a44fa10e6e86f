"""A pond's readings and the farm's weather, raw or in buckets, one page at a time. Also lab samples."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

import numpy as np

from pondcast.application.context import FarmContext
from pondcast.application.pond_state import build_water_conditions, load_weather
from pondcast.application.ponds import get_or_create_pond
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.farms import Farm, Pond, Probe
from pondcast.domain.readings.aggregation import aggregate_buckets, compute_bucket_edges
from pondcast.domain.readings.quality import Flag
from pondcast.domain.readings.quality_checks import LOOKAHEAD_SECONDS, LOOKBACK_SECONDS, flag_series
from pondcast.domain.readings.reading import LAB_PROBE, READING_TTL_SECONDS, Reading
from pondcast.domain.readings.series import Series, Values, build_usable_series, mask_faulty_values
from pondcast.domain.times import MAX_CLOCK_SKEW_SECONDS, MIN_VALID_TIME, format_time
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Connection
from pondcast.store.repositories.farms import PONDS, PROBES
from pondcast.store.repositories.readings_read import list_reading_times, list_skewed_times, load_raw_series
from pondcast.store.repositories.readings_write import FARM_LIMIT_REACHED, ReadingBatch, upsert_readings

# A page of buckets ends early rather than read more than this many raw rows.
MAX_ROWS_READ = 1_000_000
type Row = dict[str, Any]


def list_readings(
    context: FarmContext, pond_name: str | None, start: int, end: int, bucket_seconds: int | None, limit: int
) -> tuple[list[Row], int | None]:
    """The rows with start <= time < end, and the next page's start. `pond_name` of None selects the weather."""
    if end < start:
        raise InvalidInputError("`to` must not be earlier than `from`")
    farm = context.farm
    with context.database.connect() as connection:
        pond = None if pond_name is None else PONDS.get_by_name(connection, pond_name, farm_id=farm.id)
        probes = PROBES.list_rows(connection, farm_id=farm.id, pond_id=pond and pond.id)
        reader = _PageReader(connection, farm, pond, probes)
        times = list_reading_times(connection, probes, start, end, 1 if bucket_seconds else limit + 1)
        if not len(times):
            return [], None
        first, last = int(times[0]), min(end - 1, max(probe.last_time for probe in probes))
        if bucket_seconds:
            rows, until = reader.load_buckets(first, last, bucket_seconds, limit)
        else:
            # A page ends between two timestamps, so its size can differ from `limit` where probes share one.
            until = max(first, int(times[-1]) - 1) if len(times) > limit else int(times[-1])
            rows = reader.load_raw_rows(first, until)
        next_times = list_reading_times(connection, probes, until + 1, end, 1) if until < last else times[:0]
    return rows, int(next_times[0]) if len(next_times) else None


def save_sample(context: FarmContext, pond_name: str, time: int, values: dict[str, float]) -> Row:
    """Store a lab sample. One with the same time is overwritten."""
    if not values:
        raise InvalidInputError("a sample needs at least one value")
    if not MIN_VALID_TIME <= time <= context.now + MAX_CLOCK_SKEW_SECONDS:
        raise InvalidInputError("a sample's time must be between 2005 and now")
    farm = context.farm
    with context.database.begin() as connection:
        reading = Reading(get_or_create_pond(connection, farm, pond_name).name, LAB_PROBE, time, values)
        if upsert_readings(connection, [ReadingBatch(farm.id, None, [reading])], replace=True).refused:
            raise InvalidInputError(FARM_LIMIT_REACHED)
        publish_change(connection, Topic.PONDS, [farm.id])
    return {"time": format_time(time, farm.zone), "probe": LAB_PROBE, **values}


class _PageReader:
    def __init__(self, connection: Connection, farm: Farm, pond: Pond | None, probes: list[Probe]) -> None:
        self._connection, self._farm, self._pond, self._probes = connection, farm, pond, probes

    def load_buckets(self, first: int, last: int, seconds: int, limit: int) -> tuple[list[Row], int]:
        """The rows, and the last time that they cover."""
        density = sum(p.row_count / (p.last_time - p.first_time + seconds) for p in self._probes)
        max_count = max(1, min(limit, int(MAX_ROWS_READ / density / seconds)))
        edges = compute_bucket_edges(first, last, seconds, self._farm.zone, max_count)
        until = min(int(edges[-1]) - 1, last)
        _, usable = self._load_series(first - READING_TTL_SECONDS, until)
        sliced = [series.slice_time(first - 1, until) for series in usable.values()]
        starts, counts, columns = aggregate_buckets(sliced, edges)
        rows = _build_rows(starts.tolist(), columns, self._farm.zone)
        for row, count in zip(rows, counts.tolist(), strict=True):
            row["count"] = count
        return rows, until

    def load_raw_rows(self, first: int, until: int) -> list[Row]:
        raw_by_probe, usable_by_probe = self._load_series(first - LOOKBACK_SECONDS, until + LOOKAHEAD_SECONDS)
        timed_rows: list[tuple[int, Row]] = []
        for probe in self._probes:
            raw = raw_by_probe[probe.name]
            page = slice(*raw.times.searchsorted([first, until + 1]))
            columns = {
                name: np.where(np.isnan(values), raw.values.get(name, np.nan), values)[page]
                for name, values in usable_by_probe[probe.name].values.items()
            }
            rows = _build_rows(times := raw.times[page].tolist(), columns, self._farm.zone)
            for name, flags in flag_series(raw).items():
                for index in np.flatnonzero(flags[page]).tolist():
                    flag_names = [str(flag.name).lower() for flag in Flag(int(flags[page][index]))]
                    rows[index].setdefault("flags", {})[name] = flag_names
            skewed_times = list_skewed_times(self._connection, probe, first - 1, until)
            for time, row in zip(times, rows, strict=True):
                if probe.name:
                    row["probe"] = probe.name
                if time in skewed_times:
                    row.setdefault("flags", {})["time"] = ["wrong_clock"]
                timed_rows.append((time, row))
        return [row for _, row in sorted(timed_rows, key=lambda pair: pair[0])]

    def _load_series(self, after: int, until: int) -> tuple[dict[str, Series], dict[str, Series]]:
        """By probe name: the raw series, and the usable series with their derived quantities."""
        by_id = load_raw_series(self._connection, self._probes, after, until)
        raw = {probe.name: by_id[probe.id] for probe in self._probes}
        if self._pond is None:
            return raw, {name: mask_faulty_values(series) for name, series in raw.items()}
        stations = PROBES.list_rows(self._connection, farm_id=self._farm.id, pond_id=None)
        weather = load_weather(self._connection, stations, after, until, {"pressure"})
        return raw, build_usable_series(raw, build_water_conditions(self._farm, self._pond, weather))


def _build_rows(times: list[int], columns: Mapping[str, Values], zone: tzinfo) -> list[Row]:
    names, timestamps = ("time", *columns), (format_time(time, zone) for time in times)
    cells = zip(timestamps, *(column.tolist() for column in columns.values()), strict=True)
    rows = [dict(zip(names, row, strict=True)) for row in cells]
    for name, column in columns.items():
        for index in np.flatnonzero(np.isnan(column)).tolist():
            del rows[index][name]
    return rows

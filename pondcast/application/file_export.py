"""Exports a farm's raw readings as CSV, page by page."""

from collections.abc import Iterator
from datetime import tzinfo
from itertools import chain

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.farms import Farm, Probe
from pondcast.domain.readings.quality_checks import LOOKAHEAD_SECONDS, LOOKBACK_SECONDS, flag_series
from pondcast.domain.readings.series import Series
from pondcast.domain.times import MAX_TIME
from pondcast.files.export_format import HEADER, format_csv_rows
from pondcast.store.database import Database
from pondcast.store.repositories import readings_read
from pondcast.store.repositories.farms import PONDS, PROBES

PAGE_ROWS = 25_000


def export_csv(
    database: Database, farm: Farm, pond: str | None = None, start: int = 0, end: int = MAX_TIME
) -> Iterator[bytes]:
    """The rows with start <= time < end. Invalid arguments raise at this call, before any chunk is sent."""
    if end < start:
        raise InvalidInputError("`to` is earlier than `from`")
    with database.connect() as connection:
        pond_id = None if pond is None else PONDS.get_by_name(connection, pond, farm_id=farm.id).id
        probes = [p for p in PROBES.list_rows(connection, farm_id=farm.id) if pond_id in (None, p.pond_id)]
        names = {None: ""} | {row.id: row.name for row in PONDS.list_rows(connection, farm_id=farm.id)}
    probes.sort(key=lambda probe: (probe.pond_id is None, names[probe.pond_id], probe.name))
    pages = (_iter_pages(database, probe, names[probe.pond_id], start, end, farm.zone) for probe in probes)
    return map(str.encode, chain([HEADER], chain.from_iterable(pages)))


def _iter_pages(
    database: Database, probe: Probe, pond: str, start: int, end: int, zone: tzinfo
) -> Iterator[str]:
    """Flags depend on neighbouring rows, so the window extends beyond each page on both sides."""
    after, last = max(start, probe.first_time) - 1, min(end - 1, probe.last_time)
    window, loaded_until = Series(), after - LOOKBACK_SECONDS
    while after < last:
        # One connection per page, so that a slow download holds none.
        with database.connect() as connection:
            times = readings_read.list_reading_times(connection, [probe], after + 1, last + 1, PAGE_ROWS)
            until = int(times[-1]) if len(times) == PAGE_ROWS else last
            new = readings_read.load_raw_series(connection, [probe], loaded_until, until + LOOKAHEAD_SECONDS)
            skewed = list(readings_read.list_skewed_times(connection, probe, after, until))
        old = window.slice_time(after - LOOKBACK_SECONDS, loaded_until)
        window = readings_read.concatenate_series(old, new[probe.id])
        page, first = window.slice_time(after, until), window.times.searchsorted(after, side="right")
        if len(page):
            flags = {name: column[first : first + len(page)] for name, column in flag_series(window).items()}
            yield format_csv_rows(pond, probe.name, page, flags, np.isin(page.times, skewed), zone)
        after, loaded_until = until, until + LOOKAHEAD_SECONDS

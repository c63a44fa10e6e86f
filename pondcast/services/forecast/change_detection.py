"""Detects, between rounds, that a farm's history has changed enough for a new forecast or training."""

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass

from pondcast.domain.farms import Probe
from pondcast.domain.readings.reading import LAB_PROBE, READING_TTL_SECONDS
from pondcast.domain.times import DAY, HOUR, is_within
from pondcast.models.catalog import SERVED_ENTRIES, SERVED_METRICS, Entry
from pondcast.store.changes import Topic
from pondcast.store.database import Database
from pondcast.store.repositories.farms import PONDS, PROBES

MAX_DEBOUNCE_SECONDS = 20
MIN_BACKFILL_ROWS = 24
_HISTORY_TOLERANCE_SECONDS = 2 * HOUR
_MIN_HISTORY_LENGTHS = {entry.min_history_length for entry in SERVED_ENTRIES} - {0}


@dataclass(frozen=True, slots=True, kw_only=True)
class FarmDataSummary:
    """Describes the probes of a farm's stocked ponds, without loading any readings."""

    fingerprint: set[Hashable]  # changes whenever a model could gain or lose a forecast
    row_counts: dict[int, int]  # by probe ID
    history_seconds: dict[str, int]  # the longest history of each metric

    @property
    def row_count(self) -> int:
        return sum(self.row_counts.values())

    def can_train(self, entry: Entry) -> bool:
        longest = max(self.history_seconds.get(metric, -DAY) for metric in entry.metrics)
        return entry.training_length > 0 and longest >= entry.min_history_length - _HISTORY_TOLERANCE_SECONDS


def summarize_farm_data(probes: Collection[Probe], now: int) -> FarmDataSummary:
    fingerprint: set[Hashable] = set()
    history_seconds: dict[str, int] = {}
    for probe in probes:
        age = now - probe.first_time
        newest = {"do": probe.newest["do_pct"], **probe.newest} if "do_pct" in probe.newest else probe.newest
        metrics = [metric for metric in SERVED_METRICS if metric in newest]
        history_seconds |= {metric: max(age, history_seconds.get(metric, age)) for metric in metrics}
        is_current = tuple(now - newest[metric] <= READING_TTL_SECONDS for metric in metrics)
        has_history = tuple(age >= length for length in _MIN_HISTORY_LENGTHS)
        # A single reading matters if it is a sample, or may complete the history that a model requires.
        each_reading_matters = metrics and (
            probe.name == LAB_PROBE
            or not probe.newest.keys() & {"do", "do_pct", "water_temp", "ph"}
            or any(abs(age - length) < _HISTORY_TOLERANCE_SECONDS for length in _MIN_HISTORY_LENGTHS)
        )
        revision = probe.revision if each_reading_matters else None
        fingerprint.add((probe.id, probe.first_time, is_current, has_history, revision))
    row_counts = {probe.id: probe.row_count for probe in probes}
    return FarmDataSummary(fingerprint=fingerprint, row_counts=row_counts, history_seconds=history_seconds)


class ChangeDetector:
    """Compares each farm with the summary that was last handled, and debounces a backfill."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # Every round requests a resync, which covers a lost event.
        self.subscription = database.changes.subscribe(Topic.PONDS, resync_seconds=math.inf)
        self._handled: dict[int, FarmDataSummary] = {}
        self._pending: dict[int, tuple[int, int]] = {}  # when the change was first seen, and the row count

    def load_summaries(self, now: int, *, resync: bool = False) -> dict[int, FarmDataSummary]:
        """Summarize the farms with events since the last call, or all farms. A deleted farm's summary is empty."""
        farm_ids = self.subscription.pop_farm_ids()
        if resync or farm_ids is None:
            farm_ids, filters = {*self._handled, *self._pending}, {}
        elif farm_ids:
            filters = {"farm_id": farm_ids}
        else:
            return {}
        probes_by_farm: dict[int, list[Probe]] = {farm_id: [] for farm_id in farm_ids}
        with self._database.connect() as connection:
            ponds = PONDS.list_rows(connection, ordered=False, empty=False, **filters)
            stocked_ids = {pond.id for pond in ponds}
            for probe in PROBES.list_rows(connection, ordered=False, **filters):
                if probe.pond_id in stocked_ids:
                    probes_by_farm.setdefault(probe.farm_id, []).append(probe)
        return {id: summarize_farm_data(probes, now) for id, probes in sorted(probes_by_farm.items())}

    def has_changed(self, farm_id: int, summary: FarmDataSummary) -> bool:
        handled = self._handled.get(farm_id)
        if handled is None or handled.fingerprint != summary.fingerprint:
            return True
        return any(summary.row_counts[id] - n >= MIN_BACKFILL_ROWS for id, n in handled.row_counts.items())

    def has_settled(self, farm_id: int, summary: FarmDataSummary, now: int) -> bool:
        """Whether no rows arrived since the last call, or the debounce timed out. If not, the farm is loaded again."""
        since, row_count = self._pending.get(farm_id, (now, -1))
        self._pending[farm_id] = since, summary.row_count
        if row_count == summary.row_count or not is_within(since, now, MAX_DEBOUNCE_SECONDS):
            return True
        self.subscription.notify([farm_id])
        return False

    def mark_handled(self, farm_id: int, summary: FarmDataSummary) -> None:
        self._handled[farm_id] = summary
        self._pending.pop(farm_id, None)

    def invalidate(self, farm_id: int) -> None:
        self._handled.pop(farm_id, None)
        self.subscription.notify([farm_id])

"""Turns change events and timers into evaluations, the most urgent ponds first."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from pondcast.domain.errors import NotFoundError, PondcastError, UnavailableError
from pondcast.domain.readings.reading import READING_TTL_SECONDS
from pondcast.domain.times import is_within
from pondcast.services.alert.evaluation import evaluate_farm
from pondcast.services.alert.probe_liveness import ProbeLivenessCache
from pondcast.store.changes import Topic
from pondcast.store.database import Database
from pondcast.store.repositories.liveness import LIVENESS_INTERVAL_SECONDS, save_alert_liveness
from pondcast.store.repositories.revisions import (
    ProbeRevision,
    get_farm_revisions,
    list_pond_revisions,
    list_probe_revisions,
)

log = logging.getLogger(__name__)
# A new oxygen value below this, and below the previous one, is evaluated before all routine work.
URGENT_DO = 5.5
# Any other new reading precedes the routine work that has waited for less than this.
NEW_READING_PRIORITY_SECONDS = 60
ROUTINE_BUDGET_SECONDS = 0.1  # for each step, after which events are read again
POND_BATCH_SIZE = 100
# Old readings are debounced, or a long backfill would keep its farm under constant evaluation.
BACKFILL_DEBOUNCE_SECONDS = 5
MIN_BACKFILL_ROWS = 5  # Fewer may be one sensor's current reading, overtaken by another's.
FARM_WIDE = 0  # queued like a pond ID, for the alerts and actuators that belong to no pond
RETRY_SECONDS = 5
MAX_DELAY_SECONDS = 5  # bounds the time until a step of the wall clock is noticed


@dataclass(slots=True)
class _FarmSchedule:
    liveness: ProbeLivenessCache
    revision: tuple[int, int] = (-1, -1)
    pond_revisions: dict[int, int] = field(default_factory=dict)
    probe_revisions: dict[int, ProbeRevision] = field(default_factory=dict)
    queued_at: dict[int, float] = field(default_factory=dict)  # by pond ID; the earliest is evaluated first
    urgent_pond_ids: set[int] = field(default_factory=set)
    timer_pond_ids: set[int] = field(default_factory=set)
    timer_at: float = 0.0
    has_failed: bool = False

    @property
    def due_at(self) -> float:
        return min([self.timer_at, *self.queued_at.values()])

    def enqueue_ponds(self, pond_ids: Iterable[int], queued_at: float) -> None:
        for id in pond_ids:
            self.queued_at[id] = min(queued_at, self.queued_at.get(id, queued_at))

    def enqueue_probe(self, probe: ProbeRevision, now: float) -> None:
        if (before := self.probe_revisions.get(probe.id)) == probe:
            return
        self.probe_revisions[probe.id], delay = probe, 0
        previous_do = URGENT_DO if before is None or before.last_do is None else before.last_do
        if probe.last_do is not None and probe.last_do < min(URGENT_DO, previous_do):
            self.urgent_pond_ids.add(probe.pond_id)
        is_current = probe.last_time > now - READING_TTL_SECONDS
        if before is None:
            delay = 0 if is_current else BACKFILL_DEBOUNCE_SECONDS
        elif probe.last_time > before.last_time:
            delay = -NEW_READING_PRIORITY_SECONDS if is_current else BACKFILL_DEBOUNCE_SECONDS
        elif probe.row_count - before.row_count >= MIN_BACKFILL_ROWS:
            delay = BACKFILL_DEBOUNCE_SECONDS
        self.enqueue_ponds([probe.pond_id], now + delay)


class EvaluationScheduler:
    """Call `step` whenever `subscription.wakeup` is set, and after `get_delay_seconds` at the latest."""

    def __init__(self, database: Database) -> None:
        self._database, self.subscription = database, database.changes.subscribe(Topic.PONDS)
        self._farms: dict[int, _FarmSchedule] = {}
        self._started_at: float | None = None
        self._stepped_at = 0.0
        self._saved_liveness: tuple[list[int], float] = [], 0.0

    def reset(self) -> None:
        """Forget everything, since another process may have evaluated meanwhile."""
        self._farms, self._started_at, self._saved_liveness = {}, None, ([], 0.0)

    def get_delay_seconds(self, now: float) -> float:
        return max(min([MAX_DELAY_SECONDS, *(farm.due_at - now for farm in self._farms.values())]), 0)

    def step(self, now: float) -> None:
        if self._started_at is None or now < self._stepped_at:  # After a clock step back, all times are void.
            self._farms, self._started_at = {}, min(now, self._started_at or now)
            self.subscription.notify(None)
        self._stepped_at = now
        if (farm_ids := self.subscription.pop_farm_ids()) != set():
            self._enqueue_changes(farm_ids, self._started_at, now)
        for id, farm in self._farms.items():
            if now >= farm.timer_at:
                farm.enqueue_ponds(farm.timer_pond_ids, now)
            if farm.urgent_pond_ids:
                self._evaluate_ponds(id, farm, farm.urgent_pond_ids, now)
        deadline = time.monotonic() + ROUTINE_BUDGET_SECONDS
        for due_at, id in sorted((farm.due_at, id) for id, farm in self._farms.items()):
            if due_at > now or time.monotonic() > deadline:
                break
            queued_at = self._farms[id].queued_at
            pond_ids = sorted(queued_at, key=queued_at.__getitem__)[:POND_BATCH_SIZE]
            self._evaluate_ponds(id, self._farms[id], set(pond_ids), now)
        failed_ids = [id for id, farm in self._farms.items() if farm.has_failed]
        saved_ids, saved_at = self._saved_liveness
        if failed_ids != saved_ids or not is_within(saved_at, now, LIVENESS_INTERVAL_SECONDS):
            with self._database.begin() as connection:
                save_alert_liveness(connection, failed_ids, int(now))
            self._saved_liveness = failed_ids, now
        if failed_ids:
            raise PondcastError(
                f"the alert rules failed for {len(failed_ids)} farm(s); the log has the cause"
            )

    def _enqueue_changes(self, farm_ids: set[int] | None, started_at: float, now: float) -> None:
        """Compare the stored revisions of `farm_ids`, or of all farms, with those last seen."""
        try:
            with self._database.connect() as connection:
                revisions = get_farm_revisions(connection, farm_ids)
                for id in (farm_ids or self._farms.keys()) - revisions.keys():
                    self._farms.pop(id, None)
                for id in revisions.keys() - self._farms.keys():
                    self._farms[id] = _FarmSchedule(ProbeLivenessCache(started_at))
                changed_ids = [id for id in revisions if revisions[id] != self._farms[id].revision]
                edited_ids = [id for id in changed_ids if revisions[id][0] != self._farms[id].revision[0]]
                probes = list_probe_revisions(connection, changed_ids) if changed_ids else []
                ponds = list_pond_revisions(connection, edited_ids) if edited_ids else []
        except Exception:
            self.subscription.notify(None)
            raise
        for probe in probes:
            self._farms[probe.farm_id].enqueue_probe(probe, now)
        for farm_id, pond_id, revision in ponds:
            if (farm := self._farms[farm_id]).pond_revisions.get(pond_id) != revision:
                farm.pond_revisions[pond_id] = revision
                farm.enqueue_ponds([pond_id], now)
        for id in edited_ids:
            self._farms[id].enqueue_ponds([FARM_WIDE], now)
        for id in changed_ids:
            self._farms[id].revision = revisions[id]

    def _evaluate_ponds(self, farm_id: int, farm: _FarmSchedule, pond_ids: set[int], now: float) -> None:
        """An error in one farm must not silence the others."""
        try:
            timer_pond_ids, timer_at = evaluate_farm(self._database, farm_id, pond_ids, farm.liveness, now)
            farm.has_failed = False
        except UnavailableError:
            raise
        except Exception as error:
            if not (farm.has_failed or isinstance(error, NotFoundError)):
                log.exception("the alert rules failed for farm %d", farm_id)
                farm.has_failed = True
            timer_pond_ids, timer_at = farm.timer_pond_ids | pond_ids, now + RETRY_SECONDS
        farm.queued_at = {id: at for id, at in farm.queued_at.items() if id not in pond_ids}
        farm.urgent_pond_ids, farm.timer_pond_ids = farm.urgent_pond_ids - pond_ids, timer_pond_ids
        farm.timer_at = min(timer_at, farm.timer_at) if farm.timer_at > now else timer_at

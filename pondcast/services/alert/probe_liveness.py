"""Tracks when each probe of a farm last reported, and tells silence from a backlog."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pondcast.domain.alerting.pond_state import PondState, list_monitored_quantities
from pondcast.domain.alerting.staleness import RESUME_GRACE_SECONDS, ProbeLiveness, get_monitoring_deadline
from pondcast.domain.quantities import OXYGEN_QUANTITIES
from pondcast.domain.readings.reading import READING_TTL_SECONDS
from pondcast.domain.times import MAX_CLOCK_SKEW_SECONDS, MINUTE
from pondcast.services.alert.snapshot import FarmSnapshot

# Old readings that are still arriving are a backlog. Silence is judged when they pause, or after the maximum.
BACKLOG_PAUSE_SECONDS = 10
MAX_BACKLOG_SECONDS = 5 * MINUTE
# After a start of this service, gateways need time to reconnect and send their buffers.
STARTUP_GRACE_SECONDS = 45


@dataclass(slots=True)
class _CacheEntry:
    stale_timeout: int = READING_TTL_SECONDS
    monitored_time: int = 0
    revision: int = 0
    advanced_at: float = 0.0
    stale_since: float | None = None


class ProbeLivenessCache:
    """Held in memory only, and rebuilt after a restart."""

    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self._entries: dict[int, _CacheEntry] = defaultdict(_CacheEntry)
        self._first_seen_at: dict[int, float] = {}
        self.deadlines: dict[int, float] = {}  # by pond ID: when it is reported as unmonitored

    def update(
        self, snapshot: FarmSnapshot, states: Iterable[PondState], now: float
    ) -> Iterator[ProbeLiveness]:
        """Yield every monitored probe of the farm. `states` refresh the stale timeouts of their ponds."""
        self.deadlines = {id: at for id, at in self.deadlines.items() if id in snapshot.ponds}
        for state in states:
            id, first_seen_at = state.pond.id, self._first_seen_at.setdefault(state.pond.id, now)
            deadline = get_monitoring_deadline(state, snapshot.probes_by_pond[id], first_seen_at)
            self.deadlines[id] = math.inf if state.pond.empty else deadline
            for probe_state in state.probes:
                self._entries[probe_state.probe.id].stale_timeout = probe_state.get_stale_timeout()
        for probe in snapshot.probes:
            pond, quantities = snapshot.ponds.get(probe.pond_id), list_monitored_quantities(probe)
            gateway = snapshot.gateway_names.get(probe.gateway_id or 0)
            if pond is None or pond.empty or probe.retired or not quantities or gateway is None:
                continue
            entry, time, last_time = self._entries[probe.id], probe.newest[quantities[0]], probe.last_time
            if time > now + MAX_CLOCK_SKEW_SECONDS + MINUTE:
                # Stored before the clock stepped back, so only a new revision shows that the probe reports.
                time = last_time = entry.monitored_time if probe.revision == entry.revision else int(now)
            if time != entry.monitored_time:
                entry.monitored_time, entry.advanced_at = time, now
            entry.revision = probe.revision
            entry.stale_since = (entry.stale_since or now) if now - time > entry.stale_timeout else None
            resume_grace = min(entry.stale_timeout, RESUME_GRACE_SECONDS)
            has_resumed = now - max(pond.stocked_at, pond.shelved_until) > resume_grace
            yield ProbeLiveness(
                pond_id=pond.id,
                probe=probe.name,
                gateway=gateway,
                measures_oxygen=quantities[0] in OXYGEN_QUANTITIES,
                monitored_time=time,
                last_time=last_time,
                stale_timeout=entry.stale_timeout,
                can_alert=has_resumed and not self._may_have_backlog(entry, now),
            )

    def _may_have_backlog(self, entry: _CacheEntry, now: float) -> bool:
        if now - self._started_at < STARTUP_GRACE_SECONDS and entry.advanced_at <= self._started_at + 1:
            return True
        is_advancing = now - entry.advanced_at < BACKLOG_PAUSE_SECONDS
        return is_advancing and now - (entry.stale_since or now) < MAX_BACKLOG_SECONDS

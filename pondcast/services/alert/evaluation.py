"""The path from a committed reading to its alerts and commands, for one farm."""

from collections.abc import Collection, Sequence

from pondcast.application.clock_steps import has_future_periods, restart_future_periods
from pondcast.application.pond_state import load_pond_states
from pondcast.domain.alerting.staleness import ProbeLiveness
from pondcast.domain.times import MINUTE
from pondcast.services.alert.controller import issue_commands
from pondcast.services.alert.evaluator import AlertEvaluator
from pondcast.services.alert.probe_liveness import ProbeLivenessCache
from pondcast.services.alert.snapshot import FarmSnapshot, load_farm_snapshot
from pondcast.store.database import Database


def evaluate_farm(
    database: Database, farm_id: int, pond_ids: Collection[int], liveness: ProbeLivenessCache, now: float
) -> tuple[set[int], float]:
    """Return the IDs of ponds with pending timers, and the next evaluation time in Unix seconds.

    The commits wake the notification dispatcher and the command publisher.
    """
    with database.connect() as connection:
        snapshot = load_farm_snapshot(connection, farm_id)
    if has_future_periods(snapshot.ponds.values(), snapshot.actuators, int(now)):
        with database.begin() as connection:
            restart_future_periods(connection, farm_id, int(now))
            snapshot = load_farm_snapshot(connection, farm_id)
    states = {}
    try:
        ponds = [pond for pond in snapshot.ponds.values() if pond.id in pond_ids]
        with database.connect() as connection:
            states = load_pond_states(
                connection, snapshot.farm, ponds, snapshot.probes, snapshot.alerts, int(now)
            )
        probes = list(liveness.update(snapshot, states.values(), now))
        AlertEvaluator(snapshot, probes, now).evaluate_alerts(database, states.values(), liveness.deadlines)
    finally:
        # Control does not depend on the alert rules, and a manual override needs no pond state either.
        issue_commands(database, snapshot, states, int(now))
    next_time = min(
        [_get_next_time(snapshot, probes, now), *(at for at in liveness.deadlines.values() if at > now)]
    )
    due_pond_ids = {id for id, deadline in liveness.deadlines.items() if deadline <= next_time}
    # The staleness rule reports these without their state, and a backlog would have them reloaded constantly.
    due_pond_ids -= {probe.pond_id for probe in probes if probe.is_stale(int(now))}
    return _get_timer_pond_ids(snapshot, now) | due_pond_ids, next_time


def _get_timer_pond_ids(snapshot: FarmSnapshot, now: float) -> set[int]:
    """The ponds whose alerts or commands can change without a new reading."""
    pond_ids = [actuator.pond_id for actuator in snapshot.actuators] + [
        key.pond_id for key in snapshot.alerts
    ]
    pond_ids += [pond.id for pond in snapshot.ponds.values() if pond.is_shelved(now)]
    return set(filter(None, pond_ids))


def _get_next_time(snapshot: FarmSnapshot, probes: Sequence[ProbeLiveness], now: float) -> float:
    times = [now + (30 if snapshot.actuators else MINUTE if snapshot.alerts else 10 * MINUTE)]
    times += [probe.monitored_time + probe.stale_timeout + 1 for probe in probes]
    times += [now + 2 for probe in probes if not probe.can_alert and probe.is_stale(int(now))]
    times += [*(pond.lockout_until, pond.shelved_until) for pond in snapshot.ponds.values()]
    times += [alert.escalates_at or 0 for alert in snapshot.alerts.values()]
    times += [actuator.manual_until for actuator in snapshot.actuators]
    return min(time for time in times if time > now)

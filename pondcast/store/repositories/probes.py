"""The summary columns of `probes`, which are updated with every write of readings."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Text, cast, func, or_, select

from pondcast.domain.farms import MAX_PONDS, MAX_PROBES, MAX_PROBES_PER_POND, Pond
from pondcast.domain.readings.clock_offset import ClockEstimate
from pondcast.domain.readings.reading import CONTROL_PROBE, LAB_PROBE, MAIN_PROBE
from pondcast.store.dialects import build_upsert, update_rows
from pondcast.store.repositories.farms import PONDS
from pondcast.store.schema import ponds, probes

type ProbeKey = tuple[int, str | None, str]  # the farm's ID, the pond's name and the probe's name
# Exempt from the limit per pond, so that other names cannot lock them out.
_RESERVED_PROBES = (MAIN_PROBE, LAB_PROBE, CONTROL_PROBE)
NO_FIRST_TIME = 2**62
MAX_PARAMETERS = 5000  # under both databases' limits for one statement


class ProbeSummary(msgspec.Struct):
    """A locked row of `probes`. The lock excludes other writers of the probe's readings."""

    id: int = 0
    gateway_id: int | None = None
    first_time: int = NO_FIRST_TIME
    last_time: int = 0
    newest: dict[str, int] = {}
    last_do: float | None = None
    row_count: int = 0
    revision: int = 0
    ahead_since: int | None = None
    clock: ClockEstimate | None = None

    def extend_range(self, first_time: int, last_time: int, last_values: Mapping[str, float]) -> None:
        self.first_time = min(self.first_time, first_time)
        if last_time >= self.last_time:
            estimate = last_values["do_pct"] * 0.06 if "do_pct" in last_values else self.last_do
            self.last_time, self.last_do = last_time, last_values.get("do", estimate)


# The clock estimate is decoded straight from its text, since building a dict first costs twice as much.
_SUMMARY_COLUMNS = [
    cast(probes.c.clock, Text) if name == "clock" else probes.c[name]
    for name in ProbeSummary.__struct_fields__
]
_decode_clock: Callable[[str], ClockEstimate | None] = msgspec.json.Decoder(ClockEstimate | None).decode


def save_summaries(connection: Connection, summaries: Sequence[ProbeSummary]) -> None:
    update_rows(connection, probes, list(map(msgspec.structs.asdict, summaries)))


def lock_summaries(connection: Connection, keys: Collection[ProbeKey]) -> dict[ProbeKey, ProbeSummary]:
    """Creates missing ponds and probes, except for those over a farm's limits."""
    summaries = _select_summaries(connection, keys) if keys else {}
    missing = [key for key in keys if key not in summaries]
    for farm_id in sorted({key[0] for key in missing}):
        _create_probes(connection, farm_id, [key[1:] for key in missing if key[0] == farm_id])
    return _select_summaries(connection, keys) if missing else summaries


def lock_fast_clock_summaries(connection: Connection, gateway_id: int | None) -> list[ProbeSummary]:
    """Skips probes that another process is writing: waiting for them out of ID order could deadlock."""
    query = select(*_SUMMARY_COLUMNS).where(
        probes.c.gateway_id == gateway_id, probes.c.ahead_since.is_not(None)
    )
    rows = connection.execute(query.with_for_update(key_share=True, skip_locked=True))
    return [_build_summary(row) for row in rows]


def _build_summary(row: Sequence[Any]) -> ProbeSummary:
    summary = ProbeSummary(*row)
    summary.clock = _decode_clock(row[-1]) if row[-1] else None
    return summary


def _select_summaries(connection: Connection, keys: Collection[ProbeKey]) -> dict[ProbeKey, ProbeSummary]:
    query = (
        select(probes.c.farm_id, ponds.c.name, probes.c.name, *_SUMMARY_COLUMNS)
        .select_from(probes.outerjoin(ponds))
        .where(probes.c.farm_id.in_({farm_id for farm_id, _, _ in keys}))
        .order_by(probes.c.id)
        .with_for_update(of=probes, key_share=True)
    )
    if len(pond_names := {pond for _, pond, _ in keys if pond is not None}) <= MAX_PARAMETERS:
        query = query.where(or_(ponds.c.name.in_(pond_names), probes.c.pond_id.is_(None)))
    rows = connection.execute(query).all()
    return {(farm_id, pond, probe): _build_summary(values) for farm_id, pond, probe, *values in rows}


def _create_probes(connection: Connection, farm_id: int, keys: list[tuple[str | None, str]]) -> None:
    query = select(ponds.c.name, ponds.c.id).filter_by(farm_id=farm_id)
    pond_ids: dict[str | None, int | None] = {None: None, **dict(connection.execute(query).all())}
    keys = _select_keys_within_limits(connection, farm_id, keys, pond_ids)
    if names := dict.fromkeys(pond for pond, _ in keys if pond is not None and pond not in pond_ids):
        PONDS.insert_missing(connection, [Pond(farm_id, name) for name in names])
        pond_ids.update(dict(connection.execute(query).all()))
    defaults = msgspec.structs.asdict(ProbeSummary()) | {"farm_id": farm_id, "retired_at": 0}
    del defaults["id"]
    if rows := [defaults | {"pond_id": pond_ids[pond], "name": probe} for pond, probe in keys]:
        connection.execute(build_upsert(connection, probes).on_conflict_do_nothing(), rows)


def _select_keys_within_limits(
    connection: Connection,
    farm_id: int,
    keys: list[tuple[str | None, str]],
    pond_ids: Mapping[str | None, int | None],
) -> list[tuple[str | None, str]]:
    is_active = probes.c.last_time > probes.c.retired_at
    query = select(probes.c.pond_id, func.count(), func.count().filter(is_active))
    rows = connection.execute(query.where(probes.c.farm_id == farm_id).group_by(probes.c.pond_id)).all()
    active_counts = {pond_id: count for pond_id, _, count in rows}
    counts = Counter({name: active_counts.get(id, 0) for name, id in pond_ids.items()})
    accepted = []
    for pond, probe in keys:
        # `counts` also has the weather's key, None.
        has_pond = pond in counts or len(counts) <= MAX_PONDS
        if has_pond and (counts[pond] < MAX_PROBES_PER_POND or probe in _RESERVED_PROBES):
            counts[pond] += 1
            accepted.append((pond, probe))
    return accepted[: max(0, MAX_PROBES - sum(count for _, count, _ in rows))]

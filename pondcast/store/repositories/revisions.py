"""Revision numbers, which show what has changed even if its event was lost."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pondcast.store import schema
from pondcast.store.changes import Topic, publish_change
from pondcast.store.dialects import fetch_tuples


class ProbeRevision(NamedTuple):
    """Enough of a probe to tell how it has changed."""

    id: int
    farm_id: int
    pond_id: int
    revision: int
    row_count: int
    last_time: int
    last_do: float | None


def get_farm_revisions(
    connection: Connection, farm_ids: Collection[int] | None = None
) -> dict[int, tuple[int, int]]:
    """For each farm, one number that changes with its settings and one that changes with its readings."""
    farms, probes = schema.farms, schema.probes
    readings = select(func.sum(probes.c.revision)).where(probes.c.farm_id == farms.c.id).scalar_subquery()
    query = select(farms.c.id, farms.c.revision, readings)
    rows = fetch_tuples(connection, query if farm_ids is None else query.where(farms.c.id.in_(farm_ids)))
    return {id: (settings, int(total or 0)) for id, settings, total in rows}


def list_pond_revisions(connection: Connection, farm_ids: Collection[int]) -> Sequence[tuple[int, ...]]:
    """The farm ID, the pond ID and the revision of each pond."""
    ponds = schema.ponds.c
    query = select(ponds.farm_id, ponds.id, ponds.revision).where(ponds.farm_id.in_(farm_ids))
    return fetch_tuples(connection, query)


def list_probe_revisions(connection: Connection, farm_ids: Collection[int]) -> list[ProbeRevision]:
    probes = schema.probes.c
    query = select(*(probes[name] for name in ProbeRevision._fields))
    rows = fetch_tuples(connection, query.where(probes.farm_id.in_(farm_ids), probes.pond_id.is_not(None)))
    return [ProbeRevision(*row) for row in rows]


def mark_ponds_changed(connection: Connection, farm_id: int, pond_ids: Collection[int] | None = None) -> None:
    """Have the alert service evaluate the farm's own alerts and `pond_ids`; None means every pond.

    The farm's row is locked first, which serializes concurrent callers.
    """
    farms, ponds = schema.farms, schema.ponds
    connection.execute(farms.update().filter_by(id=farm_id).values(revision=farms.c.revision + 1))
    selected = ponds.c.farm_id == farm_id if pond_ids is None else ponds.c.id.in_(pond_ids)
    connection.execute(ponds.update().where(selected).values(revision=ponds.c.revision + 1))
    publish_change(connection, Topic.PONDS, [farm_id])

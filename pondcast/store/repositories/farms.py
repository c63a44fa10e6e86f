"""Farms, ponds and probes."""

from sqlalchemy import Connection, select

from pondcast.domain.farms import Farm, Pond, Probe
from pondcast.store import schema
from pondcast.store.repository import Repository

FARMS = Repository(schema.farms, Farm)
PONDS = Repository(schema.ponds, Pond)
PROBES = Repository(schema.probes, Probe)


def delete_readings(connection: Connection, **owner: int) -> None:
    """Call before deleting a farm or a pond: `readings` has no foreign key to cascade along."""
    probe_ids = connection.scalars(select(schema.probes.c.id).filter_by(**owner).with_for_update()).all()
    connection.execute(schema.readings.delete().where(schema.readings.c.probe_id.in_(probe_ids)))


def detach_probes(connection: Connection, gateway_id: int) -> None:
    connection.execute(schema.probes.update().filter_by(gateway_id=gateway_id).values(detached=True))

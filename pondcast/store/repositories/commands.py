"""Commands to actuators, and the state changes that they confirm."""

from sqlalchemy import Connection, select

from pondcast.domain.commands import Command
from pondcast.domain.control import COMMAND_TTL_SECONDS, get_hold_seconds
from pondcast.domain.times import parse_timezone
from pondcast.store.repositories.actuators import ACTUATORS
from pondcast.store.repositories.farms import PONDS
from pondcast.store.schema import actuators, farms, gateways, switches


def list_unconfirmed_commands(connection: Connection, now: int) -> list[Command]:
    """Omits those that have expired."""
    query = (
        select(gateways.c.name, farms.c.timezone, *actuators.c)
        .select_from(actuators.join(gateways).join(farms, farms.c.id == actuators.c.farm_id))
        .where(actuators.c.unconfirmed_since.is_not(None))
        .where(actuators.c.commanded_at > now - COMMAND_TTL_SECONDS)
    )
    rows, commands = connection.execute(query).all(), []
    pond_ids = {row.pond_id for row in rows}
    ponds = {pond.id: pond for pond in PONDS.list_rows(connection, id=pond_ids)} if rows else {}
    for gateway, zone, *row in rows:
        actuator = ACTUATORS.build(**dict(zip(actuators.c.keys(), row, strict=True)))
        pond = ponds.get(actuator.pond_id or 0)
        command = Command(
            actuator=actuator,
            gateway=gateway,
            pond=pond.name if pond else None,
            zone=parse_timezone(zone),
            hold_seconds=get_hold_seconds(actuator, pond),
        )
        commands.append(command)
    return commands


def save_switch(connection: Connection, actuator_id: int, time: int, on: bool, reason: str | None) -> None:
    insert = switches.insert().values(actuator_id=actuator_id, time=time, running=on, reason=reason)
    connection.execute(insert)

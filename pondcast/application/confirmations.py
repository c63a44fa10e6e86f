"""Applies the state that a gateway reports for an actuator."""

from pondcast.domain.auth import Gateway
from pondcast.domain.control import ActuatorKind, Confirmation
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.readings.reading import CONTROL_PROBE, Reading
from pondcast.store.database import Connection
from pondcast.store.repositories.actuators import ACTUATORS
from pondcast.store.repositories.commands import save_switch
from pondcast.store.repositories.farms import PONDS, PROBES
from pondcast.store.repositories.revisions import mark_ponds_changed


def apply_confirmation(
    connection: Connection, gateway: Gateway, confirmation: Confirmation, now: int
) -> list[Reading]:
    """Returns the count of running aerators as a reading: without it, an averted low looks like a false alarm."""
    if (actuator := ACTUATORS.find(connection, gateway_id=gateway.id, name=confirmation.actuator)) is None:
        raise InvalidInputError(f"gateway {gateway.name} has no actuator {confirmation.actuator!r}")
    pond_id, on = actuator.pond_id, confirmation.on
    # A confirmation of an earlier command is stale. It is checked again once the row is locked.
    if confirmation.command_id in (None, actuator.command_id):
        mark_ponds_changed(connection, gateway.farm_id, [pond_id] if pond_id else [])
        actuator = ACTUATORS.get_for_update(connection, actuator.id)
    if confirmation.command_id not in (None, actuator.command_id):
        return []
    since = None if on == actuator.wanted else actuator.unconfirmed_since
    ACTUATORS.update(connection, actuator.id, reported=on, reported_at=now, unconfirmed_since=since)
    if on != actuator.reported:
        reason = actuator.reason if on == actuator.wanted else "switched at the pond"
        save_switch(connection, actuator.id, now, on, reason)
    if actuator.kind is not ActuatorKind.AERATOR or pond_id is None:
        return []
    probes = PROBES.list_rows(connection, pond_id=pond_id)
    if any("aerators" in probe.newest and probe.name != CONTROL_PROBE for probe in probes):
        return []  # The gateway reports the count itself.
    running = ACTUATORS.list_rows(connection, pond_id=pond_id, kind=actuator.kind.value, reported=True)
    pond = PONDS.get(connection, pond_id)
    return [Reading(pond.name, CONTROL_PROBE, now, {"aerators": float(len(running))})]

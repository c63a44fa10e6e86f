"""The representation of an actuator."""

from dataclasses import dataclass

from pondcast.domain.control import ActuatorKind
from pondcast.domain.farms import Farm
from pondcast.domain.times import MINUTE, format_time
from pondcast.store.database import Connection
from pondcast.store.repositories.actuators import ACTUATORS
from pondcast.store.repositories.farms import PONDS
from pondcast.store.repositories.logins import get_gateway_names


@dataclass(slots=True, kw_only=True)
class ActuatorView:
    name: str
    kind: ActuatorKind
    pond: str | None
    gateway: str
    wanted: bool | None
    reported: bool | None
    confirmed: bool
    reason: str | None
    manual_until: str | None
    min_run_minutes: float
    min_rest_minutes: float


def list_actuator_views(connection: Connection, farm: Farm, now: int, **filters: int) -> list[ActuatorView]:
    if not (actuators := ACTUATORS.list_rows(connection, ordered=True, farm_id=farm.id, **filters)):
        return []
    gateway_names = get_gateway_names(connection, farm.id)
    pond_names = {pond.id: pond.name for pond in PONDS.list_rows(connection, farm_id=farm.id)}
    return [
        ActuatorView(
            name=actuator.name,
            kind=actuator.kind,
            pond=pond_names.get(actuator.pond_id or 0),
            gateway=gateway_names[actuator.gateway_id],
            wanted=actuator.wanted,
            reported=actuator.reported,
            confirmed=actuator.unconfirmed_since is None,
            reason=actuator.reason,
            manual_until=format_time(actuator.manual_until, farm.zone)
            if actuator.is_overridden(now)
            else None,
            min_run_minutes=actuator.min_run / MINUTE,
            min_rest_minutes=actuator.min_rest / MINUTE,
        )
        for actuator in actuators
    ]

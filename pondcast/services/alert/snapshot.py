"""A farm's rows, loaded once for an evaluation."""

from dataclasses import dataclass

from pondcast.application.pond_state import group_probes_by_pond
from pondcast.domain.alerting.channels import Channel
from pondcast.domain.alerting.lifecycle import OpenAlerts
from pondcast.domain.control import Actuator
from pondcast.domain.farms import Farm, Pond, Probe
from pondcast.store.database import Connection
from pondcast.store.repositories.actuators import ACTUATORS
from pondcast.store.repositories.alerts import get_open_alerts
from pondcast.store.repositories.channels import list_farm_channels
from pondcast.store.repositories.farms import FARMS, PONDS, PROBES
from pondcast.store.repositories.logins import get_gateway_names


@dataclass(slots=True, kw_only=True)
class FarmSnapshot:
    farm: Farm
    ponds: dict[int | None, Pond]
    probes: list[Probe]
    probes_by_pond: dict[int, list[Probe]]
    actuators: list[Actuator]
    channels: list[Channel]
    gateway_names: dict[int, str]
    alerts: OpenAlerts  # replaced when the evaluator commits

    def is_suppressed(self, pond_id: int | None, now: float) -> bool:
        return (pond := self.ponds.get(pond_id)) is not None and (pond.empty or pond.is_shelved(now))


def load_farm_snapshot(connection: Connection, farm_id: int) -> FarmSnapshot:
    ponds = PONDS.list_rows(connection, farm_id=farm_id)
    probes = PROBES.list_rows(connection, farm_id=farm_id)
    return FarmSnapshot(
        farm=FARMS.get(connection, farm_id),
        ponds={pond.id: pond for pond in ponds},
        probes=probes,
        probes_by_pond=group_probes_by_pond(ponds, probes),
        actuators=ACTUATORS.list_rows(connection, farm_id=farm_id),
        channels=list_farm_channels(connection, farm_id),
        gateway_names=get_gateway_names(connection, farm_id),
        alerts=get_open_alerts(connection, farm_id),
    )

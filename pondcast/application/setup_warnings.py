"""Configuration problems that would keep an alarm from reaching anyone."""

from pondcast.domain.farms import Farm
from pondcast.store.database import Connection
from pondcast.store.repositories.channels import list_farm_channels
from pondcast.store.repositories.liveness import is_farm_evaluated


def get_setup_warnings(connection: Connection, farm: Farm, now: int) -> dict[str, str]:
    """Messages by their fixed code."""
    channels = list_farm_channels(connection, farm.id)
    warnings = {}
    if not is_farm_evaluated(connection, farm.id, now):
        warnings["no_alert_service"] = (
            f"NO ALARM WILL BE RAISED: no alert service is evaluating farm {farm.name}. "
            "Start `pondcast serve`, or see its log."
        )
    if not channels:
        warnings["no_channel"] = (
            f"NOBODY WILL BE WOKEN: farm {farm.name} has no channel. "
            f"Add one with `pondcast channel add URL --farm {farm.name}`."
        )
    if failing := [channel for channel in channels if channel.failing]:
        causes = "; ".join(f"{channel.name}: {channel.last_error}" for channel in failing)
        warnings["channel_failing"] = f"A channel of farm {farm.name} is failing. {causes}"
    if not farm.heartbeat_url:
        warnings["no_heartbeat"] = (
            f"A power cut stops this server too, and farm {farm.name} has no heartbeat to reveal that. "
            f"Get a URL from a monitoring service, then run `pondcast farm set {farm.name} --heartbeat URL`."
        )
    elif farm.heartbeat_error:
        warnings["heartbeat_failing"] = (
            f"The heartbeat of farm {farm.name} is failing: {farm.heartbeat_error}"
        )
    return warnings

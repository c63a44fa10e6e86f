"""Resolves each inbound message to its gateway."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import tzinfo

from pondcast.domain.auth import Gateway
from pondcast.domain.devices import Device
from pondcast.protocols.mqtt.topics import filters_overlap, parse_gateway_topic
from pondcast.protocols.payloads.decoder import PayloadSource
from pondcast.store.database import Connection
from pondcast.store.repositories.devices import DEVICES
from pondcast.store.repositories.farms import FARMS
from pondcast.store.repositories.logins import GATEWAYS, GRANTS

type Origin = tuple[str | None, str]  # a message's login and topic


@dataclass(frozen=True, slots=True, kw_only=True)
class GatewayContext:
    gateway: Gateway | None = None
    source: PayloadSource | None = None  # None if messages from this origin are rejected
    rejection_reason: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class RoutingTable:
    gateways: dict[str, Gateway]
    grants: list[tuple[str, str]]  # a topic filter, and its gateway's name
    zones: dict[int, tzinfo]  # by farm ID
    devices: dict[int, dict[str, Device]]  # the mapped devices, by gateway ID and name

    def resolve_origin(self, login: str | None, topic: str) -> GatewayContext:
        owners = _list_topic_owners(self.grants, topic)
        if (gateway := self.gateways.get(name := login or next(iter(owners), ""))) is None:
            reason = f"there is no gateway {name!r}" if name else "no gateway is granted this topic"
            return GatewayContext(rejection_reason=reason)
        if name not in owners:
            return GatewayContext(
                gateway=gateway, rejection_reason=f"gateway {name} may not publish to this topic"
            )
        subject, zone = parse_gateway_topic(topic)[1], self.zones[gateway.farm_id]
        source = PayloadSource(gateway=name, subject=subject, zone=zone, devices=self.devices[gateway.id])
        return GatewayContext(gateway=gateway, source=source)


def load_gateway_contexts(connection: Connection, origins: Set[Origin]) -> dict[Origin, GatewayContext]:
    table = load_routing_table(connection, origins)
    return {origin: table.resolve_origin(*origin) for origin in origins}


def load_routing_table(connection: Connection, origins: Set[Origin] | None = None) -> RoutingTable:
    """Only the part that `origins` need, or else the whole table."""
    grants, filters = [], {}
    if origins is None or not all(parse_gateway_topic(topic)[0] for _, topic in origins):
        names = {gateway.id: gateway.name for gateway in GATEWAYS.list_rows(connection)}
        grants = [
            (row.topic, names[row.gateway_id])
            for row in GRANTS.list_rows(connection)
            if row.gateway_id in names
        ]
    if origins is not None:
        senders = {login or next(iter(_list_topic_owners(grants, topic)), "") for login, topic in origins}
        filters["name"] = {name for name in senders if name.isprintable()}
    rows = GATEWAYS.list_rows(connection, ordered=True, **filters)
    farms = FARMS.list_rows(connection, id={row.farm_id for row in rows})
    zones: dict[int, tzinfo] = {farm.id: farm.zone for farm in farms}
    devices: dict[int, dict[str, Device]] = {gateway.id: {} for gateway in rows}
    for device in DEVICES.list_rows(connection, gateway_id=set(devices), mapped=True):
        devices[device.gateway_id][device.name] = device
    gateways = {gateway.name: gateway for gateway in rows if gateway.farm_id in zones}
    return RoutingTable(gateways=gateways, grants=grants, zones=zones, devices=devices)


def _list_topic_owners(grants: list[tuple[str, str]], topic: str) -> list[str]:
    """The names of the gateways that may publish to `topic`."""
    name = parse_gateway_topic(topic)[0]
    return [name] if name else [owner for pattern, owner in grants if filters_overlap(pattern, topic)]

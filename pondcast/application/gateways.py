"""Gateways, their topic grants and their message log. A secret is returned once; only its hashes are stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, tzinfo

from pondcast.application.context import FarmContext
from pondcast.domain.auth import Gateway, generate_secret, hash_mosquitto_secret, hash_secret
from pondcast.domain.errors import ConflictError, NotFoundError
from pondcast.domain.farms import Farm
from pondcast.domain.times import format_time
from pondcast.domain.validation import validate_gateway_name
from pondcast.protocols.mqtt.topics import SHAREABLE_TOPICS, filters_overlap, validate_topic_filter
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Connection, Database
from pondcast.store.repositories import messages
from pondcast.store.repositories.farms import FARMS, detach_probes
from pondcast.store.repositories.logins import GATEWAYS, GRANTS
from pondcast.store.repositories.revisions import mark_ponds_changed


@dataclass(slots=True)
class MessageView:
    gateway: str | None
    received_at: str
    topic: str
    outcome: str
    payload: str


@dataclass(slots=True)
class GatewayView:
    name: str
    created_at: str
    topics: list[str]
    last_message: MessageView | None


def get_gateway_farm(database: Database, name: str) -> Farm:
    with database.connect() as connection:
        return FARMS.get(connection, GATEWAYS.get_by_name(connection, name).farm_id)


def list_gateways(context: FarmContext) -> list[GatewayView]:
    with context.database.connect() as connection:
        gateways = GATEWAYS.list_rows(connection, farm_id=context.farm.id)
        return [_build_gateway_view(connection, gateway, context.farm.zone) for gateway in gateways]


def get_gateway(context: FarmContext, name: str) -> GatewayView:
    with context.database.connect() as connection:
        gateway = GATEWAYS.get_by_name(connection, name, farm_id=context.farm.id)
        return _build_gateway_view(connection, gateway, context.farm.zone)


def list_rejected_messages(database: Database, farm: Farm | None, limit: int) -> list[MessageView]:
    """Newest first. With `farm` of None, those of every gateway, including unknown ones."""
    with database.connect() as connection:
        rows = messages.list_rejected_messages(connection, farm.id if farm else None, limit)
    return [_build_message_view(gateway, entry, farm.zone if farm else UTC) for gateway, entry in rows]


def create_gateway(context: FarmContext, name: str) -> str:
    secret = generate_secret()
    values = {"farm_id": context.farm.id, "name": validate_gateway_name(name), "created_at": context.now}
    with context.database.begin() as connection:
        GATEWAYS.insert(connection, values | _hash_gateway_secret(secret))
        publish_change(connection, Topic.GATEWAYS, [context.farm.id])
    return secret


def rotate_gateway_secret(context: FarmContext, name: str) -> str:
    secret = generate_secret()
    with begin_gateway_change(context, name) as (connection, gateway):
        GATEWAYS.update(connection, gateway.id, **_hash_gateway_secret(secret))
    return secret


def delete_gateway(context: FarmContext, name: str) -> None:
    with begin_gateway_change(context, name) as (connection, gateway):
        mark_ponds_changed(connection, gateway.farm_id)
        detach_probes(connection, gateway.id)
        GATEWAYS.delete(connection, gateway.id)


def grant_topic(context: FarmContext, name: str, topic: str) -> bool:
    """Grants never overlap, so a topic identifies its gateway. Returns whether an earlier gateway shares `topic`."""
    validate_topic_filter(topic)
    with begin_gateway_change(context, name) as (connection, gateway):
        overlapping = [grant for grant in GRANTS.list_rows(connection) if filters_overlap(grant.topic, topic)]
        if not any((grant.gateway_id, grant.topic) == (gateway.id, topic) for grant in overlapping):
            for grant in overlapping:
                if grant.topic != topic or topic not in SHAREABLE_TOPICS:
                    owner = GATEWAYS.get(connection, grant.gateway_id).name
                    raise ConflictError(
                        f"{topic} overlaps {grant.topic}, which is granted to gateway {owner}"
                    )
            GRANTS.insert(connection, {"gateway_id": gateway.id, "topic": topic})
    return bool(overlapping) and overlapping[0].gateway_id != gateway.id


def revoke_topic(context: FarmContext, name: str, topic: str) -> None:
    with begin_gateway_change(context, name) as (connection, gateway):
        if (grant := GRANTS.find(connection, gateway_id=gateway.id, topic=topic)) is None:
            raise NotFoundError(f"gateway {name} has no grant of {topic!r}")
        GRANTS.delete(connection, grant.id)


@contextmanager
def begin_gateway_change(context: FarmContext, name: str) -> Iterator[tuple[Connection, Gateway]]:
    with context.database.begin() as connection:
        yield connection, GATEWAYS.get_by_name(connection, name, farm_id=context.farm.id)
        publish_change(connection, Topic.GATEWAYS, [context.farm.id])


def _hash_gateway_secret(secret: str) -> dict[str, str]:
    return {"secret_hash": hash_secret(secret), "mosquitto_hash": hash_mosquitto_secret(secret)}


def _build_message_view(gateway: str | None, entry: messages.MessageLogEntry, zone: tzinfo) -> MessageView:
    payload = entry.payload.decode(errors="backslashreplace")
    return MessageView(gateway, format_time(entry.received_at, zone), entry.topic, entry.outcome, payload)


def _build_gateway_view(connection: Connection, gateway: Gateway, zone: tzinfo) -> GatewayView:
    entry = messages.find_last_message(connection, gateway.id)
    topics = [grant.topic for grant in GRANTS.list_rows(connection, gateway_id=gateway.id)]
    message = _build_message_view(gateway.name, entry, zone) if entry else None
    return GatewayView(gateway.name, format_time(gateway.created_at, zone), topics, message)

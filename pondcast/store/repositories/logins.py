"""Gateways, their topic grants, and API tokens."""

from pondcast.domain.auth import Gateway, Grant, Role, Token
from pondcast.store import schema
from pondcast.store.database import Connection
from pondcast.store.repository import Repository

GATEWAYS = Repository(schema.gateways, Gateway)
GRANTS = Repository(schema.grants, Grant)
TOKENS = Repository(schema.tokens, lambda role, **columns: Token(role=Role(role), **columns))


def get_gateway_names(connection: Connection, farm_id: int) -> dict[int, str]:
    return {gateway.id: gateway.name for gateway in GATEWAYS.list_rows(connection, farm_id=farm_id)}

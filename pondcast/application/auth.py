"""Authenticating tokens and gateways."""

from pondcast.domain.auth import Gateway, Token, hash_secret
from pondcast.domain.farms import Farm
from pondcast.store.database import Database
from pondcast.store.repositories.farms import FARMS
from pondcast.store.repositories.logins import GATEWAYS, TOKENS


def authenticate_token(database: Database, secret: str) -> tuple[Token, Farm] | None:
    with database.connect() as connection:
        token = TOKENS.find(connection, secret_hash=hash_secret(secret))
        return (token, FARMS.get(connection, token.farm_id)) if token else None


def authenticate_gateway(database: Database, secret: str) -> Gateway | None:
    with database.connect() as connection:
        return GATEWAYS.find(connection, secret_hash=hash_secret(secret))

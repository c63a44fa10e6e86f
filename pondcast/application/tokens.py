"""API tokens. A secret is returned once; only its hash is stored."""

from dataclasses import dataclass

from pondcast.application.context import FarmContext
from pondcast.domain.auth import Role, generate_secret, hash_secret
from pondcast.domain.times import format_time
from pondcast.domain.validation import validate_path_name
from pondcast.store.repositories.logins import TOKENS


@dataclass(slots=True)
class TokenView:
    name: str
    role: Role
    created_at: str


def list_tokens(context: FarmContext) -> list[TokenView]:
    with context.database.connect() as connection:
        tokens = TOKENS.list_rows(connection, farm_id=context.farm.id)
    zone = context.farm.zone
    return [TokenView(token.name, token.role, format_time(token.created_at, zone)) for token in tokens]


def create_token(context: FarmContext, name: str, role: Role) -> str:
    secret = generate_secret()
    values = {"name": validate_path_name("token", name), "role": role, "secret_hash": hash_secret(secret)}
    with context.database.begin() as connection:
        TOKENS.insert(connection, values | {"farm_id": context.farm.id, "created_at": context.now})
    return secret


def update_token(context: FarmContext, name: str, role: Role) -> TokenView:
    with context.database.begin() as connection:
        token = TOKENS.get_by_name(connection, name, farm_id=context.farm.id)
        TOKENS.update(connection, token.id, role=role)
    return TokenView(name, role, format_time(token.created_at, context.farm.zone))


def rotate_token_secret(context: FarmContext, name: str) -> str:
    secret = generate_secret()
    with context.database.begin() as connection:
        token = TOKENS.get_by_name(connection, name, farm_id=context.farm.id)
        TOKENS.update(connection, token.id, secret_hash=hash_secret(secret))
    return secret


def delete_token(context: FarmContext, name: str) -> None:
    with context.database.begin() as connection:
        TOKENS.delete(connection, TOKENS.get_by_name(connection, name, farm_id=context.farm.id).id)

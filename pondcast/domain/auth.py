"""Credentials. Secrets are long and random, so a fast hash protects them as well as a slow one."""

import base64
import hashlib
import secrets
from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"

    def includes(self, other: Role) -> bool:
        order = list(Role)
        return order.index(self) >= order.index(other)


@dataclass(frozen=True, slots=True)
class Gateway:
    id: int
    farm_id: int
    name: str
    secret_hash: str
    mosquitto_hash: str
    created_at: int


@dataclass(frozen=True, slots=True)
class Grant:
    id: int
    gateway_id: int
    topic: str


@dataclass(frozen=True, slots=True)
class Token:
    id: int
    farm_id: int
    name: str
    role: Role
    secret_hash: str
    created_at: int


_MOSQUITTO_ROUNDS = 101


def generate_secret() -> str:
    """Hexadecimal, so that it can go into a URL, a shell or a gateway's form as it is."""
    return secrets.token_hex(20)


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def hash_mosquitto_secret(secret: str, salt: bytes | None = None) -> str:
    """The form that Mosquitto's password file takes."""
    salt = salt or secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", secret.encode(), salt, _MOSQUITTO_ROUNDS)
    return f"$7${_MOSQUITTO_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"

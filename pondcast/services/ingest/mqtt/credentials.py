"""The embedded broker's copy of the logins and topic grants, which also serves while the store is unavailable."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from pondcast.domain.auth import Gateway, hash_secret
from pondcast.domain.errors import UnavailableError
from pondcast.protocols.mqtt.topics import filters_overlap, parse_gateway_topic
from pondcast.store.database import Database
from pondcast.store.repositories.logins import GATEWAYS, GRANTS

# How long a login waits for the store, with and without a cached entry to fall back on.
CACHED_TIMEOUT_SECONDS, UNCACHED_TIMEOUT_SECONDS = 1, 10


@dataclass(frozen=True, slots=True)
class Credential:
    gateway: Gateway
    topic_filters: list[str]

    def may_publish(self, topic: str) -> bool:
        if owner := parse_gateway_topic(topic)[0]:
            return owner == self.gateway.name
        return any(filters_overlap(pattern, topic) for pattern in self.topic_filters)


class CredentialCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.by_name: dict[str, Credential] = {}

    def reload_all(self) -> None:
        self.by_name = self._load_credentials()

    async def authenticate(self, name: str, secret: str) -> Credential | None:
        """Asks the store first, so that a new or rotated secret applies at once.

        Raises UnavailableError if neither the store nor the cache knows `name`.
        """
        if not name.isprintable():
            return None
        credentials = None
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(
                CACHED_TIMEOUT_SECONDS if name in self.by_name else UNCACHED_TIMEOUT_SECONDS
            ):
                credentials = await asyncio.to_thread(self._load_credentials, name)
        if credentials is None and name not in self.by_name:
            raise UnavailableError(f"gateway {name!r} is not cached")
        credential = (self.by_name if credentials is None else credentials).get(name)
        return credential if credential and credential.gateway.secret_hash == hash_secret(secret) else None

    def _load_credentials(self, name: str | None = None) -> dict[str, Credential]:
        with self._database.connect() as connection:
            rows = (
                GATEWAYS.list_rows(connection) if name is None else GATEWAYS.list_rows(connection, name=name)
            )
            by_id = {row.id: Credential(row, []) for row in rows}
            grants = (
                GRANTS.list_rows(connection)
                if name is None
                else GRANTS.list_rows(connection, gateway_id=set(by_id))
            )
        for grant in grants:
            if grant.gateway_id in by_id:
                by_id[grant.gateway_id].topic_filters.append(grant.topic)
        return {credential.gateway.name: credential for credential in by_id.values()}

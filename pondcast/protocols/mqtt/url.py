"""mqtt://USER:PASSWORD@HOST:PORT."""

from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit

from pondcast.domain.errors import InvalidInputError


@dataclass(frozen=True, slots=True)
class BrokerUrl:
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    tls: bool = False
    ca: str | None = None  # a CA file that replaces the system's trust store

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def parse_broker_url(url: str) -> BrokerUrl:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("mqtt", "mqtts") and parts.hostname:
            tls = parts.scheme == "mqtts"
            login = unquote(parts.username or ""), unquote(parts.password or "")
            ca = parse_qs(parts.query).get("ca", [""])[0] or None
            return BrokerUrl(parts.hostname, parts.port or (8883 if tls else 1883), *login, tls, ca)
    except ValueError:
        pass
    raise InvalidInputError("the broker URL must look like mqtt://USER:PASSWORD@HOST:PORT (mqtts:// for TLS)")

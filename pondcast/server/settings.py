"""Settings of one server process."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.validation import validate_choice
from pondcast.protocols.mqtt.url import BrokerUrl

SERVICES = ("ingest", "forecast", "alert", "api")
DEFAULT_HTTP, DEFAULT_MQTT = "127.0.0.1:8000", "127.0.0.1:1883"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    only: Collection[str] = SERVICES
    http: str | None = None
    mqtt: str | None = None
    broker: BrokerUrl | None = None
    mosquitto_logins: Path | None = None
    public_url: str | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    allow_private_channels: bool = False
    allowed_origins: Collection[str] = ()
    workers: int = 1
    dask: str | None = None

    def __post_init__(self) -> None:
        for name in self.only:
            validate_choice("each service in --only", name, SERVICES)
        if self.mqtt and self.broker:
            raise InvalidInputError(
                "--mqtt is for the embedded broker and --broker replaces it; give one of them"
            )
        has_login = self.broker and self.broker.username and self.broker.password
        if self.mosquitto_logins and "ingest" in self.only and not has_login:
            raise InvalidInputError("--mosquitto-logins needs --broker with a user and a password")
        if self.public_url and not self.public_url.startswith(("http://", "https://")):
            raise InvalidInputError("--public-url must start with http:// or https://")
        if self.tls_key and not self.tls_cert:
            raise InvalidInputError("--tls-key needs --tls-cert")

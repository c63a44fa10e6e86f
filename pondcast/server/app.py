"""Builds the selected services of one process, and starts and stops them together."""

import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pondcast.application.outage import OutageNotifier
from pondcast.application.settings_cache import SettingsCache
from pondcast.domain.errors import InvalidInputError, PondcastError
from pondcast.runtime.health import Health
from pondcast.server.outage import OutageService, wait_for_store
from pondcast.server.process import raise_open_file_limit, tune_interpreter
from pondcast.server.settings import DEFAULT_MQTT, Settings
from pondcast.store.change_listener import ChangeListener
from pondcast.store.database import Database
lazy from pondcast.services.alert.service import AlertService
lazy from pondcast.services.api.app import create_app
lazy from pondcast.services.api.service import HttpService
lazy from pondcast.services.api.state import AppState
lazy from pondcast.services.forecast.service import ForecastService
lazy from pondcast.services.forecast.worker_pool import create_dask_pool, create_local_pool
lazy from pondcast.services.ingest.mqtt.broker import EmbeddedBroker
lazy from pondcast.services.ingest.mqtt.subscriber import MqttSubscriber
lazy from pondcast.services.ingest.queue import IngestQueue
lazy from pondcast.services.ingest.service import IngestService

log = logging.getLogger(__name__)


class Service(Protocol):
    def start(self) -> None: ...

    def stop(self) -> None: ...


@dataclass(frozen=True, slots=True)
class RunningServer:
    http_url: str | None
    mqtt_address: str | None


def serve_until_stopped(data: Path, url: str | None, settings: Settings, stopping: threading.Event) -> None:
    notifier = OutageNotifier(SettingsCache(data, url))
    if database := wait_for_store(data, url, notifier, "alert" in settings.only, stopping):
        with closing(database), run_server(database, settings, notifier):
            stopping.wait()


@contextmanager
def run_server(
    database: Database, settings: Settings, notifier: OutageNotifier | None = None
) -> Iterator[RunningServer]:
    """An invalid setting raises before any service starts."""
    raise_open_file_limit()
    health, tls = Health(), _create_tls_context(settings)
    notifier = notifier or OutageNotifier(SettingsCache(database.data, database.url))
    services: list[Service] = [ChangeListener(database), OutageService(database, notifier, health)]
    with ExitStack() as stack:
        http = stack.enter_context(_open_listener("--http", settings.http)) if settings.http else None
        http_url = f"{'https' if tls else 'http'}://{_format_address(http)}" if http else None
        mqtt_address = None
        if "ingest" in settings.only:
            queue = IngestQueue(database, notifier)
            if settings.broker:
                subscriber = MqttSubscriber(database, queue, settings.broker, settings.mosquitto_logins)
                services.append(IngestService(database, queue, subscriber, subscriber, health))
            else:
                mqtt = stack.enter_context(_open_listener("--mqtt", settings.mqtt or DEFAULT_MQTT))
                broker, mqtt_address = EmbeddedBroker(database, queue, mqtt, tls), _format_address(mqtt)
                services.append(IngestService(database, queue, broker, broker, health))
        if "alert" in settings.only:
            public_url = settings.public_url or (http_url if "api" in settings.only else None)
            services.append(AlertService(database, public_url and public_url.rstrip("/"), health))
        if "forecast" in settings.only:
            forecast_pool, training_pool = (
                create_dask_pool(settings.dask) if settings.dask else create_local_pool(worker_count)
                for worker_count in (settings.workers, 1)
            )
            services.append(ForecastService(database, forecast_pool, training_pool, health))
        if http:
            allowed = settings.allow_private_channels
            state = AppState(
                database=database, health=health, notifier=notifier, allow_private_channels=allowed
            )
            app = create_app(state, with_api="api" in settings.only, allowed_origins=settings.allowed_origins)
            services.append(HttpService(app, state, http, settings.tls_cert, settings.tls_key))
        tune_interpreter()
        for service in services:
            service.start()
            stack.callback(service.stop)
        if http_url:
            log.info("HTTP is on %s", http_url)
        if mqtt_address:
            log.info("MQTT is on %s%s", mqtt_address, " with TLS" if tls else "")
        yield RunningServer(http_url, mqtt_address)


def _open_listener(option: str, address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit()) or int(port) > 65535:
        raise InvalidInputError(f"{option} must look like HOST:PORT, got {address!r}")
    host = host.strip("[]") or "127.0.0.1"
    try:
        listener = socket.create_server(
            (host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise PondcastError(
            f"cannot listen on {address} ({error.strerror}); choose another with {option}"
        ) from None
    # Inherited by each connection. Without it, a small reply can wait 40 ms for the peer's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener


def _format_address(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _create_tls_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key)
    except OSError as error:
        raise InvalidInputError(
            f"cannot load the certificate {settings.tls_cert} and its key: {error}"
        ) from None
    return context

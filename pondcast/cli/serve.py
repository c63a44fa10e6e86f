"""`pondcast serve` and `pondcast demo`."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from pondcast.cli.injection import inject_options
from pondcast.cli.options import DatabaseUrl, StoreAddress, define_setting, locate_store
from pondcast.cli.output import print_message
from pondcast.protocols.mqtt.url import parse_broker_url
from pondcast.server.logging import configure_logging
from pondcast.server.process import handle_stop_signals
from pondcast.server.settings import DEFAULT_HTTP, DEFAULT_MQTT, SERVICES, Settings
lazy from pondcast.server.app import serve_until_stopped
lazy from pondcast.server.demo import run_demo

Text = str | None


@inject_options(address=locate_store)
def serve_farms(
    address: StoreAddress,
    http: Annotated[
        Text, define_setting("http", "HOST:PORT", f"Default: {DEFAULT_HTTP}, with the API.")
    ] = None,
    mqtt: Annotated[
        Text, define_setting("mqtt", "HOST:PORT", f"Embedded broker. Default: {DEFAULT_MQTT}.")
    ] = None,
    broker: Annotated[
        Text, define_setting("broker", "URL", "External broker: mqtt://USER:PASSWORD@HOST.")
    ] = None,
    only: Annotated[str, define_setting("only", "LIST", "The services to run.")] = ",".join(SERVICES),
    public_url: Annotated[
        Text, define_setting("public-url", "URL", "Base of links in notifications.")
    ] = None,
    tls_cert: Annotated[
        Path | None, define_setting("tls-cert", "FILE", "Serve HTTP and MQTT over TLS.")
    ] = None,
    tls_key: Annotated[
        Path | None, define_setting("tls-key", "FILE", "The certificate's private key.")
    ] = None,
    mosquitto_logins: Annotated[
        Path | None,
        define_setting("mosquitto-logins", "DIR", "Write Mosquitto's password and ACL files here."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        define_setting("allow-origin", "ORIGIN", "A site that may call the API. Repeatable."),
    ] = None,
    allow_private_channels: Annotated[
        bool,
        define_setting("allow-private-channels", None, "Let admins add channels on this server's network."),
    ] = False,
    workers: Annotated[
        int | None, define_setting("workers", "N", "Forecasting processes. Default: up to 2.", min=1)
    ] = None,
    dask: Annotated[
        Text, define_setting("dask", "ADDRESS", "Train and forecast on this Dask cluster.")
    ] = None,
    log_format: Annotated[
        Literal["text", "json"], define_setting("log-format", None, "Of the log.")
    ] = "text",
) -> None:
    """Ingest readings, forecast, alert and serve the API."""
    stopping = handle_stop_signals()
    services = [name.strip().lower() for name in only.split(",")]
    settings = Settings(
        only=services,
        http=http or (DEFAULT_HTTP if "api" in services else None),
        mqtt=mqtt,
        broker=parse_broker_url(broker) if broker else None,
        mosquitto_logins=mosquitto_logins,
        public_url=public_url,
        tls_cert=tls_cert,
        tls_key=tls_key,
        allow_private_channels=allow_private_channels,
        allowed_origins=allow_origin or (),
        workers=workers or min(2, os.cpu_count() or 1),
        dask=dask,
    )
    configure_logging(log_format == "json")
    serve_until_stopped(*address, settings, stopping)


def serve_demo(
    http: Annotated[str, define_setting("http", "HOST:PORT", "The dashboard and the API.")] = DEFAULT_HTTP,
    mqtt: Annotated[str, define_setting("mqtt", "HOST:PORT", "The embedded broker.")] = "127.0.0.1:0",
    ponds: Annotated[int, Option(min=1, max=200, metavar="N")] = 8,
    data: Annotated[Path | None, define_setting("data", "DIR", "Parent of the demo's directory.")] = None,
    database: DatabaseUrl = None,
) -> None:
    """Run a simulated farm, live, in a temporary directory that is deleted on exit."""
    stopping = handle_stop_signals()
    print_message("Starting a simulated farm with two weeks of history. Ctrl-C stops it.")
    if database:
        print_message("The demo uses its own SQLite store, and ignores --database.")
    configure_logging()
    run_demo(data, http, mqtt, ponds, stopping)

"""A whole farm in one process: the services, a simulated gateway, and a webhook that logs each notification."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from pondcast.application import actuators, channels, farms, gateways, ponds, tokens
from pondcast.application.context import FarmContext
from pondcast.domain.auth import Role
from pondcast.domain.control import ActuatorKind
from pondcast.domain.farms import Farm
from pondcast.domain.history import Site
from pondcast.gateway_sim.clock import SimulationClock
from pondcast.gateway_sim.live import LiveFarm
from pondcast.gateway_sim.publisher import Publisher
from pondcast.migrations import open_store
from pondcast.models.catalog import SERVED_ENTRIES
from pondcast.protocols.mqtt.url import parse_broker_url
from pondcast.server.app import run_server
from pondcast.server.settings import Settings
from pondcast.store.database import Database
from pondcast.store.repositories.farms import PONDS
from pondcast.store.repositories.forecasts import get_current_forecasts

log = logging.getLogger(__name__)
SITE = Site(16.7, 81.1, "Asia/Kolkata")
GATEWAY = "demo-gateway"
HISTORY_DAYS = 14


def run_demo(parent: Path | None, http: str, mqtt: str, pond_count: int, stopping: threading.Event) -> None:
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="pondcast-demo-", dir=parent)))
        database = stack.enter_context(closing(open_store(directory)))
        webhook_url, now = stack.enter_context(_serve_webhook()), int(time.time())
        farm = Farm("demo", SITE.latitude, SITE.longitude, SITE.timezone, control=True, created_at=now)
        farm = farms.create_farm(database, replace(farm, heartbeat_url=webhook_url, heartbeat_trusted=True))
        context = FarmContext(database=database, farm=farm, now=now, actor="demo", trusted=True)
        secret = gateways.create_gateway(context, GATEWAY)
        token = tokens.create_token(context, "demo", Role.ADMIN)
        channels.create_channel(context, webhook_url, {"name": "terminal"})
        server = stack.enter_context(run_server(database, Settings(http=http, mqtt=mqtt)))
        print(
            f"Dashboard: {server.http_url}/#token={token}\n"
            f"API:       curl -H 'Authorization: Bearer {token}' {server.http_url}/api/v1/farms/demo/ponds\n"
            f"Commands:  pondcast pond list --farm demo --data {directory}",
            flush=True,
        )
        url = parse_broker_url(f"mqtt://{GATEWAY}:{secret}@{server.mqtt_address}")
        publisher = stack.enter_context(Publisher(url, stopping))
        live_farm = LiveFarm(publisher, SimulationClock(1, stopping), SITE, pond_count, HISTORY_DAYS, seed=0)
        live_farm.send_history(crashed_pond=min(2, pond_count - 1))
        publisher.on_command = live_farm.obey
        for pond in ponds.list_ponds(context):
            aerator = actuators.NewActuator(f"aerator-{pond.name}", ActuatorKind.AERATOR, GATEWAY, pond.name)
            actuators.create_actuator(context, aerator)
        _log_first_forecasts(database, stopping)
        live_farm.run()
        log.info("stopping")


def _log_first_forecasts(database: Database, stopping: threading.Event) -> None:
    pending, deadline = [entry for entry in SERVED_ENTRIES if not entry.sampled], time.monotonic() + 300
    log.info("training and forecasting with %s", ", ".join(entry.name for entry in pending))
    while pending and time.monotonic() < deadline and not stopping.wait(1):
        with database.connect() as connection:
            rows, now = PONDS.list_rows(connection), int(time.time())
            for entry in list(pending):
                if forecasts := get_current_forecasts(connection, rows, entry.metrics[0], [entry.name], now):
                    log.info("%s has forecasts for %d ponds", entry.name, len(forecasts))
                    pending.remove(entry)


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        log.info("notification to the farmer:\n    %s", text.replace("\n", "\n    "))
        self.do_GET()

    def do_GET(self) -> None:
        self.send_response_only(204)
        self.end_headers()


@contextmanager
def _serve_webhook() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _WebhookHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()

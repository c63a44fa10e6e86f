"""A deployment of real processes: pondcast, and optionally Mosquitto with pondcast's configuration."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import httpx
import pytest
from sqlalchemy import make_url
from typer.testing import CliRunner

from pondcast.application.channels import create_channel
from pondcast.application.farms import create_farm
from pondcast.application.gateways import create_gateway
from pondcast.application.tokens import create_token
from pondcast.cli import app
from pondcast.domain.auth import Role
from pondcast.domain.farms import Farm
from pondcast.domain.history import Site
from pondcast.gateway_sim.clock import SimulationClock
from pondcast.gateway_sim.live import LiveFarm
from pondcast.gateway_sim.publisher import Publisher
from pondcast.migrations import open_store
from pondcast.protocols.mqtt.url import parse_broker_url
from pondcast.store.repositories.readings_read import count_readings
from testkit.farm import build_context
from testkit.gateway import Gateway
from testkit.network import TcpProxy, is_listening, reserve_port
from testkit.processes import Process, Server, find_warnings, prepend_python_path
from testkit.waiting import wait_for_value, wait_until

ROOT = Path(__file__).parents[1]
# Set PONDCAST_TEST_COMMAND to test an installed copy.
COMMAND = (
    [os.environ["PONDCAST_TEST_COMMAND"]]
    if "PONDCAST_TEST_COMMAND" in os.environ
    else [sys.executable, "-m", "pondcast"]
)
MOSQUITTO = os.environ.get("PONDCAST_TEST_MOSQUITTO") or shutil.which("mosquitto")
STUBS_DIRECTORY = Path(__file__).with_name("stubs")
SITE = Site(16.7, 81.1, "Asia/Kolkata")

box_only = pytest.mark.parametrize("stack", ["box"], indirect=True)
company_only = pytest.mark.parametrize("stack", ["company"], indirect=True)


def get_stub_environment():
    """Returns environment variables under which a subprocess and its workers use the stub models."""
    return prepend_python_path(os.environ, STUBS_DIRECTORY)


def start_mosquitto(directory, port, source_root=ROOT):
    """Returns the process, and the options with which `pondcast serve` uses it."""
    (home := directory / "mosquitto").mkdir(exist_ok=True)
    command = [source_root / "deploy/mosquitto/run.sh", str(port)]
    process = Process(
        command, directory / "mosquitto.log", cwd=home, env=os.environ | {"MOSQUITTO": MOSQUITTO}
    )
    wait_until(lambda: is_listening(port) or not process.is_running)
    assert process.is_running, process.log.read_text()
    url = f"mqtt://pondcast:own-secret@127.0.0.1:{port}"
    return process, ["--broker", url, "--mosquitto-logins", str(home / "logins")]


class Stack:
    """The embedded broker and SQLite ("box") or, given `database_url`, Mosquitto and TimescaleDB ("company")."""

    def __init__(self, directory, database_url=None, proxy_database=False):
        self.directory, self.data_directory, self.is_company = (
            directory,
            directory / "data",
            database_url is not None,
        )
        self.mqtt_port, self.database = reserve_port(), open_store(self.data_directory, database_url)
        self.database_proxy, self.mosquitto, self.secrets = None, None, {}
        self._cleanup, self._log_numbers = ExitStack(), count(1)
        self._cleanup.callback(self.database.close)
        self.store_options = ["--data", str(self.data_directory)]
        self.broker_options = ["--mqtt", f"127.0.0.1:{self.mqtt_port}"]
        if database_url:
            address = make_url(database_url)
            if proxy_database:
                self.database_proxy = TcpProxy(address.host, address.port)
                self._cleanup.callback(self.database_proxy.close)
                address = address.set(port=self.database_proxy.port)
            self.store_options += ["--database", address.render_as_string(hide_password=False)]
            self.mosquitto, self.broker_options = start_mosquitto(directory, self.mqtt_port)
            self._cleanup.callback(self.mosquitto.kill)
        self.farm, self.token = self.add_farm("delta", "gw")

    def add_farm(self, name, gateway):
        """Returns the farm and an admin token. The gateway's secret is added to `secrets`."""
        farm = create_farm(self.database, Farm(name, SITE.latitude, SITE.longitude, SITE.timezone))
        context = build_context(self.database, farm)
        self.secrets[gateway] = create_gateway(context, gateway)
        return farm, create_token(context, "admin", Role.ADMIN)

    def add_channel(self, url, farm=None, **settings):
        create_channel(build_context(self.database, farm or self.farm), url, settings)

    def run_command(self, *arguments, check=True):
        command = [*COMMAND, *map(str, arguments), *self.store_options]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=self.directory)
        assert "Traceback" not in result.stderr
        assert not find_warnings(result.stderr)
        assert not check or result.returncode == 0, result.stderr
        return result

    def run_in_process(self, *arguments):
        """Runs a setup command without the startup time of a process. Returns its standard output."""
        result = CliRunner().invoke(app, [*map(str, arguments), *self.store_options], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def start_server(self, only="ingest,alert,api", *arguments, command=COMMAND, port=0, **popen_options):
        command = [*command, "serve", "--only", only, *self.store_options, *self.broker_options, *arguments]
        log = self.directory / f"serve-{next(self._log_numbers)}.log"
        server = Server(command, log, port, cwd=self.directory, **popen_options)
        self._cleanup.callback(server.kill)
        return server

    def start_process(self, *command, **popen_options):
        log = self.directory / f"process-{next(self._log_numbers)}.log"
        process = Process(list(map(str, command)), log, cwd=self.directory, **popen_options)
        self._cleanup.callback(process.kill)
        return process

    def start_gateway(self, name="gw", secret=None, **options):
        gateway = Gateway(self.mqtt_port, name, secret or self.secrets.get(name), **options)
        self._cleanup.callback(gateway.close)
        return gateway

    def publish_history(self, pond_count, days):
        """Equals `pondcast simulate --history DAYS --once`, without the startup time of a process."""
        stopping = threading.Event()
        with Publisher(parse_broker_url(self.get_broker_url()), stopping) as publisher:
            LiveFarm(publisher, SimulationClock(1, stopping), SITE, pond_count, days, seed=0).send_history()

    def get_broker_url(self, name="gw"):
        return f"mqtt://{name}:{self.secrets[name]}@127.0.0.1:{self.mqtt_port}"

    def create_api_client(self, server):
        client = httpx.Client(
            base_url=f"{server.url}/api/v1/farms/delta",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=60,
        )
        self._cleanup.callback(client.close)
        return client

    def count_readings(self):
        with self.database.connect() as connection:
            return count_readings(connection)

    def wait_for_reading_count(self, expected, timeout=60):
        wait_for_value(self.count_readings, expected, timeout)

    def find_logged_warnings(self):
        logs = sorted(self.directory.glob("*.log"))
        return [
            f"{log.name}: {line}" for log in logs for line in find_warnings(log.read_text(errors="replace"))
        ]

    def close(self):
        self._cleanup.close()

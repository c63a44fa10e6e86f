"""Runs the commands and settings of docker-compose.yml against real servers, without containers."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from testkit.processes import Server
from testkit.stack import COMMAND, ROOT, company_only, get_stub_environment
from testkit.waiting import wait_for_status

COMPOSE = os.environ.get("PONDCAST_TEST_COMPOSE") or shutil.which("docker-compose")
SERVER_NAMES = ("ingest", "alert", "forecast", "api")
MOSQUITTO_OPTIONS = ("-f", "docker-compose.yml", "-f", "deploy/compose.mosquitto.yml")
pytestmark = pytest.mark.skipif(not COMPOSE, reason="docker-compose is not installed")


def run_compose_config(*options, **variables):
    command = [
        COMPOSE,
        *options,
        "--env-file",
        os.devnull,
        "--profile",
        "simulator",
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)


def load_services(*options, **variables):
    result = run_compose_config(*options, DATABASE_PASSWORD="a", BROKER_PASSWORD="b", **variables)
    return json.loads(result.stdout)["services"]


def start_service(stack, name, service):
    local_addresses = {
        "postgresql://pondcast:a@timescaledb:5432/pondcast": stack.database.url,
        "mosquitto:1883": f"127.0.0.1:{stack.mqtt_port}",
        "ingest:1883": f"127.0.0.1:{stack.mqtt_port}",
        "0.0.0.0:1883": f"127.0.0.1:{stack.mqtt_port}",
        "/mosquitto/logins": str(stack.directory / "mosquitto/logins"),
        "0.0.0.0:8000": "127.0.0.1:0",
    }
    variables = json.dumps(service["environment"])
    for container_address, local_address in local_addresses.items():
        variables = variables.replace(container_address, local_address)
    command, log = [*COMMAND, *service["command"]], stack.directory / f"{name}.log"
    environment = get_stub_environment() | json.loads(variables)
    return Server(command, log, port=None, cwd=stack.directory, env=environment)


def test_passwords_have_no_default():
    assert "make .env" in run_compose_config().stderr


def test_ports_are_published_on_loopback_only():
    ports = [*service.get("ports", []) for service in load_services().values()]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_every_server_has_a_health_check():
    assert [name for name, service in load_services().items() if "healthcheck" not in service] == [
        "simulator"
    ]


@company_only
def test_mosquitto_override_replaces_the_embedded_broker(stack):
    services = load_services(*MOSQUITTO_OPTIONS)
    assert [name for name, service in services.items() if service.get("ports")] == ["api", "mosquitto"]
    with ExitStack() as cleanup:
        cleanup.callback((server := start_service(stack, "ingest", services["ingest"])).kill)
        server.wait_until_healthy()
        stack.start_gateway().wait_until_connected().publish_and_wait({"do": 6})
        stack.wait_for_reading_count(1)
    assert "pondcast:b" not in server.log.read_text()


@company_only
def test_services_forecast_and_alert_without_logging_secrets(stack, webhook):
    secret = stack.run_in_process("gateway", "add", "simulator", "--farm", "delta").strip()
    stack.add_channel(webhook.url)
    stack.mosquitto.kill()  # The ingest service listens on its port.
    services = load_services(SIMULATOR_SECRET=secret)
    with ExitStack() as cleanup:
        servers = {}
        for name in SERVER_NAMES:
            servers[name] = start_service(stack, name, services[name])
            cleanup.callback(servers[name].kill)
        for server in servers.values():
            assert httpx.get(f"{server.wait_until_healthy().url}/healthz").is_success
        cleanup.callback(start_service(stack, "simulator", services["simulator"]).kill)
        wait_for_status(stack.create_api_client(servers["api"]), "/ponds/1/forecast")
        stack.start_gateway().wait_until_connected().publish_and_wait({"do": 2.0})
        assert webhook.wait_for_alert("low_do", "gw")["value"] == 2.0
        logs = "".join(server.log.read_text() for server in servers.values())
    assert all(json.loads(line)["level"] for line in logs.splitlines())
    assert not any(text in logs for text in (secret, stack.token, "pondcast:a", webhook.url))

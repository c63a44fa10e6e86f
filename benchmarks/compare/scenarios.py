"""Each scenario is a context manager that prepares one version, and yields a function that measures one run.

Scenarios use only stable interfaces: the CLI, MQTT, the metric names and the table `probes`.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg

from benchmarks.compare.deployment import create_deployment
from benchmarks.scale.measurement import get_cpu_seconds, scale_count, wait_until_idle
from benchmarks.scale.publisher import publish_concurrently
from benchmarks.scale.workloads import WATER_CYCLES, WEATHER_CYCLES, build_packets, write_cycle_csv
from pondcast.domain.times import DAY, MINUTE
from testkit.gateway import Gateway
from testkit.waiting import wait_for_value, wait_until

INTAKE_FARMS, INTAKE_PONDS_PER_FARM, INTAKE_STEP_COUNT = [f"farm-{index}" for index in range(20)], 50, 60
FORECAST_FARM_COUNT, FORECAST_PONDS_PER_FARM, FORECAST_DAYS = 2, 400, 7
TRAINED_MODELS = ("pca-fnn-de", "wtd-lstm")
_TIMEOUT_SECONDS = 600


@dataclass(frozen=True, kw_only=True)
class Sample:
    count: int  # messages or forecasts
    seconds: float
    cpu_seconds: float
    postgres_cpu_seconds: float = 0


type Runner = Iterator[Callable[[], Sample]]


@contextmanager
def prepare_embedded_intake(source_root: Path, size: float) -> Runner:
    packets, message_count = _build_intake_workload(size)

    def measure_run() -> Sample:
        with create_deployment(source_root) as deployment:
            secrets = deployment.add_farms(INTAKE_FARMS)
            with deployment.run_server("ingest,alert") as server:
                start, cpu_start = time.perf_counter(), get_cpu_seconds(server.popen.pid)
                publish_concurrently(deployment.mqtt_port, secrets, packets)
                seconds, cpu_seconds = (
                    time.perf_counter() - start,
                    get_cpu_seconds(server.popen.pid) - cpu_start,
                )
                wait_for_value(
                    lambda: server.get_metric('pondcast_readings_total{outcome="added"}'), message_count
                )
        return Sample(count=message_count, seconds=seconds, cpu_seconds=cpu_seconds)

    yield measure_run


@contextmanager
def prepare_mosquitto_intake(source_root: Path, size: float) -> Runner:
    """The server is suspended while the backlog is published, so that the publisher does not compete for CPU."""
    packets, message_count = _build_intake_workload(size)

    def measure_run() -> Sample:
        with create_deployment(source_root, os.environ["PONDCAST_TEST_DATABASE"]) as deployment:
            secrets, port = deployment.add_farms(INTAKE_FARMS), deployment.mqtt_port
            with (
                deployment.run_server("ingest,alert") as server,
                psycopg.connect(deployment.database_url, autocommit=True) as connection,
            ):
                with closing(Gateway(port, INTAKE_FARMS[-1], secrets[INTAKE_FARMS[-1]])) as gateway:
                    gateway.wait_until_connected()  # Mosquitto has then loaded the password file.
                server.popen.send_signal(signal.SIGSTOP)
                publish_concurrently(port, secrets, packets)
                cpu_start, postgres_start = (
                    get_cpu_seconds(server.popen.pid),
                    _get_backend_cpu_seconds(connection),
                )
                start = time.perf_counter()
                server.popen.send_signal(signal.SIGCONT)
                wait_for_value(
                    lambda: connection.execute("SELECT sum(row_count) FROM probes").fetchone()[0],
                    message_count,
                    _TIMEOUT_SECONDS,
                    max_interval=0.05,
                )
                return Sample(
                    count=message_count,
                    seconds=time.perf_counter() - start,
                    cpu_seconds=get_cpu_seconds(server.popen.pid) - cpu_start,
                    postgres_cpu_seconds=_get_backend_cpu_seconds(connection) - postgres_start,
                )

    yield measure_run


@contextmanager
def prepare_forecast_round(source_root: Path, size: float) -> Runner:
    """Trains once. Each run is the first round after a start; its CPU time includes the server's startup."""
    farms = [f"farm-{index}" for index in range(scale_count(FORECAST_FARM_COUNT, size))]
    ponds, now = range(scale_count(FORECAST_PONDS_PER_FARM, size)), int(time.time())
    timestamps = range(now - FORECAST_DAYS * DAY, now + 1, 20 * MINUTE)
    with create_deployment(source_root) as deployment:
        deployment.add_farms(farms)
        paths = [
            write_cycle_csv(deployment.directory / "water.csv", WATER_CYCLES, ponds, timestamps),
            write_cycle_csv(deployment.directory / "weather.csv", WEATHER_CYCLES, [""], timestamps),
        ]
        deployment.run_commands([["import", path, "--farm", farm] for farm in farms for path in paths])
        pond_count = len(farms) * len(ponds)
        counters = [f'pondcast_forecasts_total{{model="{model}"}}' for model in TRAINED_MODELS]
        with deployment.run_server("forecast") as server:
            wait_until(lambda: min(map(server.get_metric, counters)) >= pond_count, _TIMEOUT_SECONDS)
            wait_until_idle(server.popen.pid)

        def measure_run() -> Sample:
            with deployment.run_server("forecast") as server:
                seconds = wait_until(
                    lambda: server.get_metric("pondcast_forecast_round_seconds"), _TIMEOUT_SECONDS
                )
                cpu_seconds = get_cpu_seconds(server.popen.pid)
                assert min(map(server.get_metric, counters)) >= pond_count, server.log.read_text()
                count = round(server.get_metric("pondcast_forecasts_total"))
                return Sample(count=count, seconds=seconds, cpu_seconds=cpu_seconds)

        yield measure_run


def _build_intake_workload(size: float) -> tuple[dict[str, list[bytes]], int]:
    packets = build_packets(INTAKE_FARMS, INTAKE_PONDS_PER_FARM, scale_count(INTAKE_STEP_COUNT, size))
    return packets, sum(map(len, packets.values()))


def _get_backend_cpu_seconds(connection: psycopg.Connection) -> float:
    """Sums the other sessions of this database. The PostgreSQL server must run on this host."""
    query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    total = 0.0
    for (pid,) in connection.execute(query):
        with suppress(psutil.NoSuchProcess):
            total += get_cpu_seconds(pid)
    return total


SCENARIOS = {
    "embedded": ("Messages, embedded broker to SQLite", prepare_embedded_intake),
    "mosquitto": ("Messages, Mosquitto to TimescaleDB", prepare_mosquitto_intake),
    "round": ("Forecasts of one round, on SQLite", prepare_forecast_round),
}

"""Messages per second and bytes per value, with authentication, alerting and acknowledgement after commit."""

import subprocess
import sys
import time

from sqlalchemy import text

from benchmarks.scale.farms import QUANTITIES, count_probe_rows, create_stack
from benchmarks.scale.measurement import Rows, scale_count
from benchmarks.scale.publisher import publish_concurrently
from benchmarks.scale.workloads import build_packets
from testkit.network import is_listening, reserve_port
from testkit.stack import ROOT, Stack
from testkit.waiting import wait_for_value, wait_until

FARM_COUNT, PONDS_PER_FARM, STEP_COUNT = 20, 50, 150
_BASELINE_COMMAND = [sys.executable, ROOT / "benchmarks/scale/baselines.py"]
_AMQTT_MESSAGE_COUNT = 4000


def measure_mosquitto(size: float) -> Rows:
    """Both subscribers drain a backlog, so that the publisher uses no CPU during the measurement."""
    with create_stack("TimescaleDB") as stack:
        packets, message_count = _prepare_workload(stack, size)
        server = stack.start_server("ingest,alert").wait_until_healthy()
        stack.start_gateway(f"gw-{FARM_COUNT - 1}").wait_until_connected().close()
        server.stop()
        publish_concurrently(stack.mqtt_port, stack.secrets, packets)
        server.start()
        initial_count, start = wait_until(lambda: count_probe_rows(stack)), time.perf_counter()
        wait_for_value(lambda: count_probe_rows(stack), message_count, 600, max_interval=0.05)
        rate = (message_count - initial_count) / (time.perf_counter() - start)
        server.stop()

        _start_subscriber(stack.mqtt_port, 0, version=5).communicate()
        publish_concurrently(stack.mqtt_port, stack.secrets, packets)
        output, _ = _start_subscriber(stack.mqtt_port, message_count, version=5).communicate()
        baseline_rate = message_count / float(output.replace("ready", ""))
        baseline = f"{baseline_rate:,.0f}/s, paho discarding messages"
        yield "Mosquitto to TimescaleDB", f"{rate:,.0f}/s", baseline, f"{rate / baseline_rate:.2f}"
        with stack.database.connect() as connection:
            byte_count = connection.scalar(text("SELECT hypertable_size('readings')"))
        yield "Storage on TimescaleDB, indexes included", _format_storage(byte_count, message_count)


def measure_embedded_broker(size: float) -> Rows:
    with create_stack("SQLite") as stack:
        packets, message_count = _prepare_workload(stack, size)
        server = stack.start_server("ingest,alert").wait_until_healthy()
        start = time.perf_counter()
        publish_concurrently(stack.mqtt_port, stack.secrets, packets)
        rate = message_count / (time.perf_counter() - start)
        assert count_probe_rows(stack) == message_count
        server.stop()
        with stack.database.begin() as connection:
            byte_count = connection.scalar(text("PRAGMA page_count")) * connection.scalar(
                text("PRAGMA page_size")
            )
        baseline_rate = max(
            _measure_amqtt_rate(stack, packets, gateway_count, window)
            for gateway_count in (1, FARM_COUNT)
            for window in (1, 20)
        )
        baseline = f"{baseline_rate:,.0f}/s, amqtt relaying"
        yield "Embedded broker to SQLite", f"{rate:,.0f}/s", baseline, f"{rate / baseline_rate:.1f}"
        yield "Storage on SQLite, the whole file", _format_storage(byte_count, message_count)


def _prepare_workload(stack: Stack, size: float) -> tuple[dict[str, list[bytes]], int]:
    """Adds the farms. Returns each gateway's packets, and their total count."""
    for index in range(1, FARM_COUNT):
        stack.add_farm(f"farm-{index}", f"gw-{index}")
    packets = build_packets(stack.secrets, PONDS_PER_FARM, scale_count(STEP_COUNT, size))
    return packets, sum(map(len, packets.values()))


def _format_storage(byte_count: int, message_count: int) -> str:
    return f"{byte_count / message_count / len(QUANTITIES):.1f} bytes a value"


def _start_subscriber(port: int, message_count: int, version: int) -> subprocess.Popen[str]:
    command = [*_BASELINE_COMMAND, "subscriber", str(port), str(message_count), str(version)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def _measure_amqtt_rate(
    stack: Stack, packets: dict[str, list[bytes]], gateway_count: int, window: int
) -> float:
    """amqtt acknowledges before it relays. Under some loads it never relays its backlog, which gives 0."""
    subset = {
        name: packets[name][: _AMQTT_MESSAGE_COUNT // gateway_count] for name in [*packets][:gateway_count]
    }
    port, message_count = reserve_port(), sum(map(len, subset.values()))
    broker = stack.start_process(*_BASELINE_COMMAND, "amqtt", port)
    wait_until(lambda: is_listening(port) or not broker.is_running)
    assert broker.is_running, broker.log.read_text()
    subscriber = _start_subscriber(port, message_count, version=3)
    subscriber.stdout.readline()
    try:
        publish_concurrently(port, stack.secrets, subset, window)
        return message_count / float(subscriber.communicate(timeout=15)[0])
    except subprocess.TimeoutExpired:
        return 0
    finally:
        subscriber.kill()
        broker.kill()

"""A forecast round for 10,000 ponds, first alone, then during a backfill and a stream of low readings."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from itertools import count
from multiprocessing import active_children

import numpy as np
from sqlalchemy import select

from benchmarks.scale.farms import count_probe_rows, create_stack, insert_readings, replicate_forecasts
from benchmarks.scale.measurement import (
    Row,
    Rows,
    get_cpu_seconds,
    get_resident_megabytes,
    scale_count,
    wait_until_idle,
)
from benchmarks.scale.publisher import encode_readings, publish_packets
from benchmarks.scale.workloads import build_reading
from pondcast.domain.farms import Farm
from pondcast.domain.times import DAY
from pondcast.gateway_sim.random_processes import STEP
from pondcast.services.forecast.scheduler import ForecastScheduler
from pondcast.services.forecast.worker_pool import create_local_pool
from pondcast.store import schema
from testkit.processes import Server
from testkit.stack import Stack
from testkit.waiting import wait_for_value, wait_until
from testkit.webhook import Webhook

FARM_COUNT, PONDS_PER_FARM, DAYS = 200, 50, 14
LOW_READINGS_PER_SECOND, LOW_DO = 5, 0.9


def measure_forecast_round(size: float) -> Rows:
    farm_count = scale_count(FARM_COUNT, size, minimum=3)
    with create_stack("TimescaleDB") as stack, closing(create_local_pool(2)) as forecast_pool:
        insert_readings(stack, stack.farm.id, PONDS_PER_FARM, DAYS)
        with closing(create_local_pool(1)) as training_pool:
            scheduler = ForecastScheduler(stack.database, forecast_pool, training_pool)
            # The scheduler debounces, so a new farm is not trained by the first call.
            wait_until(lambda: scheduler.train(int(time.time())) or active_children(), 600)
            cpu_seconds = sum(get_cpu_seconds(worker.pid) for worker in active_children())
        label = f"A day's training, {farm_count} times one farm's"
        yield label, f"{farm_count * cpu_seconds / 60:.0f} CPU-minutes"

        farms = {
            f"gw-{index}": stack.add_farm(f"farm-{index}", f"gw-{index}")[0] for index in range(1, farm_count)
        }
        (weights_directory,) = stack.data_directory.glob("models/*/*")
        for farm in farms.values():
            insert_readings(stack, farm.id, PONDS_PER_FARM, DAYS)
            shutil.copytree(weights_directory, weights_directory.with_name(str(farm.id)))
        scheduler.run_round(int(time.time()))
        replicate_forecasts(stack)

        servers = [stack.start_server(service).wait_until_healthy() for service in ("ingest", "alert")]
        wait_until_idle(servers[-1].popen.pid)  # The alert service first evaluates every pond.
        # Workers exit between rounds, so each round includes their startup.
        wait_until(lambda: forecast_pool.stop_if_idle() or not active_children())
        yield _measure_round(stack, scheduler, servers, farm_count * PONDS_PER_FARM)
        yield _measure_notification_latency(stack, scheduler, farms)


def _measure_round(stack: Stack, scheduler: ForecastScheduler, servers: list[Server], pond_count: int) -> Row:
    start, now, peak_megabytes = time.perf_counter(), int(time.time()), 0.0
    with ThreadPoolExecutor() as executor:
        round_future = executor.submit(scheduler.run_round, now)
        while wait([round_future], timeout=0.25).not_done:
            processes = [*active_children(), *(server.popen for server in servers)]
            peak_megabytes = max(
                peak_megabytes, sum(get_resident_megabytes(process.pid) for process in processes)
            )
        round_future.result()
    seconds = time.perf_counter() - start
    with stack.database.connect() as connection:
        pond_ids = connection.scalars(select(schema.forecasts.c.pond_id).filter_by(issued_at=now)).all()
    assert (scheduler.failures, len(set(pond_ids))) == ([], pond_count)
    label = f"A round: {len(pond_ids):,} forecasts for {pond_count:,} ponds"
    return label, f"{seconds:.0f} s, {peak_megabytes:,.0f} MB"


def _measure_notification_latency(stack: Stack, scheduler: ForecastScheduler, farms: dict[str, Farm]) -> Row:
    """`farms` is keyed by gateway name."""
    webhook, publish_times, stopping = Webhook(), {}, threading.Event()
    for farm in farms.values():
        stack.add_channel(webhook.url, farm)
    with ThreadPoolExecutor() as executor:
        backfill_future = executor.submit(_run_backfill, stack, stopping)
        round_future = executor.submit(scheduler.run_round, int(time.time()))
        for pond, gateway in ((str(pond), gateway) for pond in range(PONDS_PER_FARM) for gateway in farms):
            packets = encode_readings(gateway, [{"pond": pond, "do": LOW_DO}])
            publish_times[farms[gateway].name, pond] = time.time()
            publish_packets(stack.mqtt_port, gateway, stack.secrets[gateway], packets)
            if wait([round_future], timeout=1 / LOW_READINGS_PER_SECOND).done:
                break
        stopping.set()
        round_future.result()

    def get_arrival_times() -> dict[tuple[str, str], float]:
        return {
            (message["farm"], alert["pond"]): call.received_at
            for call, message in reversed(list(zip(webhook.calls, webhook.messages, strict=False)))
            for alert in message["alerts"]
            if alert["kind"] == "low_do" and alert["value"] == LOW_DO
        }

    wait_for_value(lambda: publish_times.keys() - get_arrival_times().keys(), set())
    webhook.stop()
    arrival_times = get_arrival_times()
    latencies = [arrival_times[key] - publish_time for key, publish_time in publish_times.items()]
    median, percentile_99 = np.percentile(latencies, [50, 99])
    return (
        f"{len(latencies)} lows to a webhook, during a round and a backfill of {backfill_future.result():,} readings",
        f"{percentile_99:.2f} s at the 99th percentile, {median:.2f} s at the median",
    )


def _run_backfill(stack: Stack, stopping: threading.Event) -> int:
    """Publishes ever older days, with one day unstored at any time. Returns the number of readings."""
    end = int(time.time()) - (DAYS + 1) * DAY
    initial_count, published_count = count_probe_rows(stack, farm_id=stack.farm.id), 0
    for day_end in count(end, -DAY):
        if stopping.is_set():
            break
        timestamps = range(day_end - DAY, day_end, STEP)
        readings = [
            build_reading(pond, timestamp) for timestamp in timestamps for pond in range(PONDS_PER_FARM)
        ]
        publish_packets(stack.mqtt_port, "gw", stack.secrets["gw"], encode_readings("gw", readings))
        expected = initial_count + published_count
        wait_until(lambda expected=expected: count_probe_rows(stack, farm_id=stack.farm.id) >= expected)
        published_count += len(readings)
    return published_count

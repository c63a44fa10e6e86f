"""A 20-pond farm on one host: startup time, time to the first forecasts, and memory."""

import time

import psutil

from benchmarks.scale.farms import create_stack, insert_readings
from benchmarks.scale.measurement import Rows, get_resident_megabytes, scale_count, wait_until_idle
from pondcast.server.settings import SERVICES
from testkit.waiting import wait_until

POND_COUNT, DAYS = 20, 60


def measure_single_host(size: float) -> Rows:
    with create_stack("SQLite") as stack:
        insert_readings(stack, stack.farm.id, pond_count := scale_count(POND_COUNT, size, minimum=2), DAYS)
        start, peak_megabytes = time.perf_counter(), 0.0
        server = stack.start_server(",".join(SERVICES))
        api, pid = stack.create_api_client(server.wait_until_healthy()), server.popen.pid
        api.get("/ponds").raise_for_status()
        yield f"One box, {pond_count} ponds: serving after", f"{time.perf_counter() - start:.1f} s"

        def has_forecast(model: str) -> bool:
            nonlocal peak_megabytes
            peak_megabytes = max(peak_megabytes, get_resident_megabytes(pid))
            return api.get(f"/ponds/1/forecast?model={model}").is_success

        wait_until(lambda: has_forecast("pondnet"))
        yield "– the first forecast after", f"{time.perf_counter() - start:.0f} s"
        wait_until(lambda: all(map(has_forecast, ("pca-fnn-de", "wtd-lstm", "pca-lstm"))), 300)
        yield (
            "– every model trained after",
            f"{time.perf_counter() - start:.0f} s, in {peak_megabytes:,.0f} MB",
        )
        wait_until_idle(pid)
        # The idle workers exit, and only multiprocessing's resource tracker remains.
        wait_until(lambda: len(psutil.Process(pid).children()) <= 1, 300)
        cpu_percent = psutil.Process(pid).cpu_percent(10)
        yield "– idle", f"{get_resident_megabytes(pid):.0f} MB, {cpu_percent:.1f}% of a core"

"""CPU time for one pond's forecast in a batch of 100: pondnet beside amazon/chronos-2, on one thread.

Chronos is no dependency of pondcast, so this runs in an environment of its own:

    python -m venv /tmp/chronos && /tmp/chronos/bin/pip install torch chronos-forecasting
    /tmp/chronos/bin/python -m benchmarks.pondnet_speed
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from chronos import Chronos2Pipeline

from pondcast.domain.history import History, Site, build_history
from pondcast.domain.scoring import QUANTILE_LEVELS
from pondcast.domain.times import DAY
from pondcast.gateway_sim.farm import SimulatedFarm
from pondcast.gateway_sim.random_processes import STEP
from pondcast.models import run
from pondcast.models.pondnet.panel import CONTEXT_DAYS, CONTEXT_LENGTH, METRICS
from pondcast.models.preprocessing.windows import STEPS_PER_DAY, resample_half_hourly

POND_COUNT = 100
SITE = Site(16.7, 81.1, "Asia/Kolkata")
NOW = 1799087400


def measure_min_cpu_ms(function: Callable[[], object], repeats: int) -> float:
    durations = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return 1000 * min(durations) / POND_COUNT


def build_chronos_tasks(history: History) -> list[dict[str, object]]:
    """Each pond's three metrics over 14 days on a half-hour grid, with the past sun and wind."""
    weather = {
        name: resample_half_hourly(history.weather, name, NOW, CONTEXT_LENGTH)
        for name in ("solar", "wind_speed")
    }
    return [
        {
            "target": np.array(
                [resample_half_hourly(pond.sensors, name, NOW, CONTEXT_LENGTH) for name in METRICS]
            ),
            "past_covariates": {name: values.copy() for name, values in weather.items()},
        }
        for pond in history.ponds.values()
    ]


def main() -> None:
    torch.set_num_threads(1)
    farm = SimulatedFarm(SITE, POND_COUNT, NOW - CONTEXT_DAYS * DAY)
    history = build_history(
        SITE, (reading for _ in range(CONTEXT_DAYS * DAY // STEP) for reading in farm.step())
    )
    weights = run.train_model("pondnet", history, NOW)
    # From raw readings to finished forecasts. Chronos's time excludes resampling.
    pondnet_ms = measure_min_cpu_ms(
        lambda: run.compute_forecasts("pondnet", weights, history, NOW), repeats=10
    )
    print(f"pondnet    {pondnet_ms:8.3f} CPU-ms a pond")
    training = POND_COUNT * measure_min_cpu_ms(lambda: run.train_model("pondnet", history, NOW), repeats=1)
    print(f"  training {training:8.0f} CPU-ms a farm")

    # Where the processor has bfloat16, that is Chronos's fastest; elsewhere it is far slower.
    has_bfloat16 = bool({"avx512_bf16", "amx_bf16", "bf16"} & set(Path("/proc/cpuinfo").read_text().split()))
    pipeline = Chronos2Pipeline.from_pretrained(
        "amazon/chronos-2", dtype=torch.bfloat16 if has_bfloat16 else torch.float32
    )
    forecast = partial(
        pipeline.predict_quantiles, build_chronos_tasks(history), STEPS_PER_DAY, QUANTILE_LEVELS.tolist()
    )
    # The fastest batch size depends on the processor's caches.
    chronos_ms = min(measure_min_cpu_ms(partial(forecast, batch_size=size), repeats=1) for size in (20, 256))
    print(f"chronos-2  {chronos_ms:8.3f} CPU-ms a pond: {chronos_ms / pondnet_ms:.0f} times as much")


if __name__ == "__main__":
    main()

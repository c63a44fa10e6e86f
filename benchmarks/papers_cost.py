"""CPU time of each model's training, and of its forecast for one pond, on farms of 2 and 500 ponds.

OMP_NUM_THREADS=1 python -m benchmarks.papers_cost
"""

import time

from pondcast.domain.times import MINUTE
from pondcast.models import run
from pondcast.models.catalog import CATALOG
from testkit.histories import NOW, build_farm_history

BATCH_SIZE = 50


def main() -> None:
    small, large = (
        build_farm_history(days=3, samples=12),
        build_farm_history(days=30, ponds=500, every=10 * MINUTE, samples=30),
    )
    batch = build_farm_history(days=30, ponds=BATCH_SIZE, every=10 * MINUTE, samples=30)
    print("| Model | Train 2 ponds, 3 days (s) | Train 500 ponds, 30 days (s) | Forecast (ms a pond) |")
    print("|---|---|---|---|")
    for model in CATALOG:
        run.train_model(model, small, NOW)  # Loads the model's libraries.
        timestamps = [time.process_time()]
        for history in (small, large):
            weights = run.train_model(model, history, NOW)
            timestamps.append(time.process_time())
        for _ in range(10):
            run.compute_forecasts(model, weights, batch, NOW)
        seconds_per_pond = (time.process_time() - timestamps[2]) / (10 * BATCH_SIZE)
        small_seconds, large_seconds = timestamps[1] - timestamps[0], timestamps[2] - timestamps[1]
        print(f"| {model} | {small_seconds:.1f} | {large_seconds:.1f} | {1000 * seconds_per_pond:.2f} |")


if __name__ == "__main__":
    main()

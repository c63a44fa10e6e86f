"""Rebuild pondnet's shipped weights from simulated ponds and the measured training rows."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from pondcast.domain.times import DAY
from pondcast.models.pondnet.network import SHIPPED_WEIGHTS_PATH, Ensemble, serialize_ensemble
from training.datasets import (
    DATA_DIRECTORY,
    PRETRAINING_DATASETS,
    VALIDATION_DAYS,
    build_measured_datasets,
    load_dataset,
)
from training.recipe import MEMBER_COUNT, train_member


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=DATA_DIRECTORY, help="the directory of measured datasets"
    )
    parser.add_argument("--out", type=Path, default=SHIPPED_WEIGHTS_PATH)
    parser.add_argument("--jobs", type=int, default=2, help="processes; the weights do not depend on it")
    parser.add_argument("--scale", type=float, default=1.0, help="fraction of the default ponds and steps")
    parser.add_argument("--hold-out", action="store_true", help="also exclude the validation days")
    args = parser.parse_args()
    if missing := [name for name in PRETRAINING_DATASETS if not (args.data / name).is_dir()]:
        sys.exit(f"{args.data} lacks the datasets {' and '.join(missing)}; pass their directory with --data")

    measured = {}
    for name in PRETRAINING_DATASETS:
        dataset = load_dataset(args.data / name)
        held_out = VALIDATION_DAYS[name] * DAY if args.hold_out else 0
        measured[name] = build_measured_datasets(dataset.history, dataset.test_start - held_out)
    # One thread per member, in NumPy too, makes the summation order deterministic.
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        members = list(pool.map(partial(train_member, measured, args.scale), range(MEMBER_COUNT)))
    args.out.write_bytes(serialize_ensemble(Ensemble(members)))
    print(args.out)


if __name__ == "__main__":
    main()

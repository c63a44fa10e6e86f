"""Runs the fault campaign on both stacks. Requires root, and `source .ci/services`."""

import argparse
import statistics
import sys
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from testkit.campaign import run_campaign
from testkit.faults import BROKER_KILL_FAULT


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="on each stack")
    parser.add_argument("--concurrent", type=int, default=2, help="faults in each round")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stack", choices=["box", "company"], action="append")
    options = parser.parse_args()
    log, has_failed = partial(print, file=sys.stderr), False
    for stack_name in options.stack or ["box", "company"]:
        log(f"the logs are in {(directory := Path(mkdtemp(prefix='pondcast-faults-')))}")
        result = run_campaign(
            directory,
            stack_name == "company",
            options.faults,
            options.seed,
            log,
            concurrent_count=options.concurrent,
        )
        print(
            f"{stack_name}: {result.fault_counts.total()} faults, {result.acknowledged_count:,} readings acknowledged, "
            f"{result.lost_count} lost, {result.duplicated_count} duplicated, {result.misdated_count} misdated; "
            f"{result.broker_lost_count} lost by the broker in {result.fault_counts[BROKER_KILL_FAULT]} kills; "
            f"recovery in {statistics.median(result.recovery_seconds):.1f} s, "
            f"at most {max(result.recovery_seconds):.1f}"
        )
        has_failed |= bool(result.lost_count or result.duplicated_count or result.misdated_count)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()

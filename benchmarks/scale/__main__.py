"""Prints throughput, latency and memory. Requires `source .ci/services` and `pip install '.[bench]'`."""

import argparse

from benchmarks.scale import intake, interfaces, queries, rounds, single_host

BENCHMARKS = {
    "mosquitto": intake.measure_mosquitto,
    "embedded": intake.measure_embedded_broker,
    "round": rounds.measure_forecast_round,
    "queries": queries.measure_queries,
    "box": single_host.measure_single_host,
    "interfaces": interfaces.measure_interfaces,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS, action="append", help="default: all")
    parser.add_argument("--size", type=float, default=1, help="multiplies the size of each workload")
    options = parser.parse_args()
    print("| Work | Measured | Reference | Ratio |\n|---|---|---|---|")
    for name in options.only or BENCHMARKS:
        for row in BENCHMARKS[name](options.size):
            print("|", " | ".join([*row, "", ""][:4]), "|", flush=True)


if __name__ == "__main__":
    main()

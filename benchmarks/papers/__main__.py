"""Compare each published model with its paper's baselines, by its paper's measures, on real ponds.

    python -m benchmarks.papers [--seeds 3] [--only water_temp oxygen samples] [--cases DIRECTORY]

Prints Markdown tables of the mean ± the standard deviation over the seeds.
"""

import argparse
import sys
import time
from pathlib import Path

from benchmarks.papers import oxygen, samples, water_temp
from training.datasets import DATA_DIRECTORY

COMPARISONS = {"water_temp": water_temp, "oxygen": oxygen, "samples": samples}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--cases", type=Path, default=DATA_DIRECTORY)
    args = parser.parse_args()
    if not args.cases.is_dir():
        sys.exit(f"{args.cases} is not a directory; pass the directory of the datasets with --cases")
    for name in args.only:
        COMPARISONS[name].compare_models(args.cases, range(args.seeds))
    print(f"{time.process_time():.0f} s of CPU time", file=sys.stderr)


if __name__ == "__main__":
    main()

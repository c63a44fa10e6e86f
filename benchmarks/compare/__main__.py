"""Compares MQTT intake and a forecast round of the working tree with those of COMMIT, in interleaved runs.

Requires `source .ci/services`. Both versions run on this interpreter and its installed libraries.
"""

import argparse
import io
import statistics
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.compare.scenarios import SCENARIOS, Sample
from testkit.stack import ROOT


def export_commit(commit: str, directory: Path) -> Path:
    result = subprocess.run(["git", "archive", "--end-of-options", commit], cwd=ROOT, capture_output=True)
    if result.returncode:
        sys.exit(f"cannot export commit {commit}: {result.stderr.decode().strip()}")
    with tarfile.open(fileobj=io.BytesIO(result.stdout)) as archive:
        archive.extractall(directory)
    return directory


def collect_samples(runners: dict[str, Callable[[], Sample]], run_count: int) -> dict[str, list[Sample]]:
    """Reverses the order on every run, so that a drift in the machine's speed favours neither version."""
    samples: dict[str, list[Sample]] = {version: [] for version in runners}
    for index in range(run_count):
        for version in reversed(runners) if index % 2 else runners:
            samples[version].append(sample := runners[version]())
            print(f"{version}: {sample.count:,} in {sample.seconds:.2f} s", file=sys.stderr)
    return samples


def format_rows(label: str, samples_by_version: dict[str, list[Sample]]) -> Iterator[str]:
    baseline_rate = None
    for version, samples in samples_by_version.items():
        rates = [sample.count / sample.seconds for sample in samples]
        rate = statistics.median(rates)
        baseline_rate = baseline_rate or rate
        cells = [
            label,
            version,
            f"{statistics.median(sample.count for sample in samples):,.0f}",
            f"{rate:,.0f} ({min(rates):,.0f} to {max(rates):,.0f})",
            f"{rate / baseline_rate:.2f}",
            f"{statistics.median(sample.cpu_seconds for sample in samples):.2f}",
            f"{statistics.median(sample.postgres_cpu_seconds for sample in samples):.2f}",
        ]
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("commit", metavar="COMMIT")
    parser.add_argument("--only", choices=SCENARIOS, action="append", help="default: all")
    parser.add_argument("--runs", type=int, default=3, help="of each version; the table shows medians")
    parser.add_argument("--size", type=float, default=1, help="multiplies the size of each workload")
    options = parser.parse_args()
    if options.runs < 1 or options.size <= 0:
        parser.error(f"--runs and --size must be positive, got {options.runs} and {options.size:g}")
    with TemporaryDirectory() as directory:
        source_roots = {options.commit: export_commit(options.commit, Path(directory)), "working tree": ROOT}
        print("| Work | Version | Count | Per second | Ratio | pondcast CPU (s) | PostgreSQL CPU (s) |")
        print("|---" * 7 + "|", flush=True)
        for name in options.only or SCENARIOS:
            label, prepare_scenario = SCENARIOS[name]
            with ExitStack() as cleanup:
                runners = {
                    version: cleanup.enter_context(prepare_scenario(source_root, options.size))
                    for version, source_root in source_roots.items()
                }
                samples = collect_samples(runners, options.runs)
            print(*format_rows(label, samples), sep="\n", flush=True)


if __name__ == "__main__":
    main()

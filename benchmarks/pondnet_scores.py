"""pondnet's scores on the measured datasets, through `pondcast backtest` and the datasets' scorer.

python -m benchmarks.pondnet_scores
"""

import argparse
import json
import shutil
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from training.datasets import DATA_DIRECTORY, VALIDATION_DAYS

ERROR_MEASURES = ("do.pinball", "do.night_min_mae", "do.false_at_90", "water_temp.mae", "ph.mae")


def create_validation_dataset(dataset: Path, temporary_directory: Path) -> Path:
    """Copy `dataset` up to its test split, with the validation split as the scored period."""
    metadata = json.loads((dataset / "case.json").read_text())
    end = datetime.fromisoformat(metadata["test_from"])
    copy = temporary_directory / dataset.name
    copy.mkdir()
    for path in dataset.glob("weather.csv"):
        shutil.copyfile(path, copy / path.name)
    header, *rows = (dataset / "readings.csv").read_text().splitlines(keepends=True)
    column = header.split(",").index("time")
    earlier = (row for row in rows if datetime.fromisoformat(row.split(",")[column]) < end)
    (copy / "readings.csv").write_text(header + "".join(earlier))
    start = end - timedelta(days=VALIDATION_DAYS[dataset.name])
    (copy / "case.json").write_text(json.dumps(metadata | {"test_from": start.isoformat()}))
    return copy


def run_backtest(dataset: Path, scorer: Path, temporary_directory: Path) -> dict[str, float]:
    metadata = json.loads((dataset / "case.json").read_text())
    forecasts = temporary_directory / f"{dataset.name}.csv"
    options = [f"--{name}={metadata[name]}" for name in ("latitude", "longitude", "timezone")]
    options += [f"--from={metadata['test_from']}", "--model=pondnet", f"--out={forecasts}"]
    if (dataset / "weather.csv").exists():
        options.append(f"--weather={dataset / 'weather.csv'}")
    pondcast = Path(sys.executable).with_name("pondcast")
    subprocess.run([pondcast, "backtest", dataset / "readings.csv", *options], check=True, stdout=sys.stderr)
    return dict(json.loads(subprocess.check_output([sys.executable, scorer, dataset, forecasts, "--json"])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=DATA_DIRECTORY, help="the directory of measured datasets"
    )
    parser.add_argument("--validation", action="store_true", help="score the days before the test days")
    args = parser.parse_args()
    data, scores = args.data.resolve(), {}
    with TemporaryDirectory() as temporary_directory:
        for name in VALIDATION_DAYS:
            dataset = (
                create_validation_dataset(data / name, Path(temporary_directory))
                if args.validation
                else data / name
            )
            scores[name] = run_backtest(
                dataset, data.parent / "bench" / "score.py", Path(temporary_directory)
            )
    if args.validation:  # these days have no reference scores
        print(json.dumps(scores, indent=1))
        return
    anchors = {name: json.loads((data / name / "anchors.json").read_text()).values() for name in scores}

    print("| Score (ratio to the best reference model) |", " | ".join(scores), "| Geometric mean |")
    print("|---" * (len(scores) + 2) + "|")
    for error in ERROR_MEASURES:
        ratios = {
            name: result[error] / min(anchor[error] for anchor in anchors[name])
            for name, result in scores.items()
            if error in result
        }
        cells = [
            f"{scores[name][error]:.3f} ({ratios[name]:.3f})" if name in ratios else "" for name in scores
        ]
        print(f"| `{error}` |", " | ".join(cells), f"| {geometric_mean(ratios.values()):.3f} |")
    print(
        "| `do.cover_80` |", " | ".join(f"{result['do.cover_80']:.3f}" for result in scores.values()), "| |"
    )


if __name__ == "__main__":
    main()

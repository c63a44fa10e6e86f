"""The datasets of measured farms: loading, and which rows pretraining may use."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pondcast.domain.history import History, Site, build_history
from pondcast.domain.readings.reading import LAB_PROBE
from pondcast.domain.times import parse_time, parse_timezone
from pondcast.files.reader import read_file
from pondcast.models.pondnet.panel import TrainingDataset, build_training_dataset
from pondcast.models.preprocessing.windows import GRID_SECONDS

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
# The other datasets state no licence, and they measure generalization to unseen farms.
PRETRAINING_DATASETS = ("eluru", "apalachicola")
# Length of each dataset's validation split, which ends where its test split starts.
VALIDATION_DAYS = {"eluru": 7, "ames": 22, "apalachicola": 31}


@dataclass(frozen=True, slots=True, kw_only=True)
class FarmDataset:
    name: str
    history: History
    test_start: int  # Unix seconds
    end: int  # time of the last reading of any kind


@cache
def load_dataset(directory: Path, *, include_samples: bool = True) -> FarmDataset:
    """Read `case.json` and the CSV files in `directory`. `samples.csv` holds lab samples."""
    metadata = json.loads((directory / "case.json").read_text())
    site = Site(metadata["latitude"], metadata["longitude"], metadata["timezone"])
    zone = parse_timezone(site.timezone)
    readings = [
        reading._replace(probe=LAB_PROBE) if path.stem == "samples" else reading
        for path in sorted(directory.glob("*.csv"))
        if include_samples or path.stem != "samples"
        for reading in read_file(path, zone)
    ]
    return FarmDataset(
        name=directory.name,
        history=build_history(site, readings),
        test_start=parse_time(metadata["test_from"], zone),
        end=max(reading.time for reading in readings),
    )


def build_measured_datasets(history: History, cutoff: int) -> list[TrainingDataset]:
    """Use the rows before `cutoff`, on several grid offsets, since a forecast may start at any minute."""
    ponds = {name: pond for name, pond in sorted(history.ponds.items()) if len(pond.sensors)}
    origin_count = (cutoff - min(int(pond.sensors.times[0]) for pond in ponds.values())) // GRID_SECONDS
    history = replace(history, ponds=ponds)
    ends = [cutoff - seconds for seconds in (500, 900, 1500, GRID_SECONDS)]
    return [build_training_dataset(history.slice_time(0, end), end, origin_count) for end in ends]

"""Compares import and export with minimal baselines. Each job runs in its own process.

python -m benchmarks.files [--rows 1000000] [--runs 3] [--database URL] [--ours-only]

With --database, a temporary database is created on that PostgreSQL server and dropped afterwards.
"""

import argparse
import csv
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pondcast.application.farms import create_farm
from pondcast.application.file_export import export_csv
from pondcast.application.file_import import import_file
from pondcast.domain.farms import Farm
from pondcast.files.options import FileOptions
from pondcast.migrations import open_store
from pondcast.store.database import Database
from pondcast.store.repositories.farms import FARMS
from testkit.postgres import create_temporary_database

POND_COUNT, STEP_SECONDS = 50, 300
QUANTITIES = ("do", "water_temp", "ph", "tan")
COLUMNS = "probe_id, time, " + ", ".join(f'"{name}"' for name in QUANTITIES)
type Job = Callable[[Database, Farm, Path], object]
type StoreAddress = tuple[Path, str | None]


def write_sample_csv(path: Path, row_count: int) -> None:
    """Writes the rows in time order, with all ponds at each timestamp."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write(f"pond,time,{','.join(QUANTITIES)}\n")
        for step in range(row_count // POND_COUNT):
            timestamp = np.datetime64("2022-01-01T00:00:00") + np.timedelta64(step * STEP_SECONDS, "s")
            values = rng.normal((6, 28, 7.8, 0.5), (0.8, 0.5, 0.1, 0.1), (POND_COUNT, 4)).round(2).tolist()
            file.writelines(
                f"{pond},{timestamp}+05:30,{','.join(map(str, row))}\n" for pond, row in enumerate(values)
            )


def run_import(database: Database, farm: Farm, path: Path) -> None:
    import_file(database, farm, path, FileOptions(), int(time.time()))


def run_raw_import(database: Database, farm: Farm, path: Path) -> None:
    """Validates nothing, and uses one transaction."""
    import pandas as pd

    frame = pd.read_csv(path)
    frame["time"] = pd.to_datetime(frame["time"], format="ISO8601").dt.as_unit("s").astype("int64")
    rows = zip(*(frame[name].tolist() for name in frame), strict=True)
    upsert = "ON CONFLICT (probe_id, time) DO UPDATE SET " + ", ".join(
        f'"{n}" = excluded."{n}"' for n in QUANTITIES
    )
    with database.begin() as connection:
        cursor: Any = connection.connection.cursor()
        if database.is_sqlite:
            cursor.executemany(f"INSERT INTO readings ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?) {upsert}", rows)
            return
        cursor.execute(f"CREATE TEMP TABLE staging AS SELECT {COLUMNS} FROM readings LIMIT 0")
        with cursor.copy("COPY staging FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        cursor.execute(f"INSERT INTO readings ({COLUMNS}) SELECT * FROM staging {upsert}")


def run_export(database: Database, farm: Farm, _: Path) -> None:
    with Path(os.devnull).open("wb") as file:
        file.writelines(export_csv(database, farm))


def run_raw_export(database: Database, farm: Farm, _: Path) -> None:
    """Omits pond names, quality flags and time formatting."""
    with database.connect() as connection, Path(os.devnull).open("w", newline="") as file:
        cursor: Any = connection.connection.cursor()
        cursor.execute(f"SELECT {COLUMNS} FROM readings ORDER BY probe_id, time")
        csv.writer(file).writerows(cursor)


@contextmanager
def create_empty_store(server_url: str | None) -> Iterator[StoreAddress]:
    with create_temporary_database(server_url) as url, tempfile.TemporaryDirectory() as directory:
        with closing(open_store(Path(directory), url)) as database:
            create_farm(database, Farm("farm", 16.7, 81.1, "Asia/Kolkata"))
        yield Path(directory), url


def measure_job(job: Job, store: StoreAddress, path: Path) -> tuple[float, float, float]:
    """Returns the CPU seconds, wall seconds and peak memory in MB."""
    if job is run_raw_import:
        import pandas  # noqa: F401 - excludes the import from the measurement
    with closing(open_store(*store)) as database:
        with database.connect() as connection:
            farm = FARMS.get_by_name(connection, "farm")
        cpu_seconds, wall_seconds = time.process_time(), time.perf_counter()
        job(database, farm, path)
        cpu_seconds, wall_seconds = time.process_time() - cpu_seconds, time.perf_counter() - wall_seconds
    return cpu_seconds, wall_seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--database")
    parser.add_argument(
        "--ours-only", action="store_true", help="skips the baselines, which hold every row in memory"
    )
    options = parser.parse_args()
    results: dict[str, list[tuple[float, float, float]]] = {}
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    pondcast_jobs = {"import": run_import, "export": run_export}
    job_sequences: list[dict[str, Job]] = [{**pondcast_jobs}]
    if not options.ours_only:
        job_sequences = [
            {**pondcast_jobs, "raw export": run_raw_export, "import again": run_import},
            {"raw import": run_raw_import},
        ]
    with pool, tempfile.TemporaryDirectory() as directory:
        write_sample_csv(path := Path(directory, "readings.csv"), options.rows)
        for jobs in job_sequences * options.runs:
            with create_empty_store(options.database) as store:
                for name, job in jobs.items():
                    results.setdefault(name, []).append(pool.submit(measure_job, job, store, path).result())
    print(f"{options.rows:,} rows, medians of {options.runs}\n{'':14}{'CPU s':>8}{'wall s':>8}{'MB':>8}")
    for name, runs in results.items():
        print(
            f"{name:14}" + "".join(f"{statistics.median(column):8.2f}" for column in zip(*runs, strict=True))
        )


if __name__ == "__main__":
    main()

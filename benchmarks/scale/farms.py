"""Stacks whose stores hold simulated farms, with ten values per reading."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import func, literal, select

from benchmarks.scale.workloads import UNSIMULATED_VALUES
from pondcast.domain.alerting.lifecycle import Alert, AlertKind, Severity
from pondcast.domain.history import History, build_history
from pondcast.domain.readings.series import Series
from pondcast.domain.scoring import ForecastScore
from pondcast.domain.times import DAY, HOUR
from pondcast.gateway_sim.farm import SimulatedFarm
from pondcast.gateway_sim.random_processes import STEP
from pondcast.services.forecast.jobs import StoreAddress, forecast_farm
from pondcast.store import schema
from pondcast.store.repositories.alerts import ALERTS
from pondcast.store.repositories.farms import PONDS
from pondcast.store.repositories.forecasts import RETENTION_SECONDS, SLOT_SECONDS
from pondcast.store.repositories.readings_write import append_series
from testkit.postgres import create_temporary_database
from testkit.stack import SITE, Stack

STORE_NAMES = ("SQLite", "TimescaleDB")
_SIMULATED_QUANTITIES = ("do", "water_temp", "ph", "tan", "aerators")
QUANTITIES = (*_SIMULATED_QUANTITIES, *UNSIMULATED_VALUES)
_SIMULATED_DAYS, _SIMULATED_POND_COUNT = 14, 50
_ROWS_PER_TRANSACTION = 200_000


@contextmanager
def create_stack(store_name: str) -> Iterator[Stack]:
    server_url = os.environ["PONDCAST_TEST_DATABASE"] if store_name == "TimescaleDB" else None
    with (
        TemporaryDirectory() as directory,
        create_temporary_database(server_url) as database_url,
        closing(Stack(Path(directory), database_url)) as stack,
    ):
        yield stack


def count_probe_rows(stack: Stack, **filters: int) -> int:
    """Unlike `Stack.count_readings`, this does not scan the readings."""
    with stack.database.connect() as connection:
        return int(connection.scalar(select(func.sum(schema.probes.c.row_count)).filter_by(**filters)) or 0)


def insert_readings(stack: Stack, farm_id: int, pond_count: int, days: int) -> None:
    """The readings end now. A history of more than 14 days repeats the simulated ones."""
    history, row_count = _simulate_history(), days * DAY // STEP
    timestamps = int(time.time()) - STEP * np.arange(row_count)[::-1]

    def build_series(pond: int | None) -> Series:
        source = (
            history.weather if pond is None else history.ponds[str(pond % _SIMULATED_POND_COUNT + 1)].sensors
        )
        columns = {name: np.resize(column[::-1], row_count)[::-1] for name, column in source.values.items()}
        if pond is not None:
            noise = np.random.default_rng(0).uniform(0.9, 1.1, row_count)
            columns = {name: columns[name] for name in _SIMULATED_QUANTITIES}
            columns |= {name: (mean * noise).round(2) for name, mean in UNSIMULATED_VALUES.items()}
        return Series(timestamps, columns)

    for ponds in batched(
        [None, *range(pond_count)], max(1, _ROWS_PER_TRANSACTION // row_count), strict=False
    ):
        batch = [((farm_id, None if pond is None else str(pond), ""), build_series(pond)) for pond in ponds]
        with stack.database.begin() as connection:
            append_series(connection, batch)


def populate_farm(stack: Stack, pond_count: int, days: int) -> None:
    """Inserts readings, a week of forecasts, and one cleared alert per pond and day."""
    insert_readings(stack, stack.farm.id, pond_count, days)
    now = int(time.time())
    forecast_farm(StoreAddress(stack.data_directory, stack.database.url), stack.farm.id, {}, now)
    replicate_forecasts(stack)
    evidence = {"value": 2.0, "time": now, "probe": "", "threshold": 3.0}
    kind, severity = AlertKind.LOW_DO, Severity.CRITICAL
    with stack.database.begin() as connection:
        alerts = [
            Alert(
                stack.farm.id, pond.id, kind, "", severity, severity, start, evidence, cleared_at=start + HOUR
            )
            for start in range(now - days * DAY, now, DAY)
            for pond in PONDS.list_rows(connection)
        ]
        ALERTS.insert_missing(connection, alerts)


def replicate_forecasts(stack: Stack) -> None:
    """Copies the newest forecasts, marked as scored, into every earlier slot of the retention period."""
    table = schema.forecasts
    scores = {name: literal(24 if name == "scored_points" else 0.5) for name in ForecastScore._fields}
    with stack.database.begin() as connection:
        newest_slot = connection.scalar(select(func.max(table.c.slot)))
        for age in range(1, RETENTION_SECONDS // SLOT_SECONDS):
            overrides = scores | {
                "slot": table.c.slot - age,
                "issued_at": table.c.issued_at - age * SLOT_SECONDS,
            }
            copies = select(*(overrides.get(column.name, column) for column in table.c))
            connection.execute(
                table.insert().from_select(table.c.keys(), copies.where(table.c.slot == newest_slot))
            )
        if not stack.database.is_sqlite:
            connection.exec_driver_sql("ANALYZE")  # Autovacuum would have run within the period.


@cache
def _simulate_history() -> History:
    farm = SimulatedFarm(SITE, _SIMULATED_POND_COUNT, int(time.time()) - _SIMULATED_DAYS * DAY)
    return build_history(SITE, (*farm.step() for _ in range(_SIMULATED_DAYS * DAY // STEP)))

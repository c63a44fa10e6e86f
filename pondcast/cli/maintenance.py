"""`pondcast backup`, `restore` and `doctor`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pondcast.cli.injection import inject_options
from pondcast.cli.options import StoreAddress, define_setting, locate_store, open_database
from pondcast.cli.output import print_message
from pondcast.domain.errors import PondcastError
from pondcast.protocols.mqtt.url import parse_broker_url
lazy from pondcast.application import backup, diagnostics

if TYPE_CHECKING:
    from pondcast.store.database import Database

File = Annotated[Path, Argument(metavar="FILE")]
OneFarm = Annotated[str | None, Option("--farm", metavar="FARM", help="Default: every farm.")]
Replace = Annotated[bool, Option("--replace", help="Remove a farm of the same name, with its readings.")]
Broker = Annotated[str | None, define_setting("broker", "URL", "Also check this external broker.")]


@inject_options(store=open_database)
def create_backup(store: Database, file: File, farm: OneFarm = None) -> None:
    """Copy the store into one file, also while a server is running."""
    farms, reading_count = backup.create_backup(store, file, farm, _print_progress)
    print_message(f"Saved {file}. Farms: {len(farms)}. Readings: {reading_count}.")


@inject_options(store=open_database)
def restore_backup(store: Database, file: File, farm: OneFarm = None, replace: Replace = False) -> None:
    """Add a backup's farms to the store. This also moves a farm from SQLite to TimescaleDB."""
    farms, reading_count = backup.restore_backup(store, file, farm, replace, _print_progress)
    print_message(f"Restored {file}. Farms: {len(farms)}. Readings: {reading_count}.")


@inject_options(address=locate_store)
def run_doctor(address: StoreAddress, broker: Broker = None) -> None:
    """Report problems with the setup."""
    problem_count, broker_url = 0, parse_broker_url(broker) if broker else None
    for check in diagnostics.run_diagnostics(*address, broker_url, int(time.time())):
        print(f"{'ok     ' if check.ok else 'PROBLEM'} {check.text}", flush=True)
        problem_count += not check.ok
    if problem_count:
        raise PondcastError(f"problems found: {problem_count}")


def _print_progress(reading_count: int) -> None:
    if sys.stderr.isatty():
        print(f"{reading_count} readings", end="\r", file=sys.stderr)
    elif reading_count % 1_000_000 == 0:
        print_message(f"{reading_count} readings")

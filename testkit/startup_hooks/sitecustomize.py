"""Runs at the start of every Python process that has this directory first on its PYTHONPATH."""

import os
import select
import sqlite3
import sys
import time
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def log_sqlite_statements(log_path):
    """Appends each statement that SQLite executes to `log_path`, one per line."""
    connect = sqlite3.connect

    def append_statement(statement):
        with log_path.open("a") as log:
            log.write(" ".join(statement.split()) + "\n")

    def connect_with_trace(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(append_statement)
        return connection

    sqlite3.connect = sqlite3.dbapi2.connect = connect_with_trace


def sleep_with_select(seconds):
    select.select([], [], [], seconds)


def run_shadowed_sitecustomize():
    """Python imports only the first `sitecustomize` on its path. The next one may install the stub models."""
    paths = [path for path in sys.path if Path(path) != Path(__file__).parent]
    if spec := PathFinder.find_spec("sitecustomize", paths):
        spec.loader.exec_module(module_from_spec(spec))


if "PONDCAST_TEST_SQL_LOG" in os.environ:
    log_sqlite_statements(Path(os.environ["PONDCAST_TEST_SQL_LOG"]))
if "FAKETIME_TIMESTAMP_FILE" in os.environ:
    # libfaketime 0.9.10 corrupts the absolute deadline of clock_nanosleep, so time.sleep raises EINVAL.
    time.sleep = sleep_with_select
run_shadowed_sitecustomize()

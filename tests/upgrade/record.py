"""Record a release's upgrade fixtures: `python -m tests.upgrade.record COMMIT`.

The release is exported from git and runs in subprocesses on a virtual clock. It is driven only through
its CLI, HTTP and MQTT. Needs the PONDCAST_TEST_* variables that `.ci/services` exports.
"""

import argparse
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psycopg
from paho.mqtt import publish
from psycopg import sql

from testkit.postgres import create_temporary_database
from tests.upgrade import scenario
from tests.upgrade.recordings import RELEASES_DIRECTORY, STORE_KINDS, Recording
from tests.upgrade.replies import parse_output, parse_response

REPOSITORY_ROOT = Path(__file__).parents[2]
TIMEOUT_SECONDS = 180
POLL_SECONDS = 0.2
# Not libfaketime: with a time in the past, it makes every threading timeout expire at once.
VIRTUAL_CLOCK_SOURCE = """
import os, pathlib, time
time.time = lambda: float(pathlib.Path(os.environ["VIRTUAL_CLOCK_PATH"]).read_text())
"""


class ReleaseDriver:
    """One installation of the release, with a clock that stands still between calls of `set_time`."""

    def __init__(self, python, source_directory, work_directory, database_url):
        self._command = [python, "-m", "pondcast"]
        self._source_directory, self._work_directory = source_directory, work_directory
        self.data_directory = work_directory / "data"
        self._http_port, self._mqtt_port = find_free_port(), find_free_port()
        self.secrets = {}
        (work_directory / "site").mkdir()
        (work_directory / "site/sitecustomize.py").write_text(VIRTUAL_CLOCK_SOURCE)
        self._environment = {
            "PATH": os.environ["PATH"],
            "TZ": "UTC",
            "PYTHONPATH": f"{source_directory}{os.pathsep}{work_directory / 'site'}",
            "PONDCAST_DATA": str(self.data_directory),
            "PONDCAST_DATABASE": database_url or "",
            "VIRTUAL_CLOCK_PATH": str(work_directory / "clock"),
        }

    def set_time(self, timestamp):
        self.now = timestamp
        temporary_path = self._work_directory / "clock.new"
        temporary_path.write_text(str(timestamp))
        temporary_path.replace(self._work_directory / "clock")

    def run_command(self, command_line):
        result = subprocess.run(
            [*self._command, *command_line.split()],
            env=self._environment,
            cwd=self._work_directory,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
        if result.returncode:
            raise RuntimeError(f"`{command_line}` exited with {result.returncode}: {result.stderr.decode()}")
        return result.stdout.decode()

    def send_request(self, method, path, secret_name="admin", **options):
        headers = {"Authorization": f"Bearer {self.secrets[secret_name]}"} if secret_name else {}
        url = f"http://127.0.0.1:{self._http_port}{path}"
        return httpx.request(method, url, headers=headers, timeout=TIMEOUT_SECONDS, verify=False, **options)

    def publish_message(self, gateway, topic, payload, retain=False):
        payload = payload if isinstance(payload, bytes) else json.dumps(payload)
        login = {"username": gateway, "password": self.secrets[gateway]}
        publish.single(
            topic, payload, qos=1, retain=retain, hostname="127.0.0.1", port=self._mqtt_port, auth=login
        )

    def wait_until(self, description, predicate):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (result := predicate()):
            if time.monotonic() > deadline:
                log = (self._work_directory / "processes.log").read_text()
                raise TimeoutError(f"no {description} after {TIMEOUT_SECONDS} s; the log:\n{log}")
            time.sleep(POLL_SECONDS)
        return result

    def advance_until(self, description, predicate):
        """Like `wait_until`, for work that needs the clock to move: it advances 1 s on each poll."""

        def advance_and_check():
            self.set_time(self.now + 1)
            return predicate()

        return self.wait_until(description, advance_and_check)

    @contextmanager
    def run_server(self, services, *options, without_torch=False):
        environment = self._environment.copy()
        if without_torch:
            (stub_directory := self._work_directory / "stubs").mkdir(exist_ok=True)
            (stub_directory / "torch.py").write_text("raise ImportError(\"No module named 'torch'\")\n")
            environment["PYTHONPATH"] += f"{os.pathsep}{stub_directory}"
        options = options or ("--mqtt", f"127.0.0.1:{self._mqtt_port}")
        command = [*self._command, "serve", "--only", services, "--http", f"127.0.0.1:{self._http_port}"]
        with self._run_process([*command, "--workers", "1", *options], environment, self._work_directory):
            self.wait_until("HTTP response", self._is_serving)
            yield

    @contextmanager
    def run_mosquitto(self):
        """Yields the options that connect `run_server` to it."""
        (directory := self._work_directory / "mosquitto").mkdir()
        port = find_free_port()
        environment = os.environ | {"MOSQUITTO": os.environ.get("PONDCAST_TEST_MOSQUITTO", "mosquitto")}
        command = [self._source_directory / "deploy/mosquitto/run.sh", str(port), "127.0.0.1"]
        with self._run_process(command, environment, directory):
            url = f"mqtt://pondcast:{uuid.uuid4().hex}@127.0.0.1:{port}"
            yield "--broker", url, "--mosquitto-logins", str(directory / "logins")

    @contextmanager
    def _run_process(self, command, environment, directory):
        with (
            (self._work_directory / "processes.log").open("ab") as log,
            subprocess.Popen(command, env=environment, cwd=directory, stdout=log, stderr=log) as process,
        ):
            try:
                yield
            finally:
                process.terminate()

    def _is_serving(self):
        with suppress(httpx.TransportError):
            return self.send_request("GET", "/healthz", None)
        return False


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def dump_timescale(database_url):
    """SQL that psycopg can execute on any version of TimescaleDB.

    A full pg_dump holds the extension's catalog, which restores only into the same version. So pg_dump
    writes the application's tables, and each hypertable is created again and filled with its chunks' rows.
    """
    root = os.environ.get("PONDCAST_TEST_TIMESCALE_ROOT")
    program = ["env", "LC_ALL=C.UTF-8", "chroot", root, "pg_dump"] if root else ["pg_dump"]
    options = ["--table=public.*", "--no-owner", "--no-privileges", "--rows-per-insert=1000"]
    dump = subprocess.check_output([*program, *options, database_url], text=True)
    # psql's meta-commands, and a trigger that create_hypertable adds itself.
    omitted_prefixes = ("\\restrict ", "\\unrestrict ", "CREATE TRIGGER ts_insert_blocker ")
    lines = [line for line in dump.split("\n") if not line.startswith(omitted_prefixes)]
    lines += ["RESET search_path;", "CREATE EXTENSION IF NOT EXISTS timescaledb;"]
    with psycopg.connect(database_url) as connection:
        query = (
            "SELECT hypertable_name, column_name, integer_interval FROM timescaledb_information.dimensions"
        )
        for name, column, interval in connection.execute(query).fetchall():
            table = sql.Identifier(name)
            query = sql.SQL("SELECT json_strip_nulls(json_agg(source))::text FROM {} source").format(table)
            (rows,) = connection.execute(query).fetchone()
            statements = sql.SQL(
                "SELECT create_hypertable({name}, {column}, chunk_time_interval => {interval},"
                " create_default_indexes => false);\n"
                "INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, {rows});\n"
            ).format(name=name, column=column, interval=interval, table=table, rows=rows)
            lines.append(statements.as_string(connection))
    return "\n".join(lines)


def record_replies(driver):
    with driver.run_server("api"):
        requests = [
            {"path": path, "secret_name": name, **parse_response(driver.send_request("GET", path, name))}
            for path, name in scenario.list_requests(driver)
        ]
        scenario.check_request_coverage(driver, requests)
    commands = [
        {"command_line": line, "output": parse_output(line, driver.run_command(line))}
        for line in scenario.COMMAND_LINES
    ]
    return {"requests": requests, "commands": commands}


def record_store(recording, driver, commit, database_url):
    """Returns the schema revision of the store."""
    scenario.populate_store(driver)
    replies = record_replies(driver)
    recording.write_file("replies.json", json.dumps(replies, ensure_ascii=False).encode())
    backup_path = driver.data_directory.parent / "backup.db"
    driver.run_command(f"backup {backup_path.name}")
    recording.write_file("backup.db", backup_path.read_bytes())
    if database_url:
        recording.write_file("store.sql", dump_timescale(database_url).encode())
    else:
        # Weights do not depend on the kind of store, so one copy is enough.
        for pattern in ("pondcast.db", "pondcast.db-wal", "models/**/*.safetensors"):
            for path in driver.data_directory.glob(pattern):
                recording.write_file(f"data/{path.relative_to(driver.data_directory)}", path.read_bytes())
    manifest = {"commit": commit, "now": driver.now, "secrets": driver.secrets}
    (recording.directory / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    with closing(sqlite3.connect(backup_path)) as connection:
        return connection.execute("SELECT version_num FROM alembic_version").fetchone()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="the release, as a git commit or tag")
    parser.add_argument("--python", default=sys.executable, help="an interpreter with its dependencies")
    arguments = parser.parse_args()
    if not (server_url := os.environ.get("PONDCAST_TEST_DATABASE")):
        parser.error("PONDCAST_TEST_DATABASE is not set; run `source .ci/services`")
    git = ["git", "-C", REPOSITORY_ROOT]
    commit = subprocess.check_output([*git, "rev-parse", f"{arguments.commit}^{{commit}}"], text=True).strip()
    with ExitStack() as stack:
        root = Path(stack.enter_context(TemporaryDirectory()))
        subprocess.run([*git, "archive", "--output", root / "source.tar", commit], check=True)
        shutil.unpack_archive(root / "source.tar", root / "source", filter="data")
        for store_kind in STORE_KINDS:
            print(f"Recording {commit[:7]} on {store_kind}", flush=True)
            (work_directory := root / store_kind).mkdir()
            url = (
                stack.enter_context(create_temporary_database(server_url))
                if store_kind == "timescale"
                else None
            )
            driver = ReleaseDriver(arguments.python, root / "source", work_directory, url)
            revision = record_store(Recording(root / "output" / store_kind), driver, commit, url)
        output_directory = RELEASES_DIRECTORY / revision
        if output_directory.exists():
            shutil.rmtree(output_directory)
        shutil.copytree(root / "output", output_directory)
    print(f"Wrote {output_directory}")


if __name__ == "__main__":
    main()

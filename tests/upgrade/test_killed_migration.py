"""A migration that is killed changes nothing, and the next start completes it."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from paho.mqtt import publish

from testkit.network import is_listening, reserve_port
from testkit.stack import ROOT
from testkit.waiting import wait_until
from tests.upgrade.application import HEAD_REVISION
from tests.upgrade.kill_migration import KILL_POINTS
from tests.upgrade.recordings import STORE_KINDS, list_recordings
from tests.upgrade.stores import find_row_differences

# The oldest release has the most revisions between it and the head.
OLDEST_RECORDINGS = [list_recordings(store_kind)[0] for store_kind in STORE_KINDS]


@contextmanager
def run_ingest_service(store):
    """Yields the port of the embedded broker."""
    port = reserve_port()
    options = ["--only", "ingest", "--mqtt", f"127.0.0.1:{port}", *store.options]
    with subprocess.Popen([sys.executable, "-m", "pondcast", "serve", *options], cwd=ROOT) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None
            yield port
        finally:
            process.kill()


@pytest.mark.parametrize("recording", OLDEST_RECORDINGS, ids=str)
def test_the_next_start_completes_a_killed_migration_and_accepts_the_gateway(recording, load_store):
    store = load_store(recording)
    expected_tables = store.read_tables()

    for kill_point in KILL_POINTS:
        command = [sys.executable, "-m", "tests.upgrade.kill_migration", kill_point, "farm", "list"]
        result = subprocess.run([*command, *store.options], cwd=ROOT, capture_output=True, text=True)
        assert result.returncode == -signal.SIGKILL, result.stderr
        assert ("alembic_version" in result.stdout) == (kill_point == "before-commit")

    # The test has not opened the store since the kills, so pondcast itself has to recover it.
    with run_ingest_service(store) as port:
        assert store.read_revision() == HEAD_REVISION
        assert list(find_row_differences(expected_tables, store.read_tables())) == []

        # The gateway's MQTT login, its grant of tele/#, and the device's field, factor and offset.
        login = {"username": "pier", "password": recording.read_manifest()["secrets"]["pier"]}
        payload = json.dumps({"ANALOG": {"A0": 543}})
        publish.single("tele/buoy/SENSOR", payload, qos=1, hostname="127.0.0.1", port=port, auth=login)
        newest_reading = max(store.read_tables()["readings"], key=lambda row: row["time"])
        assert newest_reading["do"] == pytest.approx(5.23)

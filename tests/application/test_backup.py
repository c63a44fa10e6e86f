import re
from contextlib import closing

import pytest
from sqlalchemy import func, select

from pondcast.application import backup as use_case
from pondcast.application.backup import create_backup, restore_backup
from pondcast.application.diagnostics import run_diagnostics
from pondcast.application.farms import create_farm, delete_farm
from pondcast.application.maintenance import run_maintenance
from pondcast.application.ponds import delete_pond
from pondcast.domain.errors import ConflictError, InvalidInputError
from pondcast.domain.farms import Farm
from pondcast.migrations import open_store
from pondcast.store import backup, bulk, schema
from testkit.farm import FARM_PATH, START_TIME, load_stored_values, sqlite_only

PATHS = ("", "/ponds", "/ponds/7/readings", "/ponds/7/forecast", "/weather", "/gateways", "/devices", "/rejected",
         "/channels", "/tokens", "/actuators", "/export")  # fmt: skip


def ignore_progress(_):
    pass


def count_rows(database):
    with database.connect() as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in schema.metadata.tables.items()
            if table is not schema.service_liveness  # It belongs to the server, and is never copied.
        }


@pytest.fixture
def populated(harness, api, webhook):
    """A farm with a row in nearly every table."""
    harness.add_channel(webhook.url)
    api.post(
        f"{FARM_PATH}/actuators", json={"name": "wheel", "kind": "aerator", "gateway": "gw", "pond": "7"}
    )
    harness.publish({"actuator": "wheel", "on": True}, "pondcast/gw/confirmations")
    harness.publish(
        [{"pond": "7", "time": START_TIME, "do": do, "solar": 0} for do in (6, 7)] + [{"pond": "7"}]
    )
    harness.publish(b"5", "pondcast/gw/buoy/do")
    harness.save_forecast(1.0, 0.9)
    return harness


def test_restored_farm_is_complete_and_raises_alerts(populated, api, tmp_path):
    responses, rows = [api.get(FARM_PATH + path).text for path in PATHS], count_rows(populated.database)
    create_backup(populated.database, tmp_path / "backup", None, ignore_progress)
    with pytest.raises(ConflictError, match="--replace"):
        restore_backup(populated.database, tmp_path / "backup", None, False, ignore_progress)
    create_farm(populated.database, Farm("other", 0, 0, "UTC"))
    restore_backup(populated.database, tmp_path / "backup", None, True, ignore_progress)
    assert count_rows(populated.database) == rows | {"farms": 2}
    (alert,) = api.get(f"{FARM_PATH}/alerts").json()["alerts"]
    restored_responses = [
        api.get(FARM_PATH + path).text.replace(f'"id":{alert["id"]},', "") for path in PATHS
    ]
    assert restored_responses == [re.sub(r'"id":\d+,', "", text) for text in responses]
    populated.send_oxygen(2.0, pond="new")
    assert [item["kind"] for item in api.get(f"{FARM_PATH}/alerts").json()["alerts"]] == [
        "low_do",
        "low_do_forecast",
    ]


def test_backup_is_restored_into_the_other_dialect(populated, tmp_path, empty_postgres):
    rows, values = count_rows(populated.database), populated.load_stored_values()
    create_backup(populated.database, tmp_path / "backup", "delta", ignore_progress)
    with closing(
        open_store(tmp_path / "moved", empty_postgres if populated.database.is_sqlite else None)
    ) as other:
        restore_backup(other, tmp_path / "backup", None, False, ignore_progress)
        assert (count_rows(other), load_stored_values(other)) == (rows, values)


def test_backup_is_a_snapshot_and_blocks_no_write(populated, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "_BATCH_ROWS", 1)
    before = populated.load_stored_values()
    create_backup(
        populated.database,
        tmp_path / "backup",
        "delta",
        lambda count: populated.publish({"pond": "7", "time": START_TIME - count, "do": 5}),
    )
    with closing(open_store(tmp_path / "copy")) as copy:
        restore_backup(copy, tmp_path / "backup", None, False, ignore_progress)
        assert load_stored_values(copy) == before != populated.load_stored_values()


@sqlite_only
def test_failed_restore_changes_nothing(populated, tmp_path):
    create_backup(populated.database, tmp_path / "backup", None, ignore_progress)
    for content in (b"", b"not a database" * 99, (tmp_path / "backup").read_bytes()[:50_000]):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InvalidInputError, match="not a pondcast backup"):
            restore_backup(populated.database, tmp_path / "bad", None, True, ignore_progress)
    delete_farm(populated.get_context())
    populated.add_gateway("gw", create_farm(populated.database, Farm("other", 0, 0, "UTC")))
    rows = count_rows(populated.database)
    with pytest.raises(ConflictError, match="gateway gw"):
        restore_backup(populated.database, tmp_path / "backup", None, False, ignore_progress)
    assert count_rows(populated.database) == rows


def test_readings_and_alerts_continue_during_a_restore_and_are_kept(populated, api, tmp_path, webhook):
    create_backup(populated.database, tmp_path / "backup", None, ignore_progress)

    def send_low_reading(_):
        if not any(alert["pond"] == "live" for alert in webhook.alerts("low_do")):
            populated.send_oxygen(0.8, pond="live")
            assert count_rows(populated.database)["farms"] == 1

    restore_backup(populated.database, tmp_path / "backup", None, True, send_low_reading)
    assert [alert["pond"] for alert in webhook.alerts("low_do")] == ["live"]
    (reading,) = api.get(f"{FARM_PATH}/ponds/live/readings").json()["readings"]
    assert reading["do"] == 0.8


@pytest.mark.parametrize("failing_step", ["append_rows", "list_newer_readings", "copy_remaining_rows"])
def test_interrupted_restore_is_invisible_and_cleaned_up(populated, api, tmp_path, monkeypatch, failing_step):
    create_backup(populated.database, tmp_path / "backup", None, ignore_progress)
    populated.send_oxygen(5.5, pond="newer")
    responses, rows = [api.get(FARM_PATH + path).text for path in PATHS], count_rows(populated.database)
    owner = {"append_rows": backup, "list_newer_readings": use_case}.get(failing_step, backup.FarmCopier)
    run_step = getattr(owner, failing_step)

    def fail_after_step(*arguments):
        run_step(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, failing_step, fail_after_step)
    monkeypatch.setattr(use_case, "delete_orphans", lambda _: None)  # A killed process does not clean up.
    with pytest.raises(KeyboardInterrupt):
        restore_backup(populated.database, tmp_path / "backup", None, True, ignore_progress)
    assert [api.get(FARM_PATH + path).text for path in PATHS] == responses
    run_maintenance(populated.database, START_TIME)
    assert count_rows(populated.database) == rows


@sqlite_only
def test_maintenance_keeps_the_rows_that_a_restore_has_staged(populated, tmp_path):
    create_backup(populated.database, tmp_path / "backup", None, ignore_progress)
    rows = count_rows(populated.database)
    restore_backup(
        populated.database,
        tmp_path / "backup",
        None,
        True,
        lambda _: run_maintenance(populated.database, START_TIME),
    )
    assert count_rows(populated.database) == rows


@sqlite_only
def test_removal_in_batches_leaves_no_row_behind(populated, monkeypatch):
    monkeypatch.setattr(bulk, "_DELETE_BATCH_ROWS", 1)
    populated.send_series([6.0, 6.1, 6.2], every=10)
    delete_pond(populated.get_context(), "7")
    with populated.database.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA foreign_key_check").all() == []
    assert count_rows(populated.database)["readings"] == 1  # the weather
    delete_farm(populated.get_context())
    tables = {name for name, row_count in count_rows(populated.database).items() if row_count}
    assert tables == {"installation"}


def test_diagnostics_report_each_problem(populated, tmp_path, monkeypatch):
    # `run_diagnostics` imports torch in a subprocess, which takes seconds and is not under test here.
    (tmp_path / "torch.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    populated.add_gateway("unused")
    checks = list(run_diagnostics(populated.database.data, populated.database.url, None, START_TIME + 9000))
    problems = "\n".join(check.text for check in checks if not check.ok)
    for cause in (
        "NO ALARM WILL BE RAISED",
        "no heartbeat",
        "unused has sent nothing",
        "device map buoy",
        "oxygen reading: 7",
    ):
        assert cause in problems
    assert "PostgreSQL" not in problems

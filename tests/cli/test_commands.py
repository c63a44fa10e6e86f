import json
import subprocess
import sys
import time

import pytest

from pondcast.cli import main
from testkit.farm import sqlite_only


@pytest.fixture
def run_command(database, capsys, monkeypatch):
    monkeypatch.setenv("PONDCAST_DATA", str(database.data))
    monkeypatch.setenv("PONDCAST_DATABASE", database.url or "")

    def run_command(command_line, expect_failure=False):
        monkeypatch.setattr(sys, "argv", ["pondcast", *command_line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        output = capsys.readouterr()
        assert bool(exit.value.code) == expect_failure, (exit.value.code, output.err)
        return f"{exit.value.code}{output.err}" if expect_failure else output

    return run_command


def test_help_does_not_import_heavy_libraries():
    script = "import sys, pondcast.cli; print(*sys.modules)"
    module_names = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "pondcast.cli" in module_names
    assert not {"numpy", "sqlalchemy", "torch", "fastapi"} & set(module_names)


def test_farm_add_warns_of_missing_channel_and_heartbeat(run_command):
    output = run_command("farm add lake --latitude -8.5 --longitude 115 --timezone Asia/Makassar")
    assert output.out == ""
    assert "NOBODY WILL BE WOKEN" in output.err
    assert "--heartbeat" in output.err


def test_farm_is_added_updated_and_removed(run_command):
    run_command("farm add lake --latitude -8.5 --longitude 115 --timezone Asia/Makassar --species Tilapia")
    run_command("farm set lake --outlook-at 18:00 --control --silent-minutes 90")
    (farm,) = json.loads(run_command("farm list --json").out)
    assert (farm["species"], farm["control"], farm["silent_minutes"]) == ("tilapia", True, 90)
    run_command("farm remove lake --yes")
    assert run_command("farm list --json").out == "[]\n"


@pytest.mark.parametrize(
    "command_line", ["gateway add pier --farm delta", "token add phone --farm delta", "gateway rotate gw"]
)
def test_stdout_contains_only_the_secret(run_command, harness, command_line):
    assert int(run_command(command_line).out, 16)


def test_token_role_is_updated(run_command, farm):
    run_command("token add phone --farm delta --role operator")
    run_command("token set phone --farm delta --role admin")
    assert "admin" in run_command("token list --farm delta").out


@sqlite_only
@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("farm add delta --latitude 1 --longitude 1 --timezone UTC", "farm 'delta' already exists"),
        ("farm add x --latitude 91 --longitude 1 --timezone UTC", "latitude must be between"),
        ("farm add x --latitude 1 --longitude 1 --timezone IST+5", "unknown time zone"),
        ("farm add x --latitude 1 --longitude 1 --timezone UTC --species cod", "must be one of shrimp"),
        ("farm remove delta", "add --yes"),
        ("farm set delta", "at least one option"),
        ("gateway add a/b --farm delta", "only letters"),
        ("gateway add gw --farm delta", "gateway 'gw' already exists"),
        ("gateway add x --farm detla", "the farms are: delta"),
        ("gateway grant gw #", "fixed level"),
        ("channel add nosuch://x --farm delta", "Apprise cannot use"),
        ("channel add example --farm delta", "neither"),
        ("channel test --farm delta", "NOBODY WILL BE WOKEN"),
        ("pond set 9 --farm delta --empty", "there is no pond '9'"),
        ("device map buoy --gateway gw --pond 7 --unit do=furlongs", "do cannot be in"),
        ("serve --only alerts", "--only must be one of"),
        ("serve --broker tcp://x", "must look like mqtt://"),
        ("simulate --broker mqtt://127.0.0.1", "needs the gateway's login"),
    ],
)
def test_error_message_names_its_cause(run_command, harness, command_line, cause):
    assert cause in run_command(command_line, expect_failure=True)


@sqlite_only
def test_rejected_message_is_shown_without_control_characters(run_command, harness):
    harness.publish(b"\x1b[2Jjunk")
    assert "not JSON" in run_command("gateway show gw").out
    assert "\x1b" not in run_command("gateway rejected").out


@sqlite_only
def test_mapping_a_device_stores_its_pending_reports(run_command, harness):
    harness.clock.now = int(time.time())
    run_command("gateway grant gw tele/#")
    harness.publish({"Probe": {"O2": 210}}, "tele/buoy/SENSOR")
    assert '{"Probe.O2":210}' in run_command("device list --farm delta").out
    assert "pending reports: 1" in run_command("device map buoy --gateway gw --pond 东塘 --unit do=0.01").err
    run_command("pond set 东塘 --farm delta --threshold do_critical=2,0")
    harness.run_until_idle()
    assert run_command("pond list --farm delta").out.splitlines()[1].split()[:3] == ["东塘", "warning", "2.1"]


@sqlite_only
def test_pond_list_shows_monitoring_gap_and_value_note(run_command, harness):
    harness.clock.now = int(time.time())
    harness.publish([{"pond": "1", "do": 6.0}, {"pond": "2", "probe": "lab", "do": 5.8}])
    rows = [line.split() for line in run_command("pond list --farm delta").out.splitlines()]
    assert [row[-3:-1] for row in rows] == [
        ["UNMONITORED", "DO_NOTE"],
        ["no_alert_service", "-"],
        ["no_probe", "sample"],
    ]


@sqlite_only
def test_mapping_a_device_again_extends_its_mapping(run_command, harness):
    def get_fields():
        return json.loads(run_command("device list --farm delta --json").out)[0]["fields"]

    run_command("device map buoy --gateway gw --pond 7 --field ch1=do --field ch2=ph")
    harness.publish({"sn": "buoy", "ch1": 6.5, "ch3": 28})
    assert "ch3=28" in run_command("device list --farm delta").out
    run_command("device map buoy --gateway gw --pond 7 --field ch3=temp --field ch4=ph")
    assert get_fields() == {"ch1": "do", "ch3": "water_temp", "ch4": "ph"}
    run_command("device map buoy --gateway gw --pond 7 --replace")
    assert get_fields() == {}


@sqlite_only
def test_acknowledgement_appears_in_the_alert_history(run_command, harness, webhook):
    run_command(f"channel add {webhook.url} --farm delta")
    harness.send_oxygen(3.5)
    (alert,) = json.loads(run_command("alert list --farm delta --open --json").out)
    run_command(f"alert acknowledge {alert['id']} --farm delta")
    history = run_command(f"alert history {alert['id']} --farm delta").out.splitlines()
    assert [line.split()[1] for line in history[1:]] == ["raised", "told", "acknowledged"]


@sqlite_only
def test_actuator_is_not_switched_while_control_is_off(run_command, harness):
    assert "Control is off" in run_command("actuator add wheel --farm delta --gateway gw --pond 东塘").err
    assert "control is off" in run_command("actuator switch wheel on --farm delta", expect_failure=True)


@sqlite_only
def test_channel_test_reports_and_stores_a_failure(run_command, harness, webhook):
    run_command(f"channel add {webhook.url} --farm delta --name watchman")
    assert run_command("channel test --farm delta").out == "watchman: delivered\n"
    webhook.status = 503
    assert "HTTP 503" in run_command("channel test watchman --farm delta", expect_failure=True)
    assert "HTTP 503" in run_command("channel list --farm delta").out

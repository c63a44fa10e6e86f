import json
import re
from datetime import datetime
from unittest.mock import Mock

import pytest

from pondcast.cli import app
from pondcast.domain.errors import PondcastError
from pondcast.domain.history import Site
from pondcast.gateway_sim.farm import SimulatedFarm
from pondcast.gateway_sim.publisher import encode_readings
from pondcast.gateway_sim.relays import Relays
from pondcast.protocols.payloads.commands import encode_command
from pondcast.services.alert.evaluator import AlertEvaluator
from pondcast.store.repositories.commands import list_unconfirmed_commands
from testkit.farm import FARM_PATH, START_TIME, sqlite_only


@pytest.fixture
def relays(harness, api):
    class RelayStub:
        def add_actuator(self, kind="aerator", pond="7", control=True):
            body = {"name": kind, "kind": kind, "gateway": "gw", "pond": pond}
            assert api.post(f"{FARM_PATH}/actuators", json=body).status_code == 201
            harness.set_farm(control=control)

        def list_commands(self):
            with harness.database.connect() as connection:
                return list(map(encode_command, list_unconfirmed_commands(connection, int(harness.clock()))))

        def confirm_commands(self):
            """Return the names of the running actuators."""
            harness.run_until_idle()
            for command in map(json.loads, self.list_commands()):
                harness.publish(
                    {key: command[key] for key in ("id", "actuator", "on")}, "pondcast/gw/confirmations"
                )
            return [
                actuator["name"]
                for actuator in api.get(f"{FARM_PATH}/actuators").json()["actuators"]
                if actuator["reported"]
            ]

        def send_values(self, values, quantity="do"):
            states = []
            for value in values:
                harness.advance_minutes(10, every=10)
                harness.publish({"pond": "7", quantity: value})
                states.append(bool(self.confirm_commands()))
            return states

    return RelayStub()


@sqlite_only
def test_no_commands_while_control_is_disabled(harness, api, relays):
    relays.add_actuator(control=False)
    harness.send_oxygen(2.0)
    assert not relays.list_commands()
    assert api.post(f"{FARM_PATH}/actuators/aerator/switch", json={"on": True}).status_code == 409


def test_aerator_starts_at_low_and_respects_min_run(harness, api, relays):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    assert relays.send_values([5, 2.5, 6, 6.1, 6.2, 6.3]) == [False, True, True, True, False, False]
    (run,) = api.get(f"{FARM_PATH}/actuators/aerator/runs").json()["runs"]
    assert (run["reason"], bool(run["end"])) == ("oxygen is 2.5 mg/L", True)
    counts = [
        values["aerators"]
        for (_, probe, _), values in harness.load_stored_values().items()
        if probe == "control"
    ]
    assert counts == [0, 1, 1, 1, 0, 0]


@sqlite_only
def test_aerator_respects_min_rest(harness, relays):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    assert relays.send_values([2.5, 6, 6.1, 6.2])[-1] is False
    harness.send_oxygen(2.0)
    assert not relays.confirm_commands()
    harness.advance_minutes(5)
    assert relays.confirm_commands()


@sqlite_only
def test_aerator_starts_before_forecast_low(harness, relays):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    harness.save_forecast(1.0)
    assert not relays.confirm_commands()
    harness.save_forecast(-12.0)
    assert relays.confirm_commands()


@sqlite_only
def test_silence_starts_aerator_and_stops_heater(harness, relays):
    for step in range(3):
        harness.advance_minutes(10, every=10)
        harness.send_oxygen(6 + step / 10, water_temp=15)
    relays.add_actuator()
    relays.add_actuator("heater")
    assert relays.confirm_commands() == ["heater"]
    harness.advance_minutes(37)
    assert relays.confirm_commands() == ["aerator"]


@sqlite_only
def test_override_applies_until_expiry(harness, api, relays):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    assert (
        api.post(f"{FARM_PATH}/actuators/aerator/switch", json={"on": False, "minutes": 25}).status_code
        == 202
    )
    assert relays.send_values([2, 2.1, 2]) == [False, False, True]


@sqlite_only
def test_unconfirmed_command_is_reissued_and_raises_alert(harness, relays):
    harness.send_oxygen(3.5)
    relays.add_actuator()
    harness.run_until_idle()
    (first,) = map(json.loads, relays.list_commands())
    harness.advance_minutes(3)
    assert json.loads(relays.list_commands()[0])["id"] != first["id"]
    harness.publish({"id": first["id"], "actuator": "aerator", "on": True}, "pondcast/gw/confirmations")
    harness.run_until_idle()
    assert [alert.severity for alert in harness.list_alerts("unconfirmed_command", is_open=True)] == [
        "critical"
    ]
    assert relays.confirm_commands()
    harness.run_until_idle()
    assert not harness.list_alerts("unconfirmed_command", is_open=True)


@sqlite_only
def test_tripped_aerator_is_commanded_again(harness, relays):
    harness.send_oxygen(3.5)
    relays.add_actuator()
    assert relays.confirm_commands()
    harness.publish({"actuator": "aerator", "on": False}, "pondcast/gw/confirmations")
    harness.run_until_idle()
    assert json.loads(relays.list_commands()[0])["on"] is True


@sqlite_only
def test_siren_runs_until_acknowledgement_with_control_disabled(harness, relays):
    relays.add_actuator("siren", pond=None, control=False)
    harness.send_oxygen(3.5)
    assert not relays.confirm_commands()
    harness.send_oxygen(2.0)
    assert relays.confirm_commands()
    harness.acknowledge_all()
    assert not relays.confirm_commands()


@sqlite_only
def test_control_shortens_simulated_low(harness, relays):
    def measure_danger_hours(farm, simulated_relays=None):
        farm.crash_algae(0)
        low_count = 0
        for _ in range(48):
            readings = farm.step()
            low_count += farm.true_do[0] < 3
            if simulated_relays:
                harness.clock.now = farm.time
                harness.publish(encode_readings(readings))
                harness.step()
                for command in relays.list_commands():
                    harness.publish(simulated_relays.obey(command, farm.time), "pondcast/gw/confirmations")
        return low_count / 6

    relays.add_actuator(pond="1")
    uncontrolled, controlled = (
        SimulatedFarm(Site(16.7, 81.1, "Asia/Kolkata"), 1, START_TIME) for _ in range(2)
    )
    assert measure_danger_hours(controlled, Relays(controlled)) < measure_danger_hours(uncontrolled) - 1


def shelve_pond(api, minutes):
    return api.post(f"{FARM_PATH}/ponds/7/shelve", json={"minutes": minutes}).json()


def test_shelving_starts_no_machine_until_the_stated_time(harness, api, relays):
    harness.send_oxygen(6.0, water_temp=28)
    relays.add_actuator()
    relays.add_actuator("heater")
    assert not relays.confirm_commands()
    start_time = datetime.fromisoformat(shelve_pond(api, 120)["aerators_start_at"]).timestamp()
    assert start_time == harness.clock() + 3600
    # A probe in a calibration bath, followed by silence.
    harness.send_oxygen(0.1, water_temp=5)
    while harness.clock() < start_time - 10:
        assert not relays.confirm_commands()
        harness.clock.now = min(harness.clock() + 600, start_time - 10)
    assert not relays.confirm_commands()
    harness.clock.now = start_time
    assert relays.confirm_commands() == ["aerator"]


@sqlite_only
@pytest.mark.parametrize(("minutes", "control"), [(60, True), (120, False)])
def test_shelving_states_no_start_time_when_nothing_will_start(harness, api, relays, minutes, control):
    harness.send_oxygen(6.0)
    relays.add_actuator(control=control)
    assert shelve_pond(api, minutes)["aerators_start_at"] is None
    assert relays.send_values([6.1, 6.2, 6.1, 6.2, 6.1, 6.2, 6.1]) == [False] * 7


@sqlite_only
def test_shelving_keeps_a_running_aerator_and_follows_the_switch_at_the_pond(harness, api, relays):
    harness.send_oxygen(2.0)
    relays.add_actuator()
    assert relays.confirm_commands()
    shelve_pond(api, 60)
    assert relays.send_values([8.0, 8.1, 8.0, 8.1]) == [True] * 4
    for on in (False, True):
        harness.publish({"actuator": "aerator", "on": on}, "pondcast/gw/confirmations")
        assert [bool(relays.confirm_commands()) for _ in range(2)] == [on] * 2


@sqlite_only
def test_shelving_cancels_an_unconfirmed_start(harness, api, relays):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    assert not relays.confirm_commands()
    harness.send_oxygen(2.0)
    assert json.loads(relays.list_commands()[0])["on"] is True
    shelve_pond(api, 30)
    assert not relays.confirm_commands()


@sqlite_only
def test_shelving_again_restarts_the_lockout_and_allows_a_manual_start(harness, api, relays):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    shelve_pond(api, 240)
    harness.advance_minutes(50, every=10)
    shelve_pond(api, 240)
    harness.advance_minutes(50, every=10)
    assert not relays.confirm_commands()
    api.post(f"{FARM_PATH}/actuators/aerator/switch", json={"on": True})
    assert relays.confirm_commands()


@sqlite_only
def test_shelve_command_states_the_start_time_first(harness, relays, capsys):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    arguments = ["pond", "shelve", "7", "--farm", "delta", "--data", str(harness.database.data), "--minutes"]
    app([*arguments, "120"], standalone_mode=False)
    assert re.match(r"THE AERATORS START AT 20\d\d-\S+\+05:30\. ", capsys.readouterr().out)
    app([*arguments, "30"], standalone_mode=False)
    assert "No machine starts before then" in capsys.readouterr().out


@sqlite_only
def test_aerator_starts_at_configured_stale_timeout(harness, relays):
    harness.set_farm(silent_minutes=5)
    harness.send_oxygen(6.0)
    relays.add_actuator()
    assert not relays.confirm_commands()
    harness.advance_minutes(4)
    assert not relays.confirm_commands()
    harness.advance_minutes(2)
    assert [alert.kind for alert in harness.list_alerts()] == ["silent"]
    assert relays.confirm_commands() == ["aerator"]


@sqlite_only
@pytest.mark.parametrize("function", ["evaluator.evaluate_pond_rules", "evaluation.load_pond_states"])
def test_override_is_commanded_while_alert_rules_fail(harness, api, relays, monkeypatch, function):
    harness.send_oxygen(2.0)
    relays.add_actuator()
    assert relays.confirm_commands()
    monkeypatch.setattr(f"pondcast.services.alert.{function}", Mock(side_effect=ZeroDivisionError))
    api.post(f"{FARM_PATH}/actuators/aerator/switch", json={"on": False})
    with pytest.raises(PondcastError, match="the alert rules failed"):
        harness.step()
    assert json.loads(relays.list_commands()[0])["on"] is False


def test_shelving_committed_during_evaluation_prevents_start(harness, relays, monkeypatch):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    assert not relays.confirm_commands()
    harness.publish({"pond": "7", "do": 0.1})
    with monkeypatch.context() as patch:
        patch.setattr(AlertEvaluator, "evaluate_alerts", lambda *_: harness.shelve_pond("7", 30))
        harness.step()
    assert not relays.confirm_commands()


@sqlite_only
def test_manual_switch_is_commanded_without_alert_service(api, relays):
    relays.add_actuator()
    api.post(f"{FARM_PATH}/actuators/aerator/switch", json={"on": True})
    assert [json.loads(command)["on"] for command in relays.list_commands()] == [True]


@sqlite_only
def test_shelving_postpones_the_gateway_fallback_and_updates_the_reason(harness, api, relays):
    harness.send_oxygen(6.0)
    relays.add_actuator()
    assert not relays.confirm_commands()
    reason = shelve_pond(api, 120)["actuators"][0]["reason"]
    harness.step()
    assert [json.loads(command)["hold_seconds"] for command in relays.list_commands()] == [3600]
    assert api.get(f"{FARM_PATH}/ponds/7").json()["actuators"][0]["reason"] != reason

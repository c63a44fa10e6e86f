"""A pond is `ok` only on evidence, and every other state reaches a person."""

from itertools import cycle, islice
from unittest.mock import Mock

import pytest

from pondcast.application.channels import delete_channel
from pondcast.application.devices import map_device
from pondcast.application.gateways import delete_gateway
from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.application.ponds import retire_probe
from pondcast.domain.errors import PondcastError
from pondcast.domain.times import HOUR
from pondcast.services.alert import evaluator
from pondcast.services.alert.evening_outlook import enqueue_evening_outlooks
from testkit.farm import FARM_PATH, sqlite_only

HEALTHY = [6.0, 6.2, 6.1, 6.4, 6.3, 6.6]


@pytest.fixture(autouse=True)
def _add_channel(harness, webhook):
    harness.add_channel(webhook.url)


@pytest.fixture
def get_pond(api):
    return lambda name="7": api.get(f"{FARM_PATH}/ponds/{name}").json()


def repeat_values(pattern, count):
    return list(islice(cycle(pattern), count))


def list_open(harness):
    return [(alert.kind, alert.level) for alert in harness.list_alerts(is_open=True)]


@sqlite_only
@pytest.mark.parametrize("value", [None, "ERR"])
@pytest.mark.parametrize(("history", "level"), [([], "warning"), (HEALTHY, "critical")])
def test_pond_without_oxygen_values_is_reported(harness, webhook, get_pond, value, history, level):
    harness.send_series(history, water_temp=28)
    harness.send_series([28, 28.1, 28.2, 28.3, 28.4], quantity="water_temp", do=value)
    assert get_pond()["status"] != "ok"
    assert list_open(harness) == [("silent", level)]
    assert webhook.alerts("silent")
    harness.send_oxygen(6.0)
    assert (get_pond()["status"], list_open(harness)) == ("ok", [])


@sqlite_only
@pytest.mark.parametrize(
    ("pattern", "fault"),
    [
        ([6.5] * 17 + [-999], "stuck"),
        ([6.5] * 6 + [6.51], "stuck"),
        ([6.5] * 6 + [6.6], "stuck"),
        ([6.5] * 11 + [8.0], "stuck"),
        ([6.1, -999, -999, 6.7, -999, -999], "intermittent"),
        ([6.1, 65535, 6.7, 85], "intermittent"),
        ([6, 31, 12, 34, 5, 22], "erratic"),
        ([5, 9, 4.5, 9.5], "erratic"),
    ],
)
def test_faulty_pattern_raises_one_alert_that_clears_on_evidence(harness, webhook, get_pond, pattern, fault):
    harness.send_series(repeat_values(pattern, 48))
    (alert,) = harness.list_alerts()
    assert (alert.level, alert.evidence["fault"], alert.cleared_at) == ("critical", fault, None)
    pond = get_pond()
    assert (pond["status"], pond["unmonitored"], pond["latest"]["do"]["suspect"]) == (
        "critical",
        "sensor_fault",
        True,
    )
    assert webhook.alerts("sensor_fault")
    harness.send_series(HEALTHY * 2)
    assert (get_pond()["status"], list_open(harness)) == ("ok", [])


@sqlite_only
@pytest.mark.parametrize(
    ("gap_hours", "values"), [(0, [-999, 6.5]), (9, [6.5] * 3), (0, [7.1, 6.5]), (0, [7] * 3)]
)
def test_stuck_alert_survives_errors_gaps_outliers_and_new_constants(harness, gap_hours, values):
    harness.send_series([6.5] * 10, every=30)
    harness.clock.now += gap_hours * HOUR + 600
    harness.send_series(values)
    assert [alert.cleared_at for alert in harness.list_alerts("sensor_fault")] == [None]


@sqlite_only
def test_stuck_oxygen_is_critical_beside_another_fault(harness):
    harness.send_series([6.2] * 11, every=30, ph=0)
    assert list_open(harness) == [("sensor_fault", "critical")]


@sqlite_only
@pytest.mark.parametrize(("is_second_stuck", "levels"), [(True, ["critical"] * 2), (False, ["warning"])])
def test_stuck_probe_is_critical_without_valid_backup(harness, is_second_stuck, levels):
    for value in repeat_values([7.0] if is_second_stuck else HEALTHY, 11):
        harness.publish([{"pond": "7", "probe": "a", "do": 6.2}, {"pond": "7", "probe": "b", "do": value}])
        harness.advance_minutes(30, every=30)
    assert [level for _, level in list_open(harness)] == levels


@sqlite_only
@pytest.mark.parametrize("repair", ["do_pct", "mg/L", "retire"])
def test_percent_sent_as_concentration_stays_suspect_until_settled(harness, api, get_pond, repair):
    api.post(
        f"{FARM_PATH}/actuators", json={"name": "wheel", "kind": "aerator", "gateway": "gw", "pond": "7"}
    )
    harness.set_farm(control=True)
    harness.send_series([60, 70, 80, 70, 55, 40, 33, *repeat_values([25, 24, 19, 23], 18)], every=30)
    assert [alert.evidence["fault"] for alert in harness.list_alerts("sensor_fault", is_open=True)] == [
        "unit"
    ]
    assert get_pond()["actuators"][0]["wanted"] is True
    harness.clock.now += 600
    if repair == "retire":
        retire_probe(harness.get_context(), "7", "")
    values = {"do_pct": [80, 82, 81], "mg/L": [40, 60, *HEALTHY], "retire": HEALTHY}[repair]
    harness.send_series(values, quantity="do_pct" if repair == "do_pct" else "do")
    assert not harness.list_alerts("sensor_fault", is_open=True)
    assert get_pond()["unmonitored"] is None


@sqlite_only
@pytest.mark.parametrize(("hours", "values"), [(6, [27, 26, 25]), (16, [2.0, 26, 27, 25])])
def test_percent_is_suspected_without_leaving_the_range(harness, hours, values):
    harness.clock.now += hours * HOUR  # 02:00 and noon
    harness.send_series(values)
    assert [alert.evidence["fault"] for alert in harness.list_alerts("sensor_fault")] == ["unit"]
    assert all(alert.cleared_at is None for alert in harness.list_alerts())


@sqlite_only
def test_suspect_probe_clears_no_low(harness):
    harness.send_series([2.0, 31, 2.2, 34, 2.1, 22, 6, 31, 12, 34])
    assert ("low_do", "critical") in list_open(harness)


@pytest.mark.parametrize("action", ["remove", "remove and add", "retire"])
def test_losing_the_only_source_is_reported(harness, webhook, get_pond, action):
    harness.send_series(HEALTHY)
    if action == "retire":
        retire_probe(harness.get_context(), "7", "")
    else:
        delete_gateway(harness.get_context(), "gw")
    if action == "remove and add":
        harness.add_gateway("gw")
    harness.run_until_idle()
    assert (get_pond()["unmonitored"], list_open(harness)) == ("no_probe", [("silent", "critical")])
    assert "no probe watches its oxygen" in webhook.messages[-1]["text"]
    if action != "remove":
        harness.send_oxygen(6.0)
        assert (get_pond()["status"], list_open(harness)) == ("ok", [])


@sqlite_only
@pytest.mark.parametrize("silent_ponds", ["a", "ac"])
def test_restart_keeps_silent_alert_open(harness, silent_ponds):
    harness.add_gateway("other")
    for step in range(11):
        if step < len(HEALTHY):
            harness.publish([{"pond": pond, "do": HEALTHY[step]} for pond in silent_ponds])
        harness.publish({"pond": "b", "do": 5 - step / 20}, gateway="other")
        harness.advance_minutes(10, every=10)
    harness.restart()
    harness.advance_minutes(3)
    assert [(alert.kind, alert.cleared_at) for alert in harness.list_alerts()] == [("silent", None)]


@sqlite_only
def test_lab_sample_does_not_monitor_the_pond(harness, get_pond):
    for value in HEALTHY:
        harness.publish([{"pond": pond, "do": value} for pond in "78"])
        harness.advance_minutes(10, every=10)
    harness.advance_minutes(240, every=30)
    harness.send_oxygen(5.8, probe="lab")
    pond = get_pond()
    assert (pond["status"], pond["unmonitored"], pond["latest"]["do"]["probe"]) == ("stale", "silent", "lab")
    assert list_open(harness) == [("silent", "critical")]


@sqlite_only
@pytest.mark.parametrize("delete_first", [True, False])
def test_new_channel_is_notified_of_undelivered_alarm_at_once(harness, webhook, new_webhook, delete_first):
    webhook.status, replacement = 401, new_webhook()
    harness.send_oxygen(1.0)
    harness.advance_minutes(1)
    if delete_first:
        delete_channel(harness.get_context(), "webhook-1")
    harness.add_channel(replacement.url)
    harness.run_until_idle()
    assert len(replacement.alerts("low_do")) == 1


@sqlite_only
def test_new_later_step_waits_for_the_escalation(harness, new_webhook):
    harness.send_oxygen(1.0)
    harness.add_channel((owner := new_webhook()).url)
    harness.run_until_idle()
    assert not owner.calls


@pytest.mark.parametrize(("value", "status"), [(1.0, "critical"), (7.0, "stale")])
def test_status_without_alert_service(harness, api, get_pond, value, status):
    harness.publish({"pond": "7", "do": value})
    assert (get_pond()["status"], get_pond()["unmonitored"]) == (status, "no_alert_service")
    assert "no_alert_service" in api.get(FARM_PATH).json()["warnings"]
    harness.step()
    assert get_pond()["unmonitored"] is None
    assert "no_alert_service" not in api.get(FARM_PATH).json()["warnings"]


@sqlite_only
def test_pond_is_not_ok_while_its_rules_fail(harness, get_pond, monkeypatch):
    harness.send_oxygen(7.0)
    monkeypatch.setattr(evaluator, "evaluate_pond_rules", Mock(side_effect=ZeroDivisionError))
    harness.publish({"pond": "7", "do": 7.1})
    with pytest.raises(PondcastError):
        harness.step()
    assert get_pond()["status"] == "stale"


@sqlite_only
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("quantity", "values", "kind"),
    [
        ("ph", [7.5, 10.5], "high_ph"),
        ("ph", [7.5, 5.5], "low_ph"),
        ("nh3", [0.01, 1.5], "high_nh3"),
        ("water_temp", [28, 38], "high_temp"),
        ("water_temp", [28, 12], "low_temp"),
        ("do", [7, 1], "low_do"),
    ],
)
def test_more_dangerous_of_two_values_alarms(harness, quantity, values, kind, order):
    time = harness.clock()
    for value in values[::order]:
        harness.publish({"pond": "7", "time": time, quantity: value})
        harness.run_until_idle()
    assert list_open(harness) == [(kind, "critical")]


def test_shelving_and_override_keep_their_length_when_the_clock_is_corrected(harness, api, get_pond):
    harness.clock.now += 8 * HOUR
    harness.set_farm(control=True)
    for pond in "78":
        harness.publish({"pond": pond, "do": 7})
    api.post(
        f"{FARM_PATH}/actuators", json={"name": "wheel", "kind": "aerator", "gateway": "gw", "pond": "8"}
    )
    harness.shelve_pond("7", 5)
    api.post(f"{FARM_PATH}/actuators/wheel/switch", json={"on": False, "minutes": 5})
    harness.run_until_idle()
    harness.clock.now -= 8 * HOUR
    harness.publish([{"pond": pond, "do": 1} for pond in "78"])
    harness.advance_minutes(4)
    assert (get_pond()["status"], get_pond("8")["actuators"][0]["wanted"]) == ("shelved", False)
    harness.advance_minutes(3)
    assert (get_pond()["status"], get_pond("8")["actuators"][0]["wanted"]) == ("critical", True)


@sqlite_only
def test_evening_outlook_calls_no_unmonitored_pond_safe(harness, webhook):
    harness.set_farm(outlook_at="20:00")
    harness.send_oxygen(8.0, probe="lab")
    harness.save_forecast(6.0, 0.01)
    enqueue_evening_outlooks(harness.database, int(harness.clock()))
    harness.run_until_idle()
    assert "safe" not in webhook.messages[-1]["text"]


@pytest.mark.parametrize("is_one_batch", [True, False])
def test_two_gateways_do_not_share_a_probe(harness, get_pond, is_one_batch):
    harness.add_gateway("second")
    for step in range(3):
        messages = [
            InboundMessage(
                f"pondcast/{name}/readings", b'{"pond": "7", "do": %f}' % value, harness.clock() + delay, name
            )
            for name, value, delay in (("gw", 0.8 + step / 10, 0), ("second", 6.9 + step / 10, 1))
        ]
        for batch in [messages] if is_one_batch else [messages[:1], messages[1:]]:
            ingest_messages(harness.database, batch)
        harness.advance_minutes(10, every=10)
    pond = get_pond()
    assert [probe["name"] for probe in pond["probes"]] == ["", "second"]
    assert (pond["status"], pond["latest"]["do"]["value"]) == ("critical", 1.0)


@sqlite_only
@pytest.mark.parametrize(("values", "gap_hours"), [({"ph": 8}, 0), ({"do": 6.5}, 3)])
def test_second_gateway_adds_other_quantities_or_replaces_a_dead_one(harness, get_pond, values, gap_hours):
    harness.add_gateway("second")
    for _ in range(2):
        harness.send_oxygen(6.0)
        harness.clock.now += gap_hours * HOUR
        harness.publish({"pond": "7", **values}, gateway="second")
        harness.clock.now += gap_hours * HOUR
    assert [probe["name"] for probe in get_pond()["probes"]] == [""]


@sqlite_only
def test_retired_probe_that_is_still_stuck_is_not_ok(harness, get_pond):
    harness.send_series([6.5] * 10, every=30)
    retire_probe(harness.get_context(), "7", "")
    harness.advance_minutes(10, every=10)
    harness.send_oxygen(6.5)
    assert get_pond()["unmonitored"] == "sensor_fault"


@sqlite_only
@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ([30, 29, 27, 25, 23, 21, 20.5, 20], "unit"),
        ([78, 80, 75, 77, 74, 72, 14, 13.8, 13.5, 13.6], "unit"),
        ([5, 18, 6, 17, 5, 19, 7, 8, 7, 9], "erratic"),
    ],
)
def test_batch_hides_no_fault_that_began_in_it(harness, values, fault):
    harness.clock.now += 7 * HOUR
    start = harness.clock() - 600 * len(values)
    harness.publish([{"pond": "7", "time": start + 600 * (i + 1), "do": do} for i, do in enumerate(values)])
    harness.run_until_idle()
    assert [alert.evidence["fault"] for alert in harness.list_alerts("sensor_fault")] == [fault]


@sqlite_only
@pytest.mark.parametrize(
    "payload",
    [
        {"pond": "7", "do": "ERR"},
        {"pond": "7", "do": None},
        {"pond": "7", "x1": 0.8},
        {"device": "buoy", "ch1": 80},
    ],
)
def test_pond_that_never_gives_a_reading_is_reported(harness, webhook, get_pond, payload):
    if "device" in payload:
        map_device(harness.get_context(), "gw", "buoy", {"pond": "7", "fields": {"ch2": "do"}})
    for _ in range(4):
        harness.publish(payload)
        harness.run_until_idle()
        harness.advance_minutes(10, every=10)
    assert (get_pond()["unmonitored"], len(webhook.alerts("silent"))) == ("no_probe", 1)


@sqlite_only
@pytest.mark.parametrize(
    "payloads",
    [[{"do": 8, "unit": "%"}], [{"do": 0.8, "unit": "°C"}], [{"do": 0.8, "addr": 1}, {"do": 7, "addr": 2}]],
)
def test_unit_and_address_keys_hide_no_low(harness, get_pond, payloads):
    for payload in payloads:
        harness.publish({"pond": "7", **payload})
        harness.run_until_idle()
    assert get_pond()["latest"]["do"]["value"] < 1

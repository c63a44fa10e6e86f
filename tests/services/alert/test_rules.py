from unittest.mock import Mock

import pytest

from pondcast.domain.readings.reading import Reading
from pondcast.domain.times import DAY, HOUR
from pondcast.services.alert import evaluator, scheduler
from pondcast.services.alert.evening_outlook import enqueue_evening_outlooks
from pondcast.store.repositories.readings_write import ReadingBatch, upsert_readings
from testkit.farm import FARM_PATH, START_TIME, sqlite_only

pytestmark = sqlite_only


def list_kinds(harness, **filters):
    return [(alert.kind, alert.severity) for alert in harness.list_alerts(**filters)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"do": 4.0, "ph": 8, "water_temp": 29, "tan": 0.5}, []),
        ({"do": 3.9}, [("low_do", "warning")]),
        ({"do": 2.9}, [("low_do", "critical")]),
        ({"do_pct": 30, "water_temp": 30}, [("low_do", "critical")]),
        ({"ph": 9.6}, [("high_ph", "warning")]),
        ({"ph": 5.2}, [("low_ph", "critical")]),
        ({"water_temp": 37}, [("high_temp", "critical")]),
        ({"water_temp": 16}, [("low_temp", "warning")]),
        ({"tan": 2, "ph": 9, "water_temp": 30}, [("high_nh3", "critical")]),
        ({"tan": 2, "ph": 7, "water_temp": 30}, []),
    ],
)
def test_threshold_raises_and_clears_alert(harness, webhook, values, expected):
    for language in ("en", "zh"):
        harness.add_channel(f"{webhook.url}/{language}", step=1, language=language)
    harness.publish({"pond": "7", **values})
    harness.run_until_idle()
    assert list_kinds(harness) == expected
    for step in range(2):
        harness.advance_minutes(10, every=10)
        harness.send_oxygen(7 + step, do_pct=90, ph=8, water_temp=29, tan=0.1)
    assert not harness.list_alerts(is_open=True)
    assert sum(alert["cleared_at"] is not None for alert in webhook.alerts()) == 2 * len(expected)


def test_thresholds_follow_species_overrides_and_salinity(harness):
    harness.set_farm(species="tilapia")
    harness.send_oxygen(3.3, water_temp=30)
    assert not harness.list_alerts()
    harness.set_pond("7", salinity=35, probe_compensates=False)
    harness.run_until_idle()
    assert list_kinds(harness) == [("low_do", "warning")]
    harness.set_pond("7", thresholds={"do_critical": 2.8})
    harness.run_until_idle()
    assert list_kinds(harness) == [("low_do", "critical")]


def test_sudden_drop_raises_alert(harness):
    harness.send_series([9, 9.1, 1.5])
    assert list_kinds(harness) == [("low_do", "critical")]


def test_lab_sample_alert_clears_after_sample_expires(harness):
    harness.send_oxygen(2.0, probe="lab")
    harness.send_series([6, 6.1, 6.2], every=30)
    assert list_kinds(harness, is_open=True) == [("low_do", "critical")]
    harness.send_series([6, 6.1, 6.2, 6.3], every=30)
    assert not harness.list_alerts(is_open=True)


def test_fast_fall_alerts_only_near_critical_level(harness):
    harness.send_series([14, 13.5, 13, 12.5, 12], pond="dusk")
    assert not harness.list_alerts("falling_do")
    harness.send_series([8, 7.5, 7, 6.5, 6])
    (alert,) = harness.list_alerts("falling_do")
    assert alert.evidence["trend"] == -3
    assert alert.evidence["expected_at"] == pytest.approx(harness.clock() + HOUR, abs=10)


@pytest.mark.parametrize("risk", [None, 0.8])
def test_forecast_alert_states_time_and_clears_with_forecast(harness, webhook, risk):
    harness.add_channel(webhook.url)
    harness.send_oxygen(8.0)
    harness.save_forecast(1.0, risk)
    (alert,) = webhook.alerts("low_do_forecast")
    assert alert["expected_at"].startswith("2026-01-06T02:00")
    assert "may fall under 3 mg/L at about 02:00; the low is expected near 1.0" in alert["text"]
    harness.save_forecast(6.0, risk and 0.01)
    assert not harness.list_alerts(is_open=True)


def test_evening_outlook_is_sent_once_at_configured_time(harness, webhook):
    harness.add_channel(webhook.url)
    harness.set_farm(outlook_at="20:05")
    harness.publish([{"pond": name, "do": 8} for name in "789"])
    harness.save_forecast(1.0, 0.9)
    harness.save_forecast(6.0, 0.01, pond="8")
    for _ in range(3):
        enqueue_evening_outlooks(harness.database, int(harness.clock()))
        harness.advance_minutes(5)
    assert [message["text"].splitlines() for message in webhook.messages if not message["alerts"]] == [
        [
            "Tonight's outlook",
            "Pond 7: down to about 1.0 mg/L, at risk from 02:00 (100% under 3).",
            "1 pond looks safe tonight.",
            "No forecast for: 9.",
        ]
    ]


def test_constant_value_raises_sensor_fault(harness):
    harness.send_series([6.2] * 8, every=30)
    assert not harness.list_alerts()
    harness.send_series([6.2] * 3, every=30)
    assert list_kinds(harness) == [("sensor_fault", "critical")]
    harness.send_series([6.3, 6.4, 6.3])
    assert not harness.list_alerts(is_open=True)


def test_constant_anoxia_keeps_low_do_alert(harness):
    harness.send_series([0.0] * 12, every=30)
    assert ("low_do", "critical") in list_kinds(harness, is_open=True)


def test_probe_without_oxygen_values_is_silent(harness):
    harness.send_series([6, 6.1, 6.2], probe="deep")
    harness.send_series([29, 29.1, 29.2, 29.3, 29.4], quantity="water_temp", probe="deep")
    assert [(alert.kind, alert.subject, alert.severity) for alert in harness.list_alerts()] == [
        ("silent", "deep", "critical")
    ]
    harness.send_oxygen(6.0, probe="deep")
    assert not harness.list_alerts(is_open=True)


def publish_sixty_ponds(harness, rounds, ponds=range(60)):
    """Each pond every ten minutes, staggered."""
    for minute in range(10 * rounds):
        harness.publish(
            [{"pond": pond, "do": 6 + minute / 100} for pond in ponds if pond % 10 == minute % 10]
        )
        harness.advance_minutes(1)


def test_gateway_outage_raises_one_alert(harness, webhook):
    harness.add_channel(webhook.url)
    publish_sixty_ponds(harness, 3)
    harness.advance_minutes(36)
    assert [len(message["alerts"]) for message in webhook.messages] == [1]
    assert "Gateway gw has sent nothing since 01-05 20:29; 60 ponds" in webhook.messages[0]["text"]
    harness.advance_minutes(20, every=10)
    publish_sixty_ponds(harness, 2, range(1, 60))
    gateway, pond = harness.list_alerts()
    assert (gateway.pond_id, bool(gateway.cleared_at), bool(pond.pond_id), pond.cleared_at) == (
        None,
        True,
        True,
        None,
    )


def test_restart_after_downtime_sends_one_notification(harness, webhook):
    harness.add_channel(webhook.url)
    publish_sixty_ponds(harness, 1)
    harness.clock.now += DAY
    harness.restart()
    harness.run_until_idle()
    assert not webhook.messages
    harness.advance_minutes(2)
    assert [len(message["alerts"]) for message in webhook.messages] == [1]


def test_hourly_probe_is_not_silent_between_readings(harness):
    for step in range(5):
        harness.send_oxygen(6 + step / 10)
        harness.advance_minutes(70, every=10)
    assert not harness.list_alerts()


def test_slow_device_clock_leaves_no_open_alert(harness):
    for step in range(8):
        harness.send_oxygen(6 + step / 10, time=harness.clock() - 8 * HOUR)
        harness.advance_minutes(1)
    assert not harness.list_alerts(is_open=True)


def test_imported_pond_gets_a_warning_after_an_hour(harness):
    with harness.database.begin() as connection:
        upsert_readings(
            connection,
            [ReadingBatch(harness.farm.id, None, [Reading("old", "", START_TIME - DAY, {"do": 1.0})])],
        )
    harness.advance_minutes(50, every=10)
    assert not harness.list_alerts()
    harness.advance_minutes(30, every=10)
    assert list_kinds(harness) == [("silent", "warning")]


def test_acknowledged_forecast_inhibits_warning_but_not_critical(harness, new_webhook):
    chat, receiver = new_webhook(), new_webhook()
    harness.add_channel(f"json://127.0.0.1:{chat.port}/")
    harness.add_channel(receiver.url, step=1)
    harness.send_oxygen(6.0)
    harness.save_forecast(1.0, 0.8)
    harness.acknowledge_all()
    harness.send_series([5.2, 4.5, 3.8, 3.4, 2.8], every=30)
    assert [message["title"] for message in chat.messages] == ["delta: Warning", "delta: CRITICAL"]
    assert [alert["level"] for alert in receiver.alerts("low_do")] == ["warning", "critical"]


def test_open_forecast_alert_renotifies_next_night(harness, webhook):
    harness.add_channel(webhook.url)
    for hour in range(14):
        harness.send_oxygen(6 + hour / 100)
        harness.save_forecast(1.0, 0.8)
        harness.advance_minutes(60, every=60)
    assert len(webhook.alerts("low_do_forecast")) == 2


def test_new_reading_precedes_routine_evaluation(harness, monkeypatch):
    monkeypatch.setattr(scheduler, "POND_BATCH_SIZE", 2)
    harness.publish([{"pond": str(pond), "ph": 8} for pond in range(20)])
    harness.run_until_idle()
    harness.set_farm(language="zh")  # Queues every pond.
    harness.publish({"pond": "19", "ph": 5})
    harness.scheduler.step(harness.clock())
    assert list_kinds(harness) == [("low_ph", "critical")]
    assert harness.scheduler.get_delay_seconds(harness.clock()) == 0


def test_out_of_order_low_alerts_immediately(harness):
    harness.publish({"pond": "7", "ph": 8})
    harness.run_until_idle()
    harness.publish({"pond": "7", "time": START_TIME - 30, "do": 2})
    harness.step()
    assert list_kinds(harness) == [("low_do", "critical")]


def test_pond_change_evaluates_only_that_pond(harness, monkeypatch):
    harness.publish([{"pond": name, "do": 7} for name in "789"])
    harness.run_until_idle()
    monkeypatch.setattr(evaluator, "evaluate_pond_rules", spy := Mock(return_value=[]))
    harness.set_pond("8", salinity=5)
    harness.run_until_idle()
    assert [call.args[0].pond.name for call in spy.call_args_list] == ["8"]


def test_evening_outlook_and_api_agree_on_risk(harness, api, webhook):
    harness.add_channel(webhook.url)
    harness.set_farm(outlook_at="20:00")
    harness.publish([{"pond": "7", "do": 2}, {"pond": "8", "do": 8}])
    harness.save_forecast(6.0, 0.01)
    harness.save_forecast(6.0, 0.22, pond="8")
    enqueue_evening_outlooks(harness.database, int(harness.clock()))
    harness.run_until_idle()
    assert [pond["tonight"]["at_risk"] for pond in api.get(f"{FARM_PATH}/ponds").json()["ponds"]] == [
        True
    ] * 2
    (text,) = (message["text"] for message in webhook.messages if not message["alerts"])
    assert [line[:6] for line in text.splitlines()[1:]] == ["Pond 7", "Pond 8"]

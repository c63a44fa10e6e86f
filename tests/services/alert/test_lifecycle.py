"""Timelines on a virtual clock."""

import pytest

from pondcast.application.ponds import retire_probe
from pondcast.domain.times import DAY, HOUR
from pondcast.store.repositories.alerts import list_alert_events
from testkit.farm import sqlite_only


@pytest.fixture
def receivers(harness, new_webhook):
    receivers = new_webhook(), new_webhook()
    for name, receiver in zip(("watchman", "owner"), receivers, strict=True):
        harness.add_channel(receiver.url, name=name)
    return receivers


def count_notifications(receivers, kind="low_do"):
    return [len(receiver.alerts(kind)) for receiver in receivers]


def test_critical_alert_escalates_and_repeats_until_acknowledged(harness, receivers):
    harness.send_oxygen(2.0)
    assert count_notifications(receivers) == [1, 0]
    harness.advance_minutes(4)
    assert count_notifications(receivers) == [1, 0]
    harness.advance_minutes(1)
    assert count_notifications(receivers) == [1, 1]
    harness.advance_minutes(16)
    assert count_notifications(receivers) == [2, 2]
    harness.acknowledge_all()
    harness.advance_minutes(60, every=10)
    assert count_notifications(receivers) == [2, 2]
    with harness.database.connect() as connection:
        history = [
            (entry.event, entry.who)
            for entry in list_alert_events(connection, harness.list_alerts("low_do")[0])
        ]
    assert history == [
        ("raised", None),
        ("told", "watchman"),
        ("escalated", None),
        ("told", "owner"),
        ("repeated", None),
        ("told", "watchman"),
        ("told", "owner"),
        ("acknowledged", "night watch"),
    ]


@sqlite_only
def test_warning_escalates_slowly_without_repeats(harness, receivers):
    harness.send_series([3.8, 3.7, 3.8])
    assert count_notifications(receivers) == [1, 0]
    harness.send_series([3.6, 3.7] * 8)
    assert count_notifications(receivers) == [1, 1]


@sqlite_only
def test_noise_around_threshold_raises_one_alert(harness, webhook):
    harness.add_channel(webhook.url)
    harness.send_oxygen(2.9)
    harness.acknowledge_all()
    harness.send_series([3.1, 2.9, 3.2, 2.8, 4.1, 2.9, 4.2, 3.9, 4.3, 3.8])
    assert [alert.cleared_at for alert in harness.list_alerts("low_do")] == [None]
    assert len(webhook.alerts("low_do")) == 1


@sqlite_only
def test_recovery_requires_two_good_readings(harness, webhook):
    harness.add_channel(webhook.url)
    harness.send_series([2.0, 7.8, 2.1, 5.0])
    assert harness.list_alerts("low_do", is_open=True)
    harness.advance_minutes(10)
    harness.send_oxygen(5.2)
    (alert,) = harness.list_alerts("low_do")
    assert alert.cleared_at
    assert "Cleared: Pond 7: oxygen is back at 5.2" in webhook.messages[-1]["text"]


@sqlite_only
def test_late_readings_neither_raise_nor_clear(harness):
    now = harness.clock()
    harness.send_oxygen(6.0)
    harness.send_oxygen(1.0, time=now - 600)
    harness.send_oxygen(1.0, pond="8", time=now - 2 * HOUR - 60)
    assert not harness.list_alerts("low_do")
    harness.send_oxygen(2.0, pond="9")
    for age in (600, 1200, 1800):
        harness.send_oxygen(7.0, pond="9", time=now - age)
    assert len(harness.list_alerts("low_do", is_open=True)) == 1


@sqlite_only
def test_acknowledged_alert_renotifies_when_worse(harness, webhook):
    harness.add_channel(webhook.url)
    for value, messages in ((3.8, 1), (3.3, 1), (2.8, 2), (2.3, 2), (1.2, 3), (1.0, 3), (0.3, 4)):
        harness.send_oxygen(value)
        assert len(webhook.alerts("low_do")) == messages
        harness.acknowledge_all()
        harness.advance_minutes(10, every=10)
    assert len(harness.list_alerts("low_do")) == 1


@sqlite_only
def test_acknowledgement_expires(harness, webhook):
    harness.add_channel(webhook.url)
    harness.send_oxygen(2.0)
    harness.acknowledge_all()
    harness.send_series([2.2, 3.7, 3.8, 3.9, 2.6], every=30)
    assert [alert["level"] for alert in webhook.alerts("low_do")] == ["critical", "critical"]
    harness.acknowledge_all()
    harness.send_series([2.6, 2.7] * 7, every=60)
    assert len(webhook.alerts("low_do")) > 2


def test_low_alert_escalates_after_probe_goes_silent(harness, receivers):
    harness.send_oxygen(2.0)
    for step in range(18):
        harness.publish([{"pond": f"p{number}", "do": 6 + step / 100} for number in range(59)])
        harness.advance_minutes(10, every=10)
    assert [(alert.kind, alert.severity) for alert in harness.list_alerts(is_open=True)] == [
        ("low_do", "critical"),
        ("silent", "critical"),
    ]
    assert count_notifications(receivers)[1] > 5


@sqlite_only
def test_healthy_probe_does_not_clear_silent_probe_alert(harness):
    harness.send_oxygen(2.0, probe="deep")
    harness.send_series([7, 7.1] * 4, every=30, probe="top")
    assert harness.list_alerts("low_do", is_open=True)[0].evidence["probe"] == "deep"
    retire_probe(harness.get_context(), "7", "deep")
    harness.run_until_idle()
    assert not harness.list_alerts(is_open=True)


def test_restart_continues_open_alert(harness, receivers):
    harness.send_oxygen(2.0)
    harness.restart()
    harness.advance_minutes(2)
    assert count_notifications(receivers) == [1, 0]
    harness.advance_minutes(3)
    assert count_notifications(receivers) == [1, 1]
    assert len(harness.list_alerts()) == 1


@sqlite_only
def test_shelving_suppresses_alerts_until_expiry(harness, receivers):
    harness.send_oxygen(6.0)
    harness.shelve_pond("7", 30)
    harness.send_series([0.5, 0.4])
    assert not harness.list_alerts()
    harness.advance_minutes(21)
    assert count_notifications(receivers) == [1, 0]


@sqlite_only
def test_empty_pond_has_no_alerts_until_stocked(harness):
    harness.send_oxygen(2.0)
    harness.set_pond("7", empty=True)
    harness.send_series([1.0, 0.5])
    harness.clock.now += 3 * DAY
    harness.advance_minutes(2)
    assert [alert.evidence.get("closed") for alert in harness.list_alerts()] == ["empty"]
    harness.set_pond("7", empty=False)
    harness.advance_minutes(2)
    assert not harness.list_alerts(is_open=True)
    harness.send_oxygen(2.0)
    assert len(harness.list_alerts(is_open=True)) == 1


@sqlite_only
def test_first_channel_is_notified_of_open_alert(harness, webhook):
    harness.send_oxygen(2.0)
    harness.add_channel(webhook.url)
    harness.run_until_idle()
    assert len(webhook.alerts("low_do")) == 1


@sqlite_only
def test_alert_escalates_after_clock_steps_back(harness, receivers):
    harness.send_oxygen(2.0)
    harness.clock.now -= DAY
    harness.advance_minutes(6)
    assert count_notifications(receivers) == [1, 1]


@sqlite_only
def test_low_alerts_after_clock_steps_back(harness):
    harness.send_series([6, 6.1, 6.2, 6.3], every=30)
    harness.clock.now -= HOUR + 300
    harness.send_oxygen(2.0, time=harness.clock() + HOUR + 600)
    assert harness.list_alerts("low_do")

import pytest
from apprise.plugins.wecombot import NotifyWeComBot

from pondcast.services.alert.dispatcher import NotificationDispatcher
from testkit.farm import FARM_PATH, sqlite_only
from testkit.waiting import wait_until


def test_failed_message_is_retried_with_the_same_id_after_a_restart(harness, webhook, api):
    harness.add_channel(webhook.url)
    webhook.status = 500
    harness.send_oxygen(2.0)
    (channel,) = api.get(f"{FARM_PATH}/channels").json()["channels"]
    assert (channel["failing"], channel["last_error"]) == (True, "the server returned HTTP 500")
    webhook.status = 200
    harness.restart()
    harness.advance_minutes(3)
    first, second = webhook.messages
    assert first["id"] == second["id"]


@pytest.mark.parametrize("service", ["webhook", "wecombot"])
def test_burst_is_one_message_and_an_error_body_escalates_it(harness, new_webhook, monkeypatch, service):
    chat, backup = new_webhook(), new_webhook()
    chat.response_body = b'{"errcode": 45009, "errmsg": "api freq out of limit"}'
    monkeypatch.setattr(NotifyWeComBot, "notify_url", chat.url)
    harness.add_channel(chat.url if service == "webhook" else "wecombot://abc")
    harness.add_channel(backup.url)
    for pond in range(60):
        harness.publish({"pond": pond, "do": 2.0})
        harness.step()
        harness.clock.now += 0.01
    harness.run_until_idle()
    assert len(chat.calls) == 1
    (message,) = backup.messages
    assert len(message["alerts"]) == 60
    assert len(message["text"]) < 1000


@sqlite_only
def test_slow_channel_does_not_block_other_channels(harness, new_webhook):
    slow, fast = new_webhook(), new_webhook()
    slow.may_respond.clear()
    for webhook in (slow, fast):
        harness.add_channel(webhook.url, step=1)
    harness.dispatcher = NotificationDispatcher(harness.database, None, harness.clock)
    harness.send_oxygen(2.0)
    assert wait_until(lambda: slow.calls and fast.calls, 5)


@sqlite_only
def test_rate_limit_delays_alerts_without_dropping_any(harness, webhook):
    harness.add_channel(webhook.url, per_minute=6)
    for pond in range(29):
        harness.send_oxygen(2.0, pond=pond)
    assert len(webhook.messages) <= 6
    harness.advance_minutes(1)
    assert len(webhook.alerts()) == 29


@sqlite_only
def test_warning_that_cleared_during_a_channel_outage_is_not_sent(harness, webhook):
    harness.add_channel(f"json://127.0.0.1:{webhook.port}/")
    webhook.status = 500
    harness.send_series([3.8, 5, 5.1])
    webhook.status = 200
    webhook.calls.clear()
    harness.advance_minutes(5)
    assert not webhook.calls

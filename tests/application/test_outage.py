import json
import stat

import pytest

from pondcast.application.devices import map_device
from pondcast.application.ingestion import InboundMessage
from pondcast.application.outage import OutageNotifier
from pondcast.application.settings_cache import SettingsCache
from pondcast.domain.times import DAY, HOUR
from testkit.farm import sqlite_only

pytestmark = sqlite_only


@pytest.fixture
def create_notifier(harness, webhook):
    harness.add_channel(webhook.url)

    def create():
        cache = SettingsCache(harness.database.data, None)
        with harness.database.connect() as connection:
            cache.refresh_farms(connection)
            cache.refresh_routing(connection)
        return OutageNotifier(cache, launch=lambda send: send())

    return create


def run_seconds(notifier, clock, seconds, is_failing=True, payload=None):
    if payload:
        notifier.submit_messages(
            [InboundMessage("pondcast/gw/readings", json.dumps(payload).encode(), clock(), "gw")]
        )
    for _ in range(0, seconds, 10):
        notifier.step(is_failing, clock())
        clock.now += 10


def test_outage_is_reported_after_a_minute_then_hourly_then_as_over(create_notifier, clock, webhook):
    notifier = create_notifier()
    run_seconds(notifier, clock, 50)
    run_seconds(notifier, clock, 50, is_failing=False)
    assert not webhook.messages
    run_seconds(notifier, clock, HOUR + 100)
    run_seconds(notifier, clock, HOUR, is_failing=False)
    assert ["cannot use" in message["text"] for message in webhook.messages] == [True, True, False]


@pytest.mark.parametrize(
    ("payload", "kinds"),
    [
        ({"pond": "new", "do": 0.8}, ["low_do"]),
        ({"pond": "7", "do": 0.8, "time": 0}, ["low_do"]),
        ({"pond": "7", "do_pct": 10, "ph": 10.5}, ["low_do", "high_ph"]),
        ({"device": "buoy", "ch1": 0.8}, ["low_do"]),
        ({"pond": "7", "do": 2.5}, []),
        ({"pond": "7", "do": -999}, []),
        ({"pond": "shelved", "do": 0.8}, []),
    ],
)
def test_critical_reading_is_reported_with_cached_settings(harness, create_notifier, webhook, payload, kinds):
    harness.publish([{"pond": name, "do": 7} for name in ("7", "shelved")])
    harness.set_pond("7", thresholds={"do_critical": 2})
    harness.shelve_pond("shelved", 60)
    map_device(harness.get_context(), "gw", "buoy", {"pond": "7", "fields": {"ch1": "do"}})
    run_seconds(create_notifier(), harness.clock, 10, payload=payload)
    assert [alert["kind"] for alert in webhook.alerts()] == kinds


def test_backlog_reports_only_its_newest_reading(create_notifier, clock, webhook):
    payload = [{"pond": "7", "time": clock() - 600, "do": 1}, {"pond": "7", "time": clock(), "do": 7}]
    run_seconds(
        create_notifier(), clock, 10, payload=[*payload, {"pond": "8", "time": clock() - 3 * DAY, "do": 1}]
    )
    assert not webhook.messages


def test_low_is_retried_and_repeats_every_quarter_hour(create_notifier, clock, webhook):
    notifier, webhook.status = create_notifier(), 500
    run_seconds(notifier, clock, 10, payload={"pond": "7", "do": 0.8})
    webhook.status = 200
    for _ in range(20):
        run_seconds(notifier, clock, 60, payload={"pond": "7", "do": 0.8})
    assert len(webhook.alerts("low_do")) == len(webhook.messages) == 3


def test_channels_are_saved_privately_for_the_same_store_only(harness, create_notifier):
    create_notifier()
    (path,) = harness.database.data.glob("channels-*.json")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    caches = [SettingsCache(harness.database.data, url) for url in (None, "postgresql://other")]
    for cache in caches:
        cache.load_saved_channels()
    assert [len(cache.farms) for cache in caches] == [1, 0]

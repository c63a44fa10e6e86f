"""Either clock may be wrong: a single-board server has no battery-backed clock."""

import json
from itertools import batched

import pytest

from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.domain.times import DAY, HOUR
from testkit.farm import FARM_PATH, START_TIME, sqlite_only


def test_skewed_reading_is_flagged_alerts_and_is_superseded(harness, api):
    for pond, time in (
        ("7", "1970-01-01T00:00:00Z"),
        ("7", "2099-01-01T00:00:00Z"),
        ("8", "2099-01-01T00:00:00Z"),
    ):
        harness.publish({"pond": pond, "time": time, "do": 2.0})
    harness.run_until_idle()
    harness.send_oxygen(2.0, time="2099-01-01T00:00:00Z")  # A resend.
    assert [alert.kind for alert in harness.list_alerts()] == ["low_do", "low_do"]
    rows = api.get(f"{FARM_PATH}/ponds/7/readings").json()["readings"]
    assert [row["flags"] for row in rows] == [{"time": ["wrong_clock"]}] * 2
    harness.send_oxygen(6.0)
    assert api.get(f"{FARM_PATH}/ponds/7").json()["latest"]["do"]["value"] == 6.0


def test_constant_timestamp_loses_no_reading(harness):
    harness.send_series([5, 4.5, 2], time=0)
    assert [values["do"] for values in harness.load_stored_values().values()] == [5, 4.5, 2]


def test_resent_backlog_from_unset_clock_is_stored_once(harness):
    payloads = [b'{"pond": "7", "time": %d, "turbidity": %d}' % (600 * index, index) for index in range(1000)]
    for _ in range(2):
        ingest_messages(
            harness.database,
            [InboundMessage("pondcast/gw/readings", payload, START_TIME, "gw") for payload in payloads],
        )
    assert sorted(values["turbidity"] for values in harness.load_stored_values().values()) == list(
        range(1000)
    )


def test_readings_move_to_claimed_times_when_server_clock_is_corrected(harness, api):
    def publish_step(step):
        harness.publish({"pond": "7", "time": START_TIME + 600 * step, "do": 6 + step})

    publish_step(0)
    for step in (0, 1, 2):
        harness.clock.now = START_TIME - 3 * DAY + 600 * step
        publish_step(step)
    harness.clock.now = START_TIME + 1800
    publish_step(3)
    assert harness.load_stored_values() == {
        ("7", "", START_TIME + 600 * step): {"do": 6 + step} for step in range(4)
    }
    assert not any("flags" in row for row in api.get(f"{FARM_PATH}/ponds/7/readings").json()["readings"])


def test_readings_keep_arrival_times_when_gateway_clock_is_corrected(harness):
    for step in range(15):
        harness.clock.now = START_TIME + 600 * step
        harness.publish({"pond": "7", "time": harness.clock.now + HOUR * (step < 3), "do": 5 + step / 10})
    assert harness.load_stored_values() == {
        ("7", "", START_TIME + 600 * step): {"do": 5 + step / 10} for step in range(15)
    }


@sqlite_only
def test_low_alerts_when_fast_server_clock_is_corrected(harness):
    harness.clock.now += DAY
    harness.send_oxygen(2.0, time=START_TIME)
    assert not harness.list_alerts("low_do")
    harness.clock.now = START_TIME + 60
    harness.run_until_idle()
    assert harness.list_alerts("low_do")


@sqlite_only
def test_staleness_is_detected_after_backward_clock_step(harness):
    harness.send_series([6, 6.1, 6.2])
    harness.clock.now -= 3 * DAY
    harness.send_series([6 + step / 10 for step in range(20)])
    assert not harness.list_alerts()
    harness.advance_minutes(40, every=5)
    assert [alert.kind for alert in harness.list_alerts()] == ["silent"]


@sqlite_only
def test_low_that_repeats_under_an_unreadable_time_is_not_a_resend(harness):
    harness.send_series([0.8, 6, 0.8, 0.8], time=0)
    assert [values["do"] for values in harness.load_stored_values().values()] == [0.8, 6, 0.8, 0.8]


def test_probe_without_a_later_reading_is_restored_with_its_gateway(harness):
    harness.clock.now = START_TIME - 3 * HOUR
    harness.publish([{"pond": pond, "time": START_TIME, "do": 2} for pond in "78"])
    harness.publish({"pond": "fast", "time": START_TIME + HOUR, "do": 2})
    harness.clock.now = START_TIME + 1
    harness.publish({"pond": "7", "time": START_TIME + 1, "do": 3})
    times = {(pond, time - START_TIME) for pond, _, time in harness.load_stored_values()}
    assert times == {("7", 0), ("7", 1), ("8", 0), ("fast", -3 * HOUR)}


@sqlite_only
def test_redelivery_after_slow_server_clock_does_not_prevent_the_restore(harness):
    for now, step in (0, 0), (1 - 3 * HOUR, 1), (2, 0), (2, 2):
        harness.clock.now = START_TIME + now
        harness.publish({"pond": "7", "time": START_TIME + step, "do": 6 + step})
    assert harness.load_stored_values() == {
        ("7", "", START_TIME + step): {"do": 6 + step} for step in range(3)
    }


def ingest_queue(harness, items, batch_size):
    payloads = [json.dumps({"pond": "7", **item}).encode() for item in items]
    messages = [InboundMessage("pondcast/gw/readings", payload, START_TIME, "gw") for payload in payloads]
    for batch in batched(messages, batch_size, strict=False):
        ingest_messages(harness.database, batch)
    harness.run_until_idle()
    return list(harness.load_stored_values().values())


@sqlite_only
@pytest.mark.parametrize("batch_size", [1, 100])
@pytest.mark.parametrize(("values", "has_alert"), [([2, 3, 4, 5, 6, 7], False), ([7, 6, 5, 4, 3, 2], True)])
def test_queued_untimed_readings_keep_their_order(harness, values, has_alert, batch_size):
    parts = [part for do in values for part in ({"do": do}, {"water_temp": 28 + do / 10})]
    assert ingest_queue(harness, parts, batch_size) == [
        {"do": do, "water_temp": 28 + do / 10} for do in values
    ]
    assert bool(harness.list_alerts("low_do")) == has_alert


@pytest.mark.parametrize("batch_size", [200, 1440])
def test_long_untimed_queue_keeps_its_order_and_its_newest_reading_is_current(harness, batch_size):
    items = [{"do": 6 + index / 1000} for index in range(1439)] + [{"do": 0.8}]
    assert ingest_queue(harness, items, batch_size) == items
    assert harness.list_alerts("low_do")

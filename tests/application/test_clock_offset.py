"""A live stream from a slow clock is shifted to its arrival times, and a backfill is not."""

import json

import pytest

from pondcast.application.diagnostics import run_diagnostics
from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.domain.times import DAY, HOUR, MINUTE
from testkit.farm import FARM_PATH, START_TIME, sqlite_only

YEARS = 14 * 365 * DAY


def publish_at(harness, arrival, *readings):
    """Each reading is a claimed time and a DO value. All times are seconds from START_TIME."""
    harness.clock.now = START_TIME + arrival
    harness.publish([{"pond": "7", "time": START_TIME + claim, "do": do} for claim, do in readings])


def load_oxygen(harness):
    return {time - START_TIME: values["do"] for (_, _, time), values in harness.load_stored_values().items()}


def has_low_alert(harness):
    harness.run_until_idle()
    return bool(harness.list_alerts("low_do"))


@sqlite_only
@pytest.mark.parametrize(
    ("offset", "interval"),
    [(19800, 600), (7 * HOUR, 300), (HOUR, HOUR), (20 * MINUTE, MINUTE), (YEARS, 10), (3 * DAY, HOUR)],
)
def test_third_reading_of_slow_clock_alerts(harness, offset, interval):
    expected = {0: 1.2, interval: 0.8, 2 * interval: 0.4}
    for time, do in expected.items():
        publish_at(harness, time, (time - offset, do))
    assert has_low_alert(harness)
    assert load_oxygen(harness) == expected


def test_known_offset_alerts_at_once_and_resends_are_idempotent(harness, api):
    expected = {600 * step: 6 + step / 10 for step in range(12)} | {7200: 0.4}
    readings = [(time - 19800, do) for time, do in expected.items()]
    for time, reading in zip(expected, readings, strict=True):
        publish_at(harness, time, reading)
    harness.restart()
    assert has_low_alert(harness)
    publish_at(harness, 7300, *readings)
    for reading in readings:
        publish_at(harness, 7400, reading)
    assert load_oxygen(harness) == expected
    (gateway,) = api.get(f"{FARM_PATH}/gateways").json()["gateways"]
    assert "the clock of pond 7 is 5 h 30 min slow" in gateway["last_message"]["outcome"]


@sqlite_only
def test_doctor_names_the_slow_clock(harness, tmp_path, monkeypatch):
    monkeypatch.setattr("pondcast.application.diagnostics._check_host", lambda _: ())
    monkeypatch.setattr("pondcast.application.diagnostics.open_store", lambda *_: harness.database)
    for step in range(3):
        publish_at(harness, 600 * step, (600 * step - 7 * HOUR, 6 + step))
    checks = run_diagnostics(tmp_path, "sqlite://", None, START_TIME + 1200)
    assert any("On farm delta, the clock of pond 7 is 7 h 0 min slow" in check.text for check in list(checks))


@sqlite_only
def test_one_second_stream_is_confirmed_in_20_seconds(harness):
    for time in range(21):
        publish_at(harness, time, (time - 7 * HOUR, 1 + time / 100))
    assert load_oxygen(harness) == {time: 1 + time / 100 for time in range(21)}


@sqlite_only
@pytest.mark.parametrize("is_one_list", [True, False])
def test_hourly_batches_of_slow_clock_are_shifted(harness, is_one_list):
    expected = {600 * step: 2 - step / 100 for step in range(-5, 19)}
    for arrival in range(0, 4 * HOUR, HOUR):
        batch = [(time - 19800, do) for time, do in expected.items() if arrival - HOUR < time <= arrival]
        for message in [batch] if is_one_list else [[reading] for reading in batch]:
            publish_at(harness, arrival, *message)
    assert load_oxygen(harness) == expected


def test_offset_is_estimated_within_one_ingest_batch(harness):
    payloads = {
        time: {"pond": "7", "time": START_TIME + time - DAY, "do": 1 + time} for time in range(0, 40, 5)
    }
    messages = [
        InboundMessage("pondcast/gw/readings", json.dumps(payload).encode(), START_TIME + time, "gw")
        for time, payload in payloads.items()
    ]
    ingest_messages(harness.database, messages)
    assert load_oxygen(harness) == {time: payload["do"] for time, payload in payloads.items()}


@sqlite_only
@pytest.mark.parametrize("drift", [-0.02, 0.02])
def test_drifting_clock_with_jitter_stays_near_arrival_times(harness, drift):
    arrivals = [600 * step + step * 7 % 20 for step in range(40)]
    for step, arrival in enumerate(arrivals):
        publish_at(harness, arrival, (round(600 * step * (1 + drift)) - 3 * HOUR, 5 + step / 100))
    assert list(load_oxygen(harness)) == pytest.approx(arrivals, abs=2 * MINUTE)


def test_clock_that_steps_back_and_is_corrected_keeps_every_reading(harness):
    expected = {600 * step: 7 - step / 10 for step in range(20)}
    for time, do in expected.items():
        publish_at(harness, time, (time - HOUR * (4800 <= time < 9000), do))
    assert load_oxygen(harness) == expected


@sqlite_only
@pytest.mark.parametrize("readings_per_boot", [1, 2, 5])
def test_clock_that_resets_at_each_boot_hides_no_low(harness, readings_per_boot):
    expected = {
        600 * step: do for step, do in enumerate([6, 6.1, 6.2, 0.8, 6.3, 6.4, 6.5, 6.6, 6.7, 6.8, 0.8])
    }
    for time, do in expected.items():
        publish_at(harness, time, (time % (600 * readings_per_boot) - YEARS, do))
    assert has_low_alert(harness)
    assert load_oxygen(harness) == expected


def test_rows_move_back_when_fast_server_clock_is_corrected(harness):
    expected = {600 * step: 6 + step / 10 for step in range(6)}
    for time, do in expected.items():
        publish_at(harness, time + 8 * HOUR * (600 <= time < 3000), (time, do))
    assert load_oxygen(harness) == expected


@sqlite_only
@pytest.mark.parametrize(
    "get_arrival",
    [
        pytest.param(lambda step: 8 * HOUR + step, id="at once"),
        pytest.param(lambda step: 8 * HOUR + 300 * step, id="twice as fast"),
        pytest.param(lambda step: 8 * HOUR + 540 * step, id="slightly faster"),
        pytest.param(lambda step: 8 * HOUR + 600 * (step // 2), id="two per interval"),
        pytest.param(lambda step: 8 * HOUR + 600 * (24 - step), id="newest first"),
    ],
)
def test_backfill_is_not_shifted_and_raises_no_low_alert(harness, get_arrival):
    for step in sorted(range(24), key=get_arrival):
        publish_at(harness, get_arrival(step), (600 * step, 1 + step / 100))
    assert not has_low_alert(harness)
    assert load_oxygen(harness) == {600 * step: 1 + step / 100 for step in range(24)}


@sqlite_only
def test_backlog_between_live_readings_is_not_shifted(harness):
    expected = {}
    for time in range(0, 3600, 600):
        for reading in (time, 6), (time - DAY, 1):
            publish_at(harness, time, reading)
            expected.update([reading])
    assert load_oxygen(harness) == expected


@sqlite_only
def test_hourly_batches_of_correct_clock_are_not_shifted(harness):
    for time in range(0, 5 * HOUR, 1800):
        publish_at(harness, time // HOUR * HOUR + 3500, (time, 6))
    assert list(load_oxygen(harness)) == list(range(0, 5 * HOUR, 1800))


@sqlite_only
@pytest.mark.parametrize(("interval", "lag"), [(HOUR, 25 * MINUTE), (DAY, 6 * HOUR)])
def test_scheduled_upload_is_not_shifted(harness, interval, lag):
    for time in (times := range(0, 5 * interval, interval)):
        publish_at(harness, time + lag, (time, 6))
    assert list(load_oxygen(harness)) == list(times)


@sqlite_only
def test_list_from_fast_clock_keeps_its_newest_reading_last(harness):
    publish_at(harness, 0, (-600, 6), (600, 5), (1800, 0.8))
    assert load_oxygen(harness) == {-2400: 6, -1200: 5, 0: 0.8}

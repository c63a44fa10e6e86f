"""Unreadable, local and vendor-specific times."""

from datetime import datetime

import pytest

from tests.protocols.payloads import CHIRPSTACK, NOW, TASMOTA, decode_message

# 01:00 EDT. The same local hour starts again 60 minutes later.
FIRST_FOLD = int(datetime.fromisoformat("2027-11-07T05:00Z").timestamp())


@pytest.mark.parametrize(
    "time",
    [-1, "0000-00-00 00:00:00", "2165-165-165 165:165:85", "03:00", "03/04/2026 03:00", True, [1], 1e30],
)
@pytest.mark.parametrize("mapping", [{}, {"name": "gw"}])
def test_unreadable_time_is_replaced_by_the_arrival(time, mapping):
    (reading,) = decode_message({"time": time, "do": 0.8}, **mapping).readings
    assert (reading.time, reading.values) == (NOW + 30, {"do": 0.8})


@pytest.mark.parametrize(
    "fields",
    [
        {"time": "2027/01/05 03:00:00"},
        {"time": "2027-1-5 3:00"},
        {"time": "05/01/2027 03:00"},
        {"time": "1/5/27 3:00 AM"},
        {"time": 20270105030000},
        {"date": "2027-01-05", "time": "03:00:00"},
        {"measured_at": "2027-01-04T19:00:00Z"},
    ],
    ids=str,
)
def test_native_payload_accepts_local_formats(fields):
    assert decode_message({"pond": "7", "do": 0.8} | fields).readings[0].time == NOW


@pytest.mark.parametrize(
    ("local_times", "arrival_minute", "expected_minutes"),
    [
        (["01:20"], 21, [20]),
        (["01:20"], 81, [80]),
        (["01:10"], 55, [10]),
        (["01:40", "01:50", "01:00", "01:10"], 71, [40, 50, 60, 70]),
        (["01:10", "01:00", "01:50", "01:40"], 71, [70, 60, 50, 40]),
        (["00:30", "01:30", "01:30", "02:30"], 600, [-30, 30, 90, 150]),
        (["00:50", "01:00", "01:10"], 600, [-10, 0, 10]),
        (["01:40", "01:50", "02:00"], 600, [100, 110, 120]),
    ],
)
def test_repeated_hour_follows_the_arrival_and_the_order(local_times, arrival_minute, expected_minutes):
    payload = [{"time": f"2027-11-07 {time}", "do": 5 - index / 10} for index, time in enumerate(local_times)]
    result = decode_message(payload, zone="America/New_York", received_at=FIRST_FOLD + arrival_minute * 60)
    assert [(reading.time - FIRST_FOLD) / 60 for reading in result.readings] == expected_minutes


def test_tasmota_epoch_overrides_its_local_time():
    payload = TASMOTA | {"Time": "2027-01-04T20:00:00", "Epoch": NOW}
    assert decode_message(payload, "tele/buoy/SENSOR", name="buoy").readings[0].time == NOW


@pytest.mark.parametrize(("timestamp", "expected"), [(NOW - 7200, NOW - 7200), (NOW - 5, NOW), (300, NOW)])
def test_uplink_uses_its_own_time_only_for_an_old_value(timestamp, expected):
    payload = CHIRPSTACK | {"object": {"timestamp": timestamp, "do": 8.0}}
    assert decode_message(payload, name="0101010101010101").readings[0].time == expected


def test_wildcard_maps_every_item_of_a_history():
    payload = {"log": [{"t": NOW - 600, "o": 510}, {"t": NOW, "o": 80}]}
    mapping = {"name": "gw", "fields": {"log.*.o": "do", "log.*.t": "time"}, "units": {"do": "0.01"}}
    readings = decode_message(payload | {"fw": 1}, **mapping).readings
    assert [(reading.time, reading.values["do"]) for reading in readings] == [(NOW - 600, 5.1), (NOW, 0.8)]

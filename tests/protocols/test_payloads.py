import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.reading import Reading
from tests.protocols.payloads import CHIRPSTACK, NOW, TASMOTA, THINGS_STACK, THINGSBOARD, decode_message


def test_list_mixes_pond_and_weather_readings():
    result = decode_message(
        [
            {"pond": "7", "time": "2027-01-05T03:00:00+08:00", "do": 3.4, "ph": 7.82},
            {"time": NOW, "air_temp": 27.5, "solar": 0},
        ]
    )
    assert result.readings == [
        Reading("7", "", NOW, {"do": 3.4, "ph": 7.82}),
        Reading(None, "", NOW, {"air_temp": 27.5, "solar": 0}),
    ]


@pytest.mark.parametrize(
    "time",
    [NOW, NOW + 0.7, NOW * 10**3, NOW * 10**6, NOW * 10**9, float(NOW * 10**9), str(NOW), "2027-01-05 03:00",
     "2027-01-04T19:00:00.123456789Z", "2027-01-04t19:00:00z", "20270105T030000+0800"],
)  # fmt: skip
def test_timestamp_formats_give_the_same_time(time):
    assert decode_message({"time": time, "do": 1}).readings[0].time == NOW


@pytest.mark.parametrize(
    "payload",
    [
        '{"pond":"7","do":"2.1","ph":nan}',
        '[{"pond":"7","tan":,"do":2.1, },]',
        '{"Pond":7,"DO":2.1,"ph":NaN,"tan":-inf,"rssi":-70}',
        '﻿{"pond":7.0,"dissolved_oxygen":"2,1","ph":null}\0',
        '{"pond":" 7 ","溶解氧":2.1,"ph":1e999,"temperature":""}',
    ],
)
def test_malformed_firmware_json_is_accepted(payload):
    result = decode_message(payload.encode())
    assert (result.readings, result.rejections) == ([Reading("7", "", NOW + 30, {"do": 2.1})], [])


def test_pond_defaults_to_gateway_and_weather_is_split_off():
    result = decode_message({"do": 5, "temp": 51, "water_temp": 29, "humidity": 80, "probe": "LAB"})
    assert [reading[:2] + reading[3:4] for reading in result.readings] == [
        ("gw", "lab", {"do": 5, "water_temp": 29}),
        (None, "", {"humidity": 80}),
    ]


def test_invalid_value_does_not_discard_other_values():
    result = decode_message({"pond": "7", "do": 2.0, "ph": "ERR"})
    assert result.readings[0].values == {"do": 2.0}
    assert 'ph: "ERR" is not a number' in result.rejections[0][0]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe", "UTF-8"),
        (b"6.5", "must be a JSON object"),
        (b"[" * 100_000, "nested more than"),
        (b'{"a":' * 40 + b"1" + b"}" * 40, "nested more than"),
        ({"pond": "7", "oxigen": 2}, "among: pond, oxigen"),
        ({"do": True}, "true is not a number"),
        ({"do": 2, "pond": "x" * 65}, "1 to 64 printable"),
        ({"do": 2, "pond": ["7"]}, "must be text or a number"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_rejection_states_its_reason(payload, reason):
    result = decode_message(payload)
    assert not result.readings
    assert reason in result.rejections[0][0]


def test_backlog_from_unset_clock_keeps_its_spacing():
    readings = decode_message([{"time": 60 + 600 * step, "do": 5} for step in range(3)]).readings
    assert [(reading.time - NOW, reading.claimed_time) for reading in readings] == [
        (-1170, 60),
        (-570, 660),
        (30, 1260),
    ]


LOGGER = {"imei": 861234, "t": NOW, "ch": [{"v": 440}, {"v": 2950}]}


@pytest.mark.parametrize(
    ("subject", "payload", "mapping"),
    [
        ("readings", CHIRPSTACK, {"name": "0101010101010101"}),
        ("application/1/device/0101010101010101/event/up", CHIRPSTACK, {"name": "0101010101010101"}),
        ("v3/ponds@ttn/devices/buoy/up", THINGS_STACK, {"name": "buoy"}),
        ("v1/gateway/telemetry", THINGSBOARD, {"name": "Buoy A"}),
        ("tele/buoy/SENSOR", TASMOTA, {"name": "buoy"}),
        (
            "readings",
            LOGGER,
            {
                "name": "861234",
                "fields": {"t": "time", "ch.0.v": "DO", "ch.1.v": "temperature"},
                "units": {"do": "0.01", "water_temp": "0.01"},
                "offsets": {"do": -0.2},
            },
        ),
    ],
)
def test_vendor_payload_is_pending_until_mapped(subject, payload, mapping):
    assert [report.device for report in decode_message(payload, subject).pending_reports] == [mapping["name"]]
    result = decode_message(payload, subject, **mapping)
    assert (result.readings, result.rejections) == (
        [Reading("7", "", NOW, {"do": 4.2, "water_temp": 29.5})],
        [],
    )


@pytest.mark.parametrize("subject", ["buoy/sensor/dissolved_oxygen/state", "buoy/do"])
def test_scalar_payload_is_named_by_topic(subject):
    assert decode_message(b"6.5", subject, name="buoy").readings == [Reading("7", "", NOW + 30, {"do": 6.5})]


@pytest.mark.parametrize(
    ("subject", "payload"),
    [
        ("buoy/status", b"online"),
        ("tele/buoy/LWT", b"Offline"),
        ("buoy/switch/pump/state", b"ON"),
        ("readings", {"deviceInfo": {"devEui": "01"}, "devAddr": "0018"}),
        ("readings", {"end_device_ids": {"device_id": "buoy"}, "join_accept": {}}),
    ],
)
def test_status_events_are_not_rejected(subject, payload):
    result = decode_message(payload, subject)
    assert result.note
    assert not (result.readings or result.rejections or result.pending_reports)


def test_undecoded_uplink_is_rejected():
    assert "set a payload codec" in decode_message(CHIRPSTACK | {"object": None}).rejections[0][0]


def test_ambiguous_fields_are_rejected():
    payload = {"do": 2.0, "DS18B20": {"Temperature": 29}, "BME280": {"Temperature": 35}}
    result = decode_message(payload, "tele/buoy/SENSOR", name="buoy")
    assert result.readings[0].values == {"do": 2.0}
    assert "choose one with --field" in result.rejections[0][0]


def test_station_temperature_is_air_temperature():
    result = decode_message({"temperature": 31, "humidity": 70}, "mast", name="mast", pond=None)
    assert result.readings == [Reading(None, "", NOW + 30, {"air_temp": 31, "humidity": 70})]


KEYS = st.sampled_from([
    "pond", "probe", "time", "ts", "values", "do", "ph", "aerators", "solar", "device", "deviceInfo", "devEui",
    "object", "data", "end_device_ids", "device_id", "uplink_message", "decoded_payload", "received_at",
    "TempUnit", "temperature", "do_bottom", "value", "type", "unit", "id", "Epoch", "date", "rxInfo", "nsTime",
]) | st.text(max_size=3)  # fmt: skip
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["buoy", "7", "\ud800", "9999-12-31", "do", "2,1 mg/L", "1/2/03 4:05"])
)
DOCUMENTS = st.recursive(
    LEAVES | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)
MUTATED_PAYLOADS = st.builds(
    lambda base, changes: base | changes,
    st.sampled_from([CHIRPSTACK, THINGS_STACK, THINGSBOARD, TASMOTA, {"pond": "7", "do": 1}]),
    st.dictionaries(KEYS, DOCUMENTS, max_size=2),
)


@settings(max_examples=600)
@given(
    st.binary() | DOCUMENTS | MUTATED_PAYLOADS,
    st.sampled_from(
        ["readings", "tele/buoy/SENSOR", "buoy/sensor/do/state", "", "/", "v1/devices/me/telemetry"]
    ),
    st.sampled_from(["buoy", "gw", "0101010101010101"]),
)
def test_any_payload_gives_valid_readings_or_an_outcome(payload, subject, mapped):
    result = decode_message(payload, subject, name=mapped, offsets={"do": 0.1}, units={"ph": "100"})
    assert result.describe_outcome()
    for reading in result.readings:
        assert reading.values.keys() <= QUANTITIES.keys()
        assert all(map(math.isfinite, reading.values.values()))
        assert 10**9 < reading.time <= NOW + 630
        assert f"{reading.pond}{reading.probe}".isprintable()


@pytest.mark.parametrize(
    "time", ["2027/01/05 03:00:00", "5 Jan 2027 3:00 AM", "Mon, 04 Jan 2027 19:00:00 GMT"]
)
def test_mapped_device_accepts_unambiguous_time_formats(time):
    result = decode_message({"sn": "buoy", "time": time, "do": 1.5}, name="buoy")
    assert result.readings == [Reading("7", "", NOW, {"do": 1.5})]


def test_null_value_is_reported_as_missing_not_unmapped():
    assert decode_message({"sn": "buoy", "do": None}, name="buoy").note == "no value among: sn, do"

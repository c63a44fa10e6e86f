"""Field names, probes, units and limits."""

import pytest

from pondcast.protocols.payloads.lenient_json import MAX_ITEMS
from tests.protocols.payloads import THINGS_STACK, decode_message


def get_oxygen_by_probe(payload, **options):
    readings = decode_message(payload, **options).readings
    return {reading.probe: reading.values["do"] for reading in readings if "do" in reading.values}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"do_bottom": 0.8, "surfaceDO": 6.9}, {"bottom": 0.8, "surface": 6.9}),
        ({"sensors": {"do": 0.8}}, {"": 0.8}),
        ({"dissolved_oxygen_mg_l": 0.8}, {"": 0.8}),
        ({"dissolvedOxygenMgL": 0.8}, {"": 0.8}),
        ({"Oxygen (ug/L)": 800}, {"": 0.8}),
        ({"do_1m_ppm": 0.8, "DO2": 5.0}, {"1m": 0.8, "2": 5.0}),
        ({"底层溶解氧(mg/L)": 0.8}, {"底层": 0.8}),
        ({"do": {"value": 800, "unit": "ppb"}}, {"": 0.8}),
        ({"bottom": {"do": 0.8}, "do": 6.9}, {"bottom": 0.8, "": 6.9}),
        ({"data": [{"name": "DO", "value": 0.8}, {"name": "pH", "value": 7.5}]}, {"": 0.8}),
        ({"probes": [{"id": "x", "do": 0.8}, {"id": "y", "do": 6.9}]}, {"x": 0.8, "y": 6.9}),
        ({"D.O.": "0.8 ppm"}, {"": 0.8}),
        ({"do": 6.9, "status": {"do": 1}}, {"": 6.9}),
        ({"do": "0,800 mg/L"}, {"": 0.8}),
        ({"do": 0.8, "DO": 6.9}, {"": 0.8}),
        ({"do": 0.8, "spectrum": list(range(2000))}, {"": 0.8}),
        ({"do_bottom": 0.8, "probe": "lab"}, {"lab": 0.8}),
    ],
    ids=lambda value: str(value)[:40],
)
def test_oxygen_is_read_under_derived_names(fields, expected):
    assert get_oxygen_by_probe({"pond": "7", "water_temp": 28.0} | fields) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"do_setpoint": 5},
        {"do_alarm": 1},
        {"do_mv": 650},
        {"do_v": 0.65},
        {"do_lower": 3},
        {"alarms": {"do": 1}},
        {"config": {"thresholds": {"do": 3}}},
        {"do": {"min": 3}},
        {"DI1": 0, "DO1": 1},
        {"cpu": {"temp": 61}},
        {"co2": 400},
    ],
    ids=str,
)
def test_settings_and_other_values_are_listed_but_not_read(fields):
    result = decode_message({"pond": "7", "ph": 7.8} | fields)
    assert [reading.values for reading in result.readings] == [{"ph": 7.8}]
    assert result.list_unknown_paths()[0] in result.describe_outcome()


@pytest.mark.parametrize("fields", [{"do": "25 %"}, {"oxygen_pct": 25}, {"do": 25, "do_unit": "%"}], ids=str)
def test_percent_unit_selects_saturation(fields):
    assert decode_message({"pond": "7"} | fields).readings[0].values == {"do_pct": 25}


@pytest.mark.parametrize("fields", [{"do": "ERR"}, {"sensors": {"do": "ERR"}}, {"do": "650 mV"}], ids=str)
def test_unreadable_oxygen_is_rejected_beside_stored_values(fields):
    result = decode_message({"pond": "7", "water_temp": 28.0} | fields)
    assert result.readings[0].values == {"water_temp": 28}
    assert "do: " in result.rejections[0][0]


@pytest.mark.parametrize("key", ["do", "do_bottom"])
def test_null_value_is_named_in_the_outcome(key):
    assert f"no value in: {key}" in decode_message({"water_temp": 28.0, key: None}).describe_outcome()


@pytest.mark.parametrize("key", ["device", "device_id", "sn", "mac"])
@pytest.mark.parametrize("pond", [{}, {"pond": "7"}])
def test_native_devices_have_their_own_probes(key, pond):
    payload = [pond | {key: "buoy-1", "do": 0.8}, pond | {key: "buoy-2", "do": 6.9}]
    assert get_oxygen_by_probe(payload) == {"buoy-1": 0.8, "buoy-2": 6.9}


@pytest.mark.parametrize("header", [{}, {"version": 2}])
def test_wrapped_list_keeps_its_ponds(header):
    result = decode_message(header | {"readings": [{"pond": "7", "do": 0.8}, {"pond": "8", "do": 6.9}]})
    assert [(reading.pond, reading.probe, reading.values) for reading in result.readings] == [
        ("7", "", {"do": 0.8}),
        ("8", "", {"do": 6.9}),
    ]


def test_two_fields_mapped_to_oxygen_are_two_probes():
    mapping = {"name": "gw", "fields": {"ch1": "do", "ch2": "do"}}
    assert get_oxygen_by_probe({"ch1": 0.8, "ch2": 6.9}, **mapping) == {"ch1": 0.8, "ch2": 6.9}


@pytest.mark.parametrize(
    "payload",
    [
        b'{"pond":"7","do":2.1,"do":7.5}',
        b'[{"pond":"7","do" : 7.5,"do" : 2.1,"do" : 7.6}]',
        b'{"pond":"7","s":{"do":2.1,"do":7.5},"ph":nan}',
    ],
)
def test_repeated_key_keeps_the_most_dangerous_value(payload):
    assert get_oxygen_by_probe(payload) == {"": 2.1}
    assert "7.5" in decode_message(payload).rejections[0][0]


@pytest.mark.parametrize("template", [b"[%s]", b'{"d":[%s]}', b'{"pond":"7","do":2,"a":{"b":[[%s]]}}'])
def test_item_limit_counts_every_level(template):
    result = decode_message(template % b",".join([b'{"x":1}'] * (MAX_ITEMS + 1)))
    assert not (result.readings or result.pending_reports)
    assert "at most 200000 items" in result.rejections[0][0]


def test_simulated_uplink_is_rejected():
    result = decode_message(THINGS_STACK | {"simulated": True}, name="buoy")
    assert not (result.readings or result.pending_reports)
    assert "simulated" in result.rejections[0][0]

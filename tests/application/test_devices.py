"""Devices' probes, mappings and unknown fields, over a real store."""

import json
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import event, inspect, text

from pondcast import migrations
from pondcast.application.devices import list_devices, map_device
from pondcast.application.gateways import grant_topic
from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.domain.devices import MAX_UNKNOWN_FIELDS
from pondcast.store.database import Database
from testkit.farm import FARM_PATH, START_TIME, sqlite_only
from tests.protocols.payloads import THINGS_STACK

INPUTS = Path(__file__).parents[1] / "inputs" / "payloads"
FIRST_ARRIVAL = int(datetime.fromisoformat("2026-06-14T21:00Z").timestamp())
DEVICES_PATH = f"{FARM_PATH}/gateways/gw/devices"


def get_device(harness):
    (device,) = list_devices(harness.get_context())
    return device


@sqlite_only
@pytest.mark.parametrize("path", sorted(INPUTS.glob("*.jsonl")), ids=lambda path: path.stem)
def test_sample_messages_give_the_expected_readings(harness, path):
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    harness.clock.now = FIRST_ARRIVAL
    harness.set_farm(timezone=expected["timezone"])
    harness.add_gateway("g")
    if "setup" in expected:
        grant_topic(harness.get_context(), *expected["setup"][2:])
    if arguments := expected["args"]:
        fields = dict(pair.split("=") for pair in arguments[8::2])
        map_device(harness.get_context(), "g", arguments[2], {"pond": arguments[6], "fields": fields})
    for index, message in enumerate(map(json.loads, path.read_text().splitlines())):
        harness.clock.now = FIRST_ARRIVAL + 600 * index
        harness.publish(message["payload"].encode(), message["topic"], "g")
        harness.run_until_idle()
    stored = harness.load_stored_values()
    assert {(pond, name, time, row[name]) for (pond, _, time), row in stored.items() for name in row} == {
        (pond, name, FIRST_ARRIVAL if time == "arrival" else datetime.fromisoformat(time).timestamp(), value)
        for pond, name, time, value in expected["readings"]
    }
    if "alerts" in expected:
        assert [alert.cleared_at for alert in harness.list_alerts("low_do")] == [None]


def test_healthy_device_does_not_hide_another_in_its_pond(harness):
    harness.add_gateway("second")
    for gateway in ("gw", "second"):
        map_device(harness.get_context(), gateway, "buoy", {"pond": "7"})
    harness.publish({"device": "buoy", "do": 0.8})
    for do in (6.9, 7.0, 7.1, 7.2):
        harness.advance_minutes(5, every=5)
        harness.publish({"device": "buoy", "do": do}, gateway="second")
    harness.run_until_idle()
    assert [device.probe for device in list_devices(harness.get_context())] == ["buoy", "second-buoy"]
    assert [alert.severity for alert in harness.list_alerts("low_do", is_open=True)] == ["critical"]


def test_device_with_one_usual_name_keeps_its_oxygen_for_mapping(harness):
    harness.publish({"device": "buoy", "ch1": 650, "ph": 7.8})
    assert (get_device(harness).unknown_fields, get_device(harness).waiting) == ({"ch1": 650}, 1)
    map_device(harness.get_context(), "gw", "buoy", {"pond": "7"})
    assert get_device(harness).waiting == 1
    map_device(
        harness.get_context(), "gw", "buoy", {"pond": "7", "fields": {"ch1": "do"}, "units": {"do": "0.01"}}
    )
    assert harness.load_stored_values()["7", "buoy", START_TIME] == {"do": 6.5, "ph": 7.8}
    assert (get_device(harness).unknown_fields, get_device(harness).waiting) == ({}, 0)


def test_mapping_that_reads_no_field_keeps_the_reports(harness):
    harness.publish({"sn": "buoy", "ch1": 2.0})
    assert map_device(harness.get_context(), "gw", "buoy", {"pond": "7", "fields": {"chl": "do"}}) == 0
    harness.clock.now += 600
    harness.publish({"sn": "buoy", "ch1": 1.5})
    assert (get_device(harness).waiting, get_device(harness).unknown_fields) == (2, {"ch1": 2.0})
    assert map_device(harness.get_context(), "gw", "buoy", {"pond": "7", "fields": {"ch1": "do"}}) == 2
    assert get_device(harness).waiting == 0


def test_unknown_key_of_a_native_payload_is_listed_and_mapped(harness, api):
    harness.publish({"pond": "7", "water_temp": 28.0, "x1": 650})
    (device,) = api.get(f"{FARM_PATH}/devices").json()["devices"]
    assert (device["name"], device["unknown_fields"], device["waiting"]) == ("gw", {"x1": 650}, 0)
    api.put(f"{DEVICES_PATH}/gw", json={"pond": "7", "fields": {"x1": "do"}, "units": {"do": "0.01"}})
    harness.clock.now += 60
    harness.publish([{"pond": "7", "x1": 80}, {"pond": "8", "x1": 500}, {"pond": "9", "do": 6.0}])
    assert {key[:2]: row for key, row in harness.load_stored_values().items() if key[2] > START_TIME} == {
        ("7", ""): {"do": 0.8},
        ("8", ""): {"do": 5.0},
        ("9", ""): {"do": 6.0},
    }


def test_unknown_fields_are_bounded_and_written_once(harness):
    harness.publish({"pond": "7", "do": 5.0} | {f"x{index}": 1 for index in range(300)})
    statements = []
    event.listen(
        harness.database.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2])
    )
    harness.publish({"pond": "7", "do": 5.1, "x1": 2, "x299": 2})
    assert len(get_device(harness).unknown_fields) == MAX_UNKNOWN_FIELDS
    assert {statement.split()[0] for statement in statements if "devices" in statement} == {"SELECT"}


def test_renumbered_sensor_is_followed_within_a_batch_and_after_it(harness):
    def build_message(offset, *sensors):
        payload = {
            f"DS18B20-{number}": {"Id": id, "Temperature": value}
            for number, (id, value) in enumerate(sensors, 1)
        }
        return InboundMessage(
            "pondcast/gw/two/SENSOR", json.dumps(payload).encode(), START_TIME + offset, "gw"
        )

    map_device(
        harness.get_context(), "gw", "two", {"pond": "7", "fields": {"DS18B20-2.Temperature": "water_temp"}}
    )
    ingest_messages(
        harness.database, [build_message(0, ("A", 35), ("B", 27)), build_message(60, ("B", 28), ("C", 9))]
    )
    (result,) = ingest_messages(harness.database, [build_message(120, ("A", 35), ("C", 9))])
    assert sorted(row["water_temp"] for row in harness.load_stored_values().values()) == [27, 28]
    assert "id=B is missing" in result.rejections[0][0]


@sqlite_only
def test_name_in_use_keeps_its_mapping(harness, api):
    body = {"name": "buoy", "pond": "7", "probe": "deep", "fields": {"ch1": "do"}, "units": {"do": "0.01"}}
    assert api.post(DEVICES_PATH, json=body).status_code == 201
    before = get_device(harness)
    assert api.post(DEVICES_PATH, json={"name": " buoy", "pond": "8", "fields": {}}).status_code == 409
    assert api.put(f"{DEVICES_PATH}/buoy", json={"pond": "7"}).status_code == 200
    assert get_device(harness) == before


@sqlite_only
def test_undecoded_uplink_is_kept_as_rejected_with_a_2xx_reply(harness, api):
    payload = THINGS_STACK | {"uplink_message": {"frm_payload": "qg=="}}
    response = api.post("/api/v1/ingest", json=payload, headers={"Authorization": f"Bearer {harness.secret}"})
    assert (response.status_code, response.json()["rejected"]) == (200, 1)
    assert json.loads(api.get(f"{FARM_PATH}/rejected").json()["rejected"][0]["payload"]) == payload


def test_upgrade_separates_devices_that_share_a_main_probe(tmp_path):
    config = Config()
    config.set_main_option("script_location", str(Path(migrations.__file__).parent))
    (revision,) = Path(migrations.__file__).parent.glob("versions/*_device_fields.py")
    with closing(Database(tmp_path, None)) as old, old.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, f"{int(revision.name[:4]) - 1:04}")
        insert_row(connection, "farms", id=1)
        insert_row(connection, "gateways", id=1, farm_id=1)
        for name, pond, probe in (("a", "7", ""), ("b", "7", ""), ("c", "7", "deep"), ("d", "8", "")):
            insert_row(connection, "devices", gateway_id=1, name=name, mapped=True, pond=pond, probe=probe)
    with closing(migrations.open_store(tmp_path)) as store, store.connect() as connection:
        probes = connection.scalars(text("SELECT probe FROM devices ORDER BY name")).all()
    assert probes == ["", "b", "deep", ""]


def insert_row(connection, table, **values):
    """Required columns that are not in `values` are 0."""
    columns = inspect(connection).get_columns(table)
    row = {
        column["name"]: 0 for column in columns if not column["nullable"] and column["name"] != "id"
    } | values
    connection.execute(text(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})"), row)

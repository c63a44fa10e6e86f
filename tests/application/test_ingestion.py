import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY
from sqlalchemy import select

from pondcast.application.actuators import NewActuator, create_actuator
from pondcast.application.devices import map_device
from pondcast.application.farms import create_farm
from pondcast.application.gateways import grant_topic
from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.application.ponds import delete_pond
from pondcast.domain.control import ActuatorKind
from pondcast.domain.errors import ConflictError
from pondcast.domain.farms import Farm
from pondcast.domain.readings.reading import Reading
from pondcast.domain.times import DAY, HOUR
from pondcast.store import schema
from pondcast.store.changes import Topic
from pondcast.store.repositories import messages, probes
from pondcast.store.repositories.actuators import ACTUATORS
from pondcast.store.repositories.farms import PONDS
from pondcast.store.repositories.logins import GATEWAYS
from pondcast.store.repositories.messages import find_last_message, list_rejected_messages
from pondcast.store.repositories.readings_write import FARM_LIMIT_REACHED, ReadingBatch, upsert_readings
from testkit.farm import FARM_PATH, START_TIME, sqlite_only


def list_rejections(harness):
    with harness.database.connect() as connection:
        return [entry for _, entry in list_rejected_messages(connection, None, 10_000)]


def build_message(payload, gateway="gw"):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return InboundMessage(f"pondcast/{gateway}/readings", payload, START_TIME, gateway)


def test_rejected_messages_are_trimmed_and_do_not_block_alerts(harness, monkeypatch):
    monkeypatch.setattr(messages, "MAX_REJECTED_PER_GATEWAY", 1000)
    for start in (0, 550):
        ingest_messages(
            harness.database, [build_message(b"\0junk %d" % index) for index in range(start, start + 550)]
        )
    harness.send_oxygen(2.0)
    assert [alert.kind for alert in harness.list_alerts()] == ["low_do"]
    entries = list_rejections(harness)
    assert (len(entries), entries[0].payload) == (1000, b"\0junk 1099")
    assert all("not JSON" in entry.outcome for entry in entries)


def test_invalid_list_item_is_rejected_on_each_send(harness):
    initial_count = REGISTRY.get_sample_value("pondcast_rejected_total")
    items = [
        {"pond": "7", "time": START_TIME, "do": 5},
        {"pond": "8", "do": "x"},
        {"pond": "9", "time": START_TIME, "do": 6},
    ]
    harness.publish(items)
    harness.publish(items)
    assert harness.load_stored_values() == {
        ("7", "", START_TIME): {"do": 5},
        ("9", "", START_TIME): {"do": 6},
    }
    assert REGISTRY.get_sample_value("pondcast_rejected_total") - initial_count == 2
    assert json.loads(list_rejections(harness)[0].payload) == items[1]


def test_partial_readings_merge_across_timestamp_units(harness):
    for factor, values in ((1, {"do": 5}), (10**3, {"ph": 8}), (10**9, {"do": 5})):
        harness.publish({"pond": "7", "time": START_TIME * factor, **values})
    assert harness.load_stored_values() == {("7", "", START_TIME): {"do": 5, "ph": 8}}


def test_nan_is_omitted_and_response_is_valid_json(harness, api):
    harness.publish(b'{"pond":"7","do":"2.1","ph":nan}')
    response = api.get(f"{FARM_PATH}/ponds/7/readings").text
    assert json.loads(response, parse_constant=pytest.fail)["readings"] == [
        {"time": "2026-01-05T20:00:00+05:30", "do": 2.1}
    ]


@pytest.mark.parametrize("values", [{"water_temp": 85}, {"water_temp": -127}, {"water_temp": 0, "do": 0}])
def test_sentinel_is_stored_flagged_and_excluded_from_derived_values(harness, api, values):
    harness.publish({"pond": "7", "do": 6, "ph": 8, "tan": 1, **values})
    harness.run_until_idle()
    (row,) = api.get(f"{FARM_PATH}/ponds/7/readings").json()["readings"]
    assert row.items() >= values.items()
    assert row["flags"] == {name: ["sentinel"] for name in values}
    assert not row.keys() & {"nh3", "do_pct"}
    assert not api.get(f"{FARM_PATH}/ponds/7/readings?bucket=1h").json()["readings"][0].keys() & values.keys()
    assert not api.get(f"{FARM_PATH}/ponds/7").json()["latest"].keys() & values.keys()
    assert not harness.list_alerts()
    for step in range(2):
        harness.advance_minutes(10, every=10)
        harness.publish({"pond": "7", "do": 6.1 + step, **values})
    harness.run_until_idle()
    assert [alert.kind for alert in harness.list_alerts()] == ["sensor_fault"]


def test_zero_oxygen_with_valid_temperature_raises_alert(harness):
    harness.send_oxygen(0, water_temp=28)
    assert [(alert.kind, alert.severity) for alert in harness.list_alerts()] == [("low_do", "critical")]


def test_backfill_keeps_hourly_minimum_and_raises_no_alert(harness, api):
    rows = [
        {"pond": "7", "time": START_TIME - 600 * age, "do": 7 if age < 2 else abs(age % 80 - 40) / 6}
        for age in range(721)
    ]
    for start in reversed(range(0, len(rows), 100)):
        harness.publish(rows[start : start + 100])
        harness.run_until_idle()
    hours = api.get(f"{FARM_PATH}/ponds/7/readings?bucket=1h").json()["readings"]
    by_hour = {}
    for row in rows:
        by_hour.setdefault((row["time"] - START_TIME) // HOUR, []).append(row["do"])
    assert [hour["do_min"] for hour in hours] == [min(by_hour[hour]) for hour in sorted(by_hour)]
    assert not harness.list_alerts()


ITEMS = st.lists(
    st.fixed_dictionaries(
        {"time": st.sampled_from([START_TIME, START_TIME - DAY]), "probe": st.sampled_from(["", "deep"])},
        optional={"do": st.sampled_from([0, 2, 5, -999, 70]), "water_temp": st.sampled_from([0, 28, 29, 85])},
    ),
    min_size=1,
    max_size=8,
)


@settings(max_examples=40)
@given(ITEMS, st.randoms(use_true_random=False))
def test_writes_are_independent_of_order_batching_and_repetition(harness, items, random):
    def ingest_and_snapshot(*batches):
        for batch in batches:
            harness.publish([item | {"pond": "7"} for item in batch])
        values = harness.load_stored_values()
        with harness.database.begin() as connection:
            query = select(schema.probes.c.name, *list(schema.displaced.c)[1:]).join_from(
                schema.displaced, schema.probes
            )
            displaced = set(connection.execute(query))
            summaries = select(
                *(
                    schema.probes.c[name]
                    for name in ("name", "first_time", "last_time", "newest", "row_count")
                )
            )
            summaries = sorted(connection.execute(summaries), key=lambda row: row[0])
            ponds = PONDS.list_rows(connection)
        for pond in ponds:
            delete_pond(harness.get_context(), pond.name)
        return values, displaced, summaries

    parts = [
        {"time": item["time"], "probe": item["probe"], name: item[name]}
        for item in items
        for name in sorted(item.keys() & {"do", "water_temp"})
    ]
    parts += parts[::2]
    random.shuffle(parts)
    assert ingest_and_snapshot(items) == ingest_and_snapshot(
        *(parts[start : start + 2] for start in range(0, len(parts), 2))
    )


def test_conflict_selects_lowest_plausible_value_and_keeps_the_others(harness):
    for values in ({"do": 0, "water_temp": 0}, {"do": 5, "water_temp": 28}, {"do": 2.5}):
        harness.publish({"pond": "7", "time": START_TIME, **values})
    assert harness.load_stored_values() == {("7", "", START_TIME): {"do": 2.5, "water_temp": 28}}
    with harness.database.connect() as connection:
        assert set(connection.scalars(select(schema.displaced.c.value).filter_by(quantity="do"))) == {0, 5}


def test_pending_reports_keep_arrival_time_until_mapped(harness, api):
    harness.publish(b"2.0", "pondcast/gw/buoy/sensor/do/state")
    (device,) = api.get(f"{FARM_PATH}/devices").json()["devices"]
    assert (device["name"], device["waiting"], device["last_waiting"]) == ("buoy", 1, '{"do":2.0}')
    assert "pending" in api.get(f"{FARM_PATH}/gateways").json()["gateways"][0]["last_message"]["outcome"]
    harness.clock.now += 600
    assert map_device(harness.get_context(), "gw", "buoy", {"pond": "7", "offsets": {"do": 0.1}}) == 1
    assert harness.load_stored_values() == {("7", "buoy", START_TIME): {"do": 2.1}}
    harness.run_until_idle()
    assert [alert.kind for alert in harness.list_alerts()] == ["low_do"]


def test_overlapping_grant_and_foreign_topic_are_rejected(harness):
    other = create_farm(harness.database, Farm("other", 0, 0, "UTC"))
    harness.add_gateway("foreign", other)
    grant_topic(harness.get_context(other), "foreign", "tele/+/SENSOR")
    with pytest.raises(ConflictError, match="gateway foreign"):
        grant_topic(harness.get_context(), "gw", "tele/buoy/#")
    for topic in ("tele/buoy/SENSOR", "pondcast/foreign/readings"):
        assert "may not publish" in harness.publish({"pond": "7", "do": 2}, topic).rejections[0][0]
    assert not harness.load_stored_values()


def test_pond_limit_rejects_only_the_new_pond(harness, api, monkeypatch):
    monkeypatch.setattr(probes, "MAX_PONDS", 2)
    harness.publish([{"pond": name, "do": 5} for name in "abc"])
    assert {pond for pond, _, _ in harness.load_stored_values()} == {"a", "b"}
    assert "at most" in list_rejections(harness)[0].outcome
    headers = {"Authorization": f"Bearer {harness.secret}"}
    items = [{"pond": name, "do": 0.8} for name in "ac"]
    reply = api.post("/api/v1/ingest", json=items, headers=headers).json()
    assert (reply["readings"], reply["rejected"], reply["reasons"]) == (1, 1, [FARM_LIMIT_REACHED])
    assert (
        FARM_LIMIT_REACHED
        in api.get(f"{FARM_PATH}/gateways").json()["gateways"][0]["last_message"]["outcome"]
    )


def replace_oxygen(harness, value):
    batch = ReadingBatch(harness.farm.id, None, [Reading("7", "", START_TIME, {"do": value})])
    with harness.database.begin() as connection:
        upsert_readings(connection, [batch], replace=True)


def test_replaced_value_is_kept_and_its_resend_does_not_revert_the_correction(harness):
    original = {"pond": "7", "time": START_TIME, "do": 1.0}
    harness.publish(original)
    replace_oxygen(harness, 6.0)
    harness.publish(original | {"ph": 8})
    assert harness.load_stored_values() == {("7", "", START_TIME): {"do": 6.0, "ph": 8}}
    with harness.database.connect() as connection:
        assert connection.scalars(select(schema.replaced.c.value)).all() == [1.0]


def test_replacement_can_restore_a_replaced_value(harness):
    for value in (1.0, 6.0, 1.0):
        replace_oxygen(harness, value)
    assert harness.load_stored_values() == {("7", "", START_TIME): {"do": 1.0}}


def test_change_event_names_only_farms_with_readings(harness):
    harness.add_gateway("foreign", create_farm(harness.database, Farm("other", 0, 0, "UTC")))
    subscription = harness.database.changes.subscribe(Topic.PONDS)
    subscription.pop_farm_ids()
    ingest_messages(harness.database, [build_message({"do": 5}), build_message(b"junk", "foreign")])
    assert subscription.pop_farm_ids() == {harness.farm.id}


@sqlite_only
@pytest.mark.parametrize(
    ("payload", "expected"), [({"do": 5}, False), ({"do": 5, "ph": "x"}, True), ({"do": 5, "time": 60}, True)]
)
def test_last_message_has_problem_after_rejection_or_clock_skew(harness, payload, expected):
    harness.publish(payload)
    with harness.database.connect() as connection:
        assert (
            find_last_message(connection, GATEWAYS.get_by_name(connection, "gw").id).has_problem is expected
        )


@pytest.mark.parametrize(("command_id", "expected_ponds"), [(None, ["7"]), ("stale", [])])
def test_confirmation_marks_only_its_pond_and_a_stale_one_marks_none(harness, command_id, expected_ponds):
    def load_revisions():
        with harness.database.connect() as connection:
            return dict(connection.execute(select(schema.ponds.c.name, schema.ponds.c.revision)).all())

    harness.publish([{"pond": name, "do": 6} for name in "78"])
    actuator = NewActuator(name="wheel", kind=ActuatorKind.AERATOR, gateway="gw", pond="7")
    create_actuator(harness.get_context(), actuator)
    initial = load_revisions()
    harness.publish({"id": command_id, "actuator": "wheel", "on": True}, "pondcast/gw/confirmations")
    assert [
        name for name, revision in load_revisions().items() if revision != initial[name]
    ] == expected_ponds
    with harness.database.connect() as connection:
        assert bool(ACTUATORS.get_by_name(connection, "wheel").reported) == bool(expected_ponds)


@sqlite_only
def test_confirmation_of_unknown_actuator_is_rejected(harness):
    harness.publish({"actuator": "wheel", "on": True}, "pondcast/gw/confirmations")
    assert list_rejections(harness)[0].outcome == "gateway gw has no actuator 'wheel'"


def test_probe_limit_rejects_only_the_new_probes_of_one_pond(harness):
    harness.publish({"pond": "7", "probe": "deep", "do": 6})
    harness.clock.now += 60
    items = [{"pond": "7", "probe": f"p{index}", "do": 6} for index in range(6000)]
    result = harness.publish([*items, {"pond": "7", "probe": "deep", "do": 0.8}, {"pond": "8", "do": 6}])
    assert (len(result.readings), len(result.rejections)) == (101, 5901)
    assert "a pond at most 100 probes" in list_rejections(harness)[0].outcome
    assert not harness.publish({"pond": "7", "probe": "lab", "do": 6}).rejections
    harness.run_until_idle()
    assert [alert.kind for alert in harness.list_alerts()] == ["low_do"]

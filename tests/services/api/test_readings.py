from datetime import datetime
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pondcast.domain.times import DAY, HOUR
from testkit.farm import FARM_PATH, START_TIME, sqlite_only


def fetch_all_pages(api, url, key="readings"):
    while url:
        page = api.get(url).json()
        yield page[key]
        url = page["next"]


def to_unix_time(text):
    return int(datetime.fromisoformat(text).timestamp())


def test_pond_list_has_last_usable_value_of_any_age(harness, api):
    harness.publish(
        [{"pond": "10", "time": START_TIME - 9 * DAY, "tan": 0.4, "probe": "lab"}, {"pond": "9", "do": 5}]
    )
    harness.publish(
        [{"pond": "10", "probe": probe, "do": do, "water_temp": 30} for probe, do in (("a", 6), ("b", 4.5))]
    )
    harness.step()
    first, second = api.get(f"{FARM_PATH}/ponds").json()["ponds"]
    assert (first["name"], second["name"], second["status"]) == ("9", "10", "ok")
    assert {name: (item["value"], item["stale"]) for name, item in second["latest"].items()} == {
        "do": (4.5, False),
        "do_pct": (59.53, False),
        "water_temp": (30, False),
        "tan": (0.4, True),
    }
    assert second["latest"]["do"]["time"] == "2026-01-05T20:00:00+05:30"


def test_paging_returns_each_row_once(harness, api):
    rows = [
        {"probe": probe, "time": START_TIME - step * 600, "do": 5}
        for step in range(30)
        for probe in "abc"[: step % 3 + 1]
    ]
    harness.publish([row | {"pond": "7"} for row in rows])

    @settings(max_examples=12)
    @given(st.integers(1, 70), st.integers(0, 30), st.sampled_from(["", "10m", "1h"]))
    def check_pages(limit, step_count, bucket):
        start = START_TIME - step_count * 600
        url = f"{FARM_PATH}/ponds/7/readings?limit={limit}&from={start}&to={START_TIME}&bucket={bucket}"
        items = [row for page in fetch_all_pages(api, url) for row in page]
        expected = sorted((row["time"], row["probe"]) for row in rows if start <= row["time"] < START_TIME)
        if bucket:
            assert sum(row["count"] for row in items) == len(expected)
        else:
            assert sorted((to_unix_time(row["time"]), row["probe"]) for row in items) == expected

    check_pages()


@sqlite_only
@pytest.mark.parametrize("start", ["2026-01-05T20:00:00+05:30", "2026-01-05T20:00", "2026-01-05T14:30:00Z"])
def test_query_time_is_local_unless_it_has_an_offset(harness, api, start):
    harness.publish([{"pond": "7", "time": START_TIME - age, "do": 5} for age in (0, 1)])
    assert len(api.get(f"{FARM_PATH}/ponds/7/readings?from={start}").json()["readings"]) == 1


def test_daily_buckets_start_at_local_midnight_across_a_daylight_saving_change(harness, api):
    harness.set_farm(timezone="America/Chicago")
    start = to_unix_time("2025-11-01T00:00-05:00")
    harness.publish([{"pond": "7", "time": start + hour * HOUR, "do": hour / 10} for hour in range(73)])
    days = api.get(f"{FARM_PATH}/ponds/7/readings?bucket=1d").json()["readings"]
    assert [(day["time"], day["count"], day["do_min"], day["do"], day["do_max"]) for day in days] == [
        ("2025-11-01T00:00:00-05:00", 24, 0, 1.15, 2.3),
        ("2025-11-02T00:00:00-05:00", 25, 2.4, 3.6, 4.8),
        ("2025-11-03T00:00:00-06:00", 24, 4.9, 6.05, 7.2),
    ]


@sqlite_only
@pytest.mark.parametrize("name", ["A/1", "东塘 2", "<script>", "50%", "a?b#c"])
def test_pond_name_with_special_characters_is_routed(harness, api, name):
    harness.send_oxygen(5.0, pond=name)
    assert api.get(f"{FARM_PATH}/ponds/{quote(name, safe='')}").json()["name"] == name
    assert api.get(f"{FARM_PATH}/ponds/{quote(name, safe='')}/readings").json()["readings"][0]["do"] == 5


@sqlite_only
def test_next_url_escapes_the_pond_name(harness, api):
    harness.send_series([5, 6], pond="a?b#c 50%")
    assert len(list(fetch_all_pages(api, f"{FARM_PATH}/ponds/{quote('a?b#c 50%')}/readings?limit=1"))) == 2


@sqlite_only
@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("bucket=fortnight", "such as 10m"),
        ("from=yesterday", "ISO 8601"),
        ("limit=0", "limit"),
        ("from=9&to=8", "earlier"),
    ],
)
def test_invalid_query_names_its_cause(harness, api, query, cause):
    harness.send_oxygen(5.0)
    response = api.get(f"{FARM_PATH}/ponds/7/readings?{query}")
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)


def test_lab_sample_overwrites_one_with_the_same_time(harness, api):
    harness.publish({"pond": "7", "ph": 8, "water_temp": 30})
    for tan in (0.1, 1.0):
        assert api.post(f"{FARM_PATH}/ponds/7/samples", json={"tan": tan}).status_code == 201
    sample = api.get(f"{FARM_PATH}/ponds/7/readings").json()["readings"][1]
    assert (sample["probe"], sample["tan"], sample["nh3"]) == ("lab", 1.0, 0.07432)


def test_weather_in_a_pond_reading_is_listed_for_the_farm(harness, api):
    harness.publish({"pond": "7", "ph": 8, "solar": 0})
    assert api.get(f"{FARM_PATH}/weather").json()["readings"][0]["solar"] == 0


def test_alert_list_is_paginated_and_filtered(harness, api):
    for pond in range(5):
        harness.send_oxygen(2.0, pond=pond)
    harness.send_series([6, 6.1], pond=0)
    pages = fetch_all_pages(api, f"{FARM_PATH}/alerts?limit=3", "alerts")
    assert [[alert["pond"] for alert in page] for page in pages] == [["4", "3", "2"], ["1", "0"]]
    (cleared,) = api.get(f"{FARM_PATH}/alerts?state=cleared").json()["alerts"]
    assert (cleared["pond"], cleared["severity"]) == ("0", "critical")
    (alert,) = api.get(f"{FARM_PATH}/alerts?state=open&pond=3&kind=low_do").json()["alerts"]
    assert alert["pond"] == "3"


def test_acknowledgement_is_idempotent(harness, api):
    harness.send_oxygen(2.0)
    (alert,) = api.get(f"{FARM_PATH}/alerts").json()["alerts"]
    acknowledged = api.post(f"{FARM_PATH}/alerts/{alert['id']}/acknowledge").json()
    harness.clock.now += 60
    assert api.post(f"{FARM_PATH}/alerts/{alert['id']}/acknowledge").json() == acknowledged
    assert acknowledged["acknowledged_by"] == "admin"


@sqlite_only
def test_nights_run_from_sunset_to_sunrise(api):
    nights = api.get(f"{FARM_PATH}/nights?from=2026-01-05T12:00&to=2026-01-06T12:00").json()["nights"]
    assert [(span["start"][11:15], span["end"][11:15]) for span in nights] == [("17:4", "06:4")]


@sqlite_only
def test_wind_direction_uses_the_circular_mean(harness, api):
    harness.publish(
        [{"time": START_TIME - age, "wind_dir": degrees} for age, degrees in ((60, 350), (120, 20))]
    )
    assert [row["wind_dir"] for row in api.get(f"{FARM_PATH}/weather?bucket=1h").json()["readings"]] == [5]

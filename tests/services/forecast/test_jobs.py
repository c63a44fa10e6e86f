import math

import pytest
from sqlalchemy import select

from pondcast.domain.times import DAY, HOUR
from pondcast.store import schema
from testkit.farm import FARM_PATH, START_TIME, sqlite_only


def get_pond_revisions(database):
    with database.connect() as connection:
        return dict(connection.execute(select(schema.ponds.c.name, schema.ponds.c.revision)).all())


def test_forecasts_are_scored_against_the_baseline(trained_driver, api, clock):
    for hours in (4, 21):
        trained_driver.run_round_after(hours)
        trained_driver.run_until_idle()
    skills = {
        (row["metric"], row["model"]): row for row in api.get(f"{FARM_PATH}/ponds/1/skill").json()["skill"]
    }
    skill, baseline = skills["do", "pca-fnn-de"], skills["do", "yesterday"]
    assert skill["forecasts"] == 2
    assert 0 < skill["pinball"] < skill["mae"] != skill["yesterday_mae"] == pytest.approx(baseline["mae"])
    assert api.get(f"{FARM_PATH}/ponds/1/forecast?at={clock() - DAY}").json()["issued_at"] < "2026-01-06"


@sqlite_only
def test_forecasts_expire_and_stale_readings_produce_none(trained_driver, api, clock):
    issued_at = clock()
    clock.now += 15 * DAY
    trained_driver.service.run_round()
    assert "reading is 15 days old" in trained_driver.get_forecast("yesterday").json()["detail"]
    assert api.get(f"{FARM_PATH}/ponds/1/forecast?at={issued_at}").status_code == 404


@sqlite_only
def test_reading_newer_than_the_forecast_sets_the_night_risk(trained_driver, harness, api):
    harness.clock.now += 1
    harness.publish({"pond": "1", "do": 0.5})
    assert api.get(f"{FARM_PATH}/ponds/1").json()["tonight"].items() >= {"low": 0.5, "risk": 1}.items()


def test_new_forecast_raises_an_alert_without_a_new_reading(driver, harness):
    oxygen = [round(6 - 4.5 * math.sin(age * math.pi / 24) ** 2, 2) for age in range(2 * 24 + 1)]
    harness.publish(
        [{"pond": "1", "time": START_TIME - age * HOUR, "do": do} for age, do in enumerate(oxygen)]
    )
    harness.run_until_idle()
    assert not harness.list_alerts()
    driver.service.run_round()
    # The job commits through its own Database, whose events only a ChangeListener would deliver here.
    harness.database.changes.deliver(None)
    harness.run_until_idle()
    assert [alert.kind for alert in harness.list_alerts()] == ["low_do_forecast"]


@sqlite_only
def test_round_marks_only_the_ponds_with_an_oxygen_forecast(trained_driver, harness):
    harness.publish({"pond": "new", "do": 6})
    before = get_pond_revisions(harness.database)
    trained_driver.service.run_round()
    after = get_pond_revisions(harness.database)
    assert {name for name in after if after[name] != before[name]} == {"1", "2"}

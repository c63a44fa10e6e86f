import threading
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import Engine, event

from pondcast.domain.errors import PondcastError, UnavailableError
from pondcast.runtime.health import STANDBY_DETAIL
from pondcast.services.forecast.service import ROUND_TRIGGER, ForecastService
from pondcast.store.repositories import forecasts
from testkit.farm import sqlite_only
from testkit.waiting import wait_for_value, wait_until


@sqlite_only
def test_failed_round_is_reported_with_its_age_and_retried(trained_driver, monkeypatch):
    def raise_unavailable(*_):
        raise UnavailableError("the database is unavailable")

    with monkeypatch.context() as patch:
        patch.setattr(forecasts, "save_forecasts", raise_unavailable)
        trained_driver.run_round_after(hours=1)
        with pytest.raises(PondcastError, match=r"overdue; the last round was 360\d s ago"):
            trained_driver.service.check_health()
    trained_driver.run_until_idle()
    assert trained_driver.service.check_health() == "the last round was 6 s ago"
    assert trained_driver.get_forecast("yesterday").json()["issued_at"].startswith("2026-01-05T21:00")


def test_second_service_stands_by(driver):
    standby = driver.create_service()
    assert standby.check_health() == STANDBY_DETAIL
    driver.backfill_readings(days=2)
    standby.run_round()
    assert driver.get_forecast("yesterday").status_code == 404


def test_idle_service_queries_only_its_leader_lock(trained_driver, database):
    statements = []

    def record_statement(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", record_statement)
    try:
        trained_driver.run_until_idle()
        trained_driver.service.check_health()
    finally:
        event.remove(Engine, "before_cursor_execute", record_statement)
    assert len(statements) == (0 if database.is_sqlite else 1), statements


@sqlite_only
def test_change_event_wakes_the_running_service(driver, monkeypatch):
    monkeypatch.setattr("pondcast.services.forecast.service.THROTTLE_SECONDS", 0.05)
    driver.service.start()
    wait_until(lambda: "the last round was" in driver.service.check_health())
    driver.backfill_readings(days=4)
    wait_for_value(lambda: driver.get_forecast("wtd-lstm").status_code, 200, timeout=30)


@sqlite_only
def test_long_first_training_is_healthy(driver, monkeypatch):
    finished = threading.Event()
    monkeypatch.setattr(ForecastService, "train", lambda _: finished.wait())
    driver.restart_service()
    driver.service.start()
    status = driver.health.get_report()["training"]
    finished.set()
    assert status.ok


@pytest.mark.parametrize("day", ["2026-03-08", "2026-11-01"])
def test_round_interval_is_constant_across_a_daylight_saving_change(day):
    now, fire_times = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo("America/Chicago")), [None]
    for _ in range(36):
        fire_times.append(now := ROUND_TRIGGER.get_next_fire_time(fire_times[-1], now))
    assert {after.timestamp() - before.timestamp() for before, after in pairwise(fire_times[1:])} == {600}

from datetime import datetime, timedelta

import pytest

from pondcast.domain.errors import PondcastError
from pondcast.domain.times import DAY
from pondcast.models.catalog import list_served_models
from pondcast.models.interface import NotEnoughDataError
from testkit.farm import FARM_PATH, sqlite_only
from testkit.stubs.stub_models import StubModel

PUBLISHED_MODELS = ("pca-fnn-de", "wtd-lstm")


def fail_training(monkeypatch, error):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(StubModel, "train", raise_error)


def test_missing_forecast_names_the_required_history(driver, api):
    driver.backfill_readings(days=2)
    driver.run_until_idle()
    for model in PUBLISHED_MODELS:
        response = driver.get_forecast(model)
        assert response.status_code == 404
        assert "needs 3 days" in response.json()["detail"]
    assert "no tan" in api.get(f"{FARM_PATH}/ponds/1/forecast?metric=tan").json()["detail"]


@pytest.mark.parametrize(("database", "driver"), [("sqlite", "real"), ("timescale", "stub")], indirect=True)
def test_backfill_triggers_training_and_forecasts_before_the_next_round(driver, api):
    for days in (2, 3):
        driver.backfill_readings(days)
        driver.run_until_idle()
    for model in PUBLISHED_MODELS:
        forecast = driver.get_forecast(model).json()
        start, end = map(datetime.fromisoformat, (forecast["issued_at"], forecast["points"][-1]["time"]))
        assert forecast["model"] == model
        assert end - start >= timedelta(hours=24)
        assert all(point["q10"] <= point["q50"] <= point["q90"] for point in forecast["points"])
    assert api.get(f"{FARM_PATH}/ponds/1/forecast?metric=do").json()["model"] == list_served_models("do")[0]
    assert api.get(f"{FARM_PATH}/ponds").json()["ponds"][0]["tonight"]["low"] > 0.5


def test_restart_keeps_trained_models(trained_driver):
    trainings = trained_driver.get_trainings()
    trained_driver.restart_service()
    trained_driver.run_round_after(hours=4)
    trained_driver.run_until_idle()
    assert trained_driver.get_trainings() == trainings
    assert trained_driver.get_forecast("wtd-lstm").status_code == 200


def test_models_are_retrained_daily(trained_driver):
    before = trained_driver.get_trainings()
    trained_driver.run_round_after(hours=25)
    trained_driver.run_until_idle()
    after = trained_driver.get_trainings()
    assert all(after[model].trained_at > before[model].trained_at + DAY for model in PUBLISHED_MODELS)


@sqlite_only
def test_empty_ponds_are_not_trained_or_forecast(trained_driver, harness):
    for pond in "12":
        harness.set_pond(pond, empty=True)
    trainings = trained_driver.get_trainings()
    trained_driver.run_round_after(hours=25)
    trained_driver.run_until_idle()
    assert trained_driver.get_trainings() == trainings
    assert trained_driver.get_forecast("yesterday").json()["detail"] == "the pond is empty"


@sqlite_only
def test_corrupt_weights_fail_one_model_until_it_is_retrained(trained_driver, harness):
    (path,) = harness.database.data.glob("models/*/*/pca-fnn-de.safetensors")
    path.write_bytes(path.read_bytes()[:-9])
    trained_driver.run_round_after(hours=1)
    with pytest.raises(PondcastError, match="pca-fnn-de failed"):
        trained_driver.service.check_health()
    assert [trained_driver.get_forecast(model).status_code for model in PUBLISHED_MODELS] == [404, 200]
    harness.send_oxygen(2.0)
    assert harness.list_alerts("low_do")
    trained_driver.run_until_idle()
    assert "the last round was" in trained_driver.service.check_health()
    assert trained_driver.get_forecast("pca-fnn-de").status_code == 200


def test_failed_training_fails_the_health_check_until_a_retry_succeeds(driver, monkeypatch):
    with monkeypatch.context() as patch:
        fail_training(patch, RuntimeError())
        driver.backfill_readings(days=4)
        for step in (lambda: None, lambda: driver.run_round_after(hours=1), driver.restart_service):
            step()
            driver.run_until_idle()
            with pytest.raises(PondcastError, match="training of wtd-lstm failed"):
                driver.service.check_health()
    driver.run_round_after(hours=1)
    driver.run_until_idle()
    assert "the last round was" in driver.service.check_health()


@sqlite_only
def test_insufficient_data_is_not_a_failure_whatever_its_text(driver, monkeypatch):
    fail_training(monkeypatch, NotEnoughDataError("the training of this model needs more readings"))
    driver.backfill_readings(days=4)
    driver.run_until_idle()
    training = driver.get_trainings()["wtd-lstm"]
    assert (training.problem, training.failed) == ("the training of this model needs more readings", False)
    assert "the last round was" in driver.service.check_health()

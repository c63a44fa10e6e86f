"""Weights and training records that an earlier release left in the data directory."""

import json
import logging
from datetime import datetime

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from tests.upgrade.application import CURRENT_WEIGHTS_FORMAT, Application, get_weights_format
from tests.upgrade.recordings import list_recordings
from tests.upgrade.scenario import FARM_PATH, TRAINED_MODELS

FORECASTS_PATH = f"{FARM_PATH}/ponds/1/forecasts"
each_recording = pytest.mark.parametrize("recording", list_recordings("sqlite"), ids=str)
newest_recording = pytest.mark.parametrize("recording", list_recordings("sqlite")[-1:], ids=str)


@pytest.fixture
def application(recording, load_store):
    """Without the farm whose training failed, and without forecasts, so that any forecast is a new one."""
    application = Application(load_store(recording), recording)
    application.run_command("farm remove hill --yes")
    application.store.execute("DELETE FROM forecasts")
    return application


def find_weights_paths(application):
    paths = {path.stem: path for path in application.store.data_directory.rglob("*.safetensors")}
    assert paths.keys() == set(TRAINED_MODELS)
    return paths


def set_weights_format(path, weights_format):
    with safe_open(path, "numpy") as file:
        metadata = json.loads(file.metadata()["pondcast"])
    save_file(load_file(path), path, {"pondcast": json.dumps(metadata | {"format": weights_format})})


def get_medians(body):
    return {
        (forecast["model"], forecast["metric"]): [point["q50"] for point in forecast["points"]]
        for forecast in body["forecasts"]
    }


def get_forecasting_models(send_request):
    return {model for model, _ in get_medians(send_request("GET", FORECASTS_PATH).json())}


@each_recording
def test_weights_of_the_current_format_give_the_recorded_forecasts(recording, application):
    requests = recording.read_replies()["requests"]
    (recorded_body,) = [request["body"] for request in requests if request["path"] == FORECASTS_PATH]
    application.now = int(datetime.fromisoformat(recorded_body["forecasts"][0]["issued_at"]).timestamp())
    outdated_models = {
        model
        for model, path in find_weights_paths(application).items()
        if get_weights_format(path.read_bytes()) != CURRENT_WEIGHTS_FORMAT
    }
    with application.open_api() as send_request, application.open_forecast_service() as service:
        service.run_round()
        assert service.get_health_error() is None
        actual = get_medians(send_request("GET", FORECASTS_PATH).json())
    for (model, metric), expected in get_medians(recorded_body).items():
        # pondnet's forecasts also depend on the shipped weights, which a release may replace.
        if model == "pondnet":
            assert (model, metric) in actual
        elif model in TRAINED_MODELS and model not in outdated_models:
            assert actual[model, metric] == pytest.approx(expected, abs=0.01), model


@newest_recording
def test_weights_of_an_older_format_are_retrained_without_an_error(application, caplog):
    # One model that can forecast untrained and one that cannot. The LSTMs would take seconds to train.
    for model in ("pondnet", "pca-fnn-de"):
        set_weights_format(find_weights_paths(application)[model], CURRENT_WEIGHTS_FORMAT - 1)
    with application.open_api() as send_request, application.open_forecast_service() as service:
        service.run_round()
        assert service.get_health_error() is None
        assert "pondnet" in get_forecasting_models(send_request)
        response = send_request("GET", f"{FARM_PATH}/ponds/1/forecast?model=pca-fnn-de")
        assert response.status_code == 404
        assert "trained" in response.json()["detail"]
        assert "failed" not in response.json()["detail"]

        service.poll_training()
        service.poll_training()
        service.run_round()
        assert service.get_health_error() is None
        assert get_forecasting_models(send_request) >= set(TRAINED_MODELS)
    for path in find_weights_paths(application).values():
        assert get_weights_format(path.read_bytes()) == CURRENT_WEIGHTS_FORMAT
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


@newest_recording
def test_damaged_weights_are_reported_beside_outdated_ones(application):
    paths = find_weights_paths(application)
    set_weights_format(paths["pca-fnn-de"], CURRENT_WEIGHTS_FORMAT - 1)
    set_weights_format(paths["wtd-lstm"], CURRENT_WEIGHTS_FORMAT)
    weights = paths["wtd-lstm"].read_bytes()
    paths["wtd-lstm"].write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    with application.open_forecast_service() as service:
        service.run_round()
        health_error = service.get_health_error()
    assert "wtd-lstm" in health_error
    assert "pca-fnn-de" not in health_error


@each_recording
def test_a_stored_training_failure_still_fails_the_health_check(recording, load_store):
    store = load_store(recording)
    ((expected_text,),) = store.execute("SELECT problem FROM trainings WHERE problem LIKE '%torch%'")
    application = Application(store, recording)
    application.run_command("pond set 东塘 --farm hill --stocked")
    with application.open_forecast_service() as service:
        service.poll_training()
        assert expected_text in service.get_health_error()

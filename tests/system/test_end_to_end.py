"""From the gateway to forecasts and notifications, through the commands that a user runs."""

import csv
import os
import signal
import time
from datetime import datetime

import httpx
import pytest

from pondcast.domain.times import DAY
from testkit.processes import prepend_python_path
from testkit.stack import COMMAND, ROOT, box_only, get_stub_environment
from testkit.waiting import wait_for_status, wait_for_value, wait_until

ELURU_PATH = ROOT.parent / "shared/data/eluru/readings.csv"
ALL_SERVICES = "ingest,forecast,alert,api"


def parse_timestamp(text):
    return datetime.fromisoformat(text).timestamp()


def assert_trained_models_are_served(api):
    reporting_ponds = [
        pond["name"]
        for pond in api.get("/ponds").json()["ponds"]
        if time.time() - parse_timestamp(pond["latest"]["do"]["time"]) < 7000
    ]
    assert reporting_ponds
    for pond in reporting_ponds:
        for model in ("pca-fnn-de", "wtd-lstm"):
            wait_for_status(api, f"/ponds/{pond}/forecast?model={model}", timeout=120)


def assert_low_oxygen_is_notified(stack, webhook):
    stack.start_gateway().wait_until_connected().publish_and_wait({"pond": "alarmed", "do": 2.0})
    assert webhook.wait_for_alert("low_do", "alarmed")["value"] == 2.0


@pytest.mark.skipif(not ELURU_PATH.exists(), reason="../shared/data/eluru is missing")
def test_replayed_file_is_stored_and_forecast(stack, webhook):
    stack.run_command("channel", "add", webhook.url, "--farm", "delta")
    # Training dominates this test. The Dask test runs the real models on TimescaleDB.
    environment = get_stub_environment() if stack.is_company else os.environ
    server = stack.start_server(ALL_SERVICES, env=environment).wait_until_healthy()
    start_time = int(time.time())
    stack.run_command("simulate", "--broker", stack.get_broker_url(), "--replay", ELURU_PATH, "--once")
    with ELURU_PATH.open() as file:
        rows = {(row["pond"], parse_timestamp(row["time"])) for row in csv.DictReader(file)}
    assert len(rows) == 31_893
    # The replay shifts the file by whole days, and sends the rows up to the second at which it started.
    last_time = max(timestamp for _, timestamp in rows)
    expected_counts = {
        sum(timestamp + ((now - last_time) // DAY + 1) * DAY <= now for _, timestamp in rows)
        for now in range(start_time, int(time.time()) + 1)
    }
    wait_until(lambda: stack.count_readings() in expected_counts)
    assert_trained_models_are_served(stack.create_api_client(server))
    assert_low_oxygen_is_notified(stack, webhook)
    assert (server.get_health()["ok"], server.stop()) == (True, 0)


@box_only
def test_demo_alerts_forecasts_and_removes_its_data(stack):
    data_directory = stack.directory / "demo"
    demo = stack.start_process(*COMMAND, "demo", "--http", "127.0.0.1:0", "--data", data_directory)
    url, token = demo.wait_for_log(r"(http://127\.0\.0\.1:\d+)/#token=(\w+)").groups()
    demo.wait_for_log("CRITICAL: Pond 3: oxygen")
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=f"{url}/api/v1/farms/demo", headers=headers) as api:
        assert_trained_models_are_served(api)
        wait_until(lambda: api.get("/ponds/3").json()["actuators"][0]["reported"])
    assert httpx.get(url).is_success
    assert demo.stop(signal.SIGINT) == 0
    assert "Traceback" not in demo.log.read_text()
    assert not list(data_directory.iterdir())


@box_only
def test_broken_torch_is_reported_and_does_not_block_alerts(stack, webhook):
    (module_directory := stack.directory / "broken").mkdir()
    (module_directory / "torch.py").write_text("raise ImportError('torch is broken')")
    stack.add_channel(webhook.url)
    environment = prepend_python_path(os.environ, module_directory)
    server = stack.start_server(ALL_SERVICES, env=environment).wait_until_healthy()
    stack.publish_history(pond_count=1, days=4)
    wait_until(lambda: "torch is broken" in server.get_health()["services"]["forecast"]["detail"])
    assert httpx.get(f"{server.url}/healthz").status_code == 503
    assert_low_oxygen_is_notified(stack, webhook)
    api = stack.create_api_client(server)
    wait_until(lambda: "torch is broken" in api.get("/ponds/1/forecast?model=wtd-lstm").text)
    assert api.get("/ponds/1/forecast").is_success


def test_standby_resends_notification_with_same_id_after_leader_is_killed(stack, webhook):
    webhook.may_respond.clear()
    stack.add_channel(webhook.url)
    stack.start_server("ingest").wait_until_healthy()
    leader, standby = (stack.start_server("alert").wait_until_healthy() for _ in range(2))
    assert "standing by" in standby.get_health()["services"]["alert"]["detail"]
    assert_low_oxygen_is_notified(stack, webhook)
    leader.kill()
    webhook.may_respond.set()
    wait_for_value(lambda: standby.get_metric('pondcast_deliveries_total{outcome="sent"}'), 1)
    assert [message["id"] for message in webhook.messages] == [webhook.messages[0]["id"]] * 2

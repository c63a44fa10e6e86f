"""The invented data that a release is given, and the calls whose replies are recorded.

It must leave rows in every table. Extend it when a release adds a table or a GET endpoint.
"""

import math
import re
import time
from contextlib import ExitStack
from datetime import datetime

from testkit.webhook import Webhook

MINUTE, HOUR, DAY = 60, 3600, 86400
END_TIME = int(datetime.fromisoformat("2026-01-05T22:00+05:30").timestamp())
FARM_PATH = "/api/v1/farms/delta"
TRAINED_MODELS = ("pondnet", "pca-fnn-de", "wtd-lstm", "pca-lstm")
PENDING_DO_VALUES = (6.1, 6.2, 6.3)

COMMAND_LINES = (
    "farm list --json",
    "gateway rejected --json",
    *(
        f"{noun} list --farm delta --json"
        for noun in ("pond", "gateway", "device", "token", "channel", "actuator", "alert")
    ),
    "export --farm delta",
    "export --farm hill --pond 东塘",
)


def populate_store(driver):
    with ExitStack() as stack:
        working_webhook, failing_webhook = Webhook(), Webhook()
        stack.callback(working_webhook.stop)
        stack.callback(failing_webhook.stop)
        driver.set_time(END_TIME - 8 * HOUR)
        add_farm_with_failed_training(driver)
        configure_main_farm(driver, working_webhook, failing_webhook)
        driver.set_time(END_TIME - 7 * HOUR)
        with driver.run_server("ingest,forecast,api"):
            send_history(driver)
            wait_for_forecasts(driver, driver.now)
        driver.set_time(END_TIME - HOUR)
        with driver.run_server("ingest,alert,api"):
            send_flagged_readings(driver)
            send_device_reports(driver)
            raise_alerts(driver, failing_webhook)
        assert driver.now < END_TIME - MINUTE
        driver.set_time(END_TIME - MINUTE)
        with driver.run_server("forecast,api"):
            wait_for_forecasts(driver, driver.now)
        # Only an outside broker leaves a row in broker_sessions.
        with driver.run_mosquitto() as options, driver.run_server("ingest", *options):
            driver.wait_until("subscription", lambda: driver.send_request("GET", "/healthz").is_success)
        driver.set_time(END_TIME)


def add_secret(driver, noun, name, options):
    driver.secrets[name] = driver.run_command(f"{noun} add {name} {options}").strip()


def get_json(driver, path):
    return driver.send_request("GET", f"{FARM_PATH}{path}").raise_for_status().json()


def post_json(driver, path, body=None, secret_name="operator"):
    driver.send_request("POST", f"{FARM_PATH}{path}", secret_name, json=body).raise_for_status()


def send_readings(driver, readings, gateway="pier"):
    driver.send_request("POST", "/api/v1/ingest", gateway, json=readings).raise_for_status()


def generate_readings(pond, start, end, quantities=("do", "water_temp")):
    """Hourly readings with a daily cycle, up to and including `end`."""
    readings = []
    for timestamp in range(start, end + 1, HOUR):
        cycle = math.sin(2 * math.pi * (timestamp % DAY) / DAY - 1) + 0.1 * math.sin(timestamp / 7000)
        values = {"do": round(7 + 1.5 * cycle, 2), "water_temp": round(28 + cycle, 2)}
        readings.append({"pond": pond, "time": timestamp} | {name: values[name] for name in quantities})
    return readings


def add_farm_with_failed_training(driver):
    driver.run_command(
        "farm add hill --latitude 30.5 --longitude 114.3 --timezone Asia/Shanghai"
        " --species carp --language zh --altitude 850"
    )
    add_secret(driver, "gateway", "dam", "--farm hill")
    add_secret(driver, "token", "hill-admin", "--farm hill --role admin")
    with driver.run_server("ingest,forecast,api", without_torch=True):
        send_readings(driver, generate_readings("东塘", driver.now - 30 * HOUR, driver.now, ["do"]), "dam")
        driver.advance_until(
            "failed training", lambda: "training of" in driver.send_request("GET", "/healthz", None).text
        )
    # A farm with no stocked pond is not trained again, so the failure stays in the store.
    driver.run_command("pond set 东塘 --farm hill --empty")


def configure_main_farm(driver, working_webhook, failing_webhook):
    driver.run_command("farm add delta --latitude 16.7 --longitude 81.1 --timezone Asia/Kolkata")
    driver.run_command(
        "farm set delta --control --escalate-minutes 7 --silent-minutes 45 --outlook-at 18:30"
        f" --heartbeat {working_webhook.url}"
    )
    add_secret(driver, "gateway", "pier", "--farm delta")
    driver.run_command("gateway grant pier tele/#")
    for role in ("admin", "operator", "viewer"):
        add_secret(driver, "token", role, f"--farm delta --role {role}")
    add_secret(driver, "token", "revoked", "--farm delta")
    driver.run_command("token remove revoked --farm delta")
    for name, webhook in (("working-webhook", working_webhook), ("failing-webhook", failing_webhook)):
        command_line = f"channel add {webhook.url}/{name} --farm delta --name {name} --step 1"
        driver.secrets[name] = driver.run_command(command_line).strip()
    driver.run_command(
        f"channel add json://127.0.0.1:{working_webhook.port}/apprise --farm delta --name apprise"
        " --step 2 --language zh --per-minute 10"
    )


def send_history(driver):
    samples = [
        {
            "pond": "1",
            "probe": "lab",
            "time": driver.now - day * DAY,
            "tan": round(0.3 + 0.1 * math.sin(day), 3),
        }
        for day in range(40, 0, -1)
    ]
    for value in (0.9, 0.35):  # The second replaces the first.
        post_json(driver, "/ponds/1/samples", {"time": str(driver.now - 41 * DAY), "tan": value})
    send_readings(driver, samples + generate_readings("1", driver.now - 80 * HOUR, driver.now))


def wait_for_forecasts(driver, issued_since):
    def has_all_forecasts():
        return set(TRAINED_MODELS) <= {
            forecast["model"]
            for forecast in get_json(driver, "/ponds/1/forecasts")["forecasts"]
            if datetime.fromisoformat(forecast["issued_at"]).timestamp() >= issued_since
        }

    if not has_all_forecasts():
        # The service acts on new readings once they are the same at two different times.
        for _ in range(4):
            driver.set_time(driver.now + 1)
            time.sleep(2)
    driver.wait_until("forecast of every model", has_all_forecasts)


def send_flagged_readings(driver):
    send_readings(driver, generate_readings("1", END_TIME - 6 * HOUR, driver.now))
    start = driver.now - 12 * HOUR
    # A spike, a step, a value out of range, and then 5 hours of one value.
    do_values = [6.0, 6.1, 12.5, 6.2, 6.1, 11.0, 11.1, 11.2, 99.0, *[7.5] * 31, 7.4, 7.3]
    readings = [
        {"time": start + index * 10 * MINUTE, "do": value, "ph": round(7.8 + index / 100, 2)}
        for index, value in enumerate(do_values)
    ]
    readings[1]["water_temp"] = 85
    for batch in (readings, [{"time": start, "do": 6.6}], [{"time": "2001-01-01T00:00:00Z", "do": 7.1}]):
        send_readings(driver, [{"pond": "flags", "probe": "deep"} | reading for reading in batch])
    send_readings(driver, {"air_temp": 24.5, "humidity": 81, "pressure": 1009, "wind_dir": 350, "rain": 0})
    driver.run_command("pond retire-probe flags --farm delta --probe deep")
    driver.run_command(
        "pond set flags --farm delta --species tilapia --salinity 12 --no-probe-compensates"
        " --threshold do_warning=4.5 --threshold do_critical=2.25"
    )


def send_device_reports(driver):
    driver.publish_message("pier", "tele/buoy/SENSOR", {"ANALOG": {"A0": 655}}, retain=True)
    driver.run_command(
        "device map buoy --gateway pier --pond mapped --probe surface"
        " --field ANALOG.A0=do --unit do=0.01 --offset do=-0.2"
    )
    for value in PENDING_DO_VALUES:
        driver.set_time(driver.now + 1)
        driver.publish_message("pier", "tele/raft/SENSOR", {"ANALOG": {"A0": value}})
    for payload in (b'{"pond": "1", "do":', b"\xff\x00\xfe"):
        driver.publish_message("pier", "pondcast/pier/readings", payload)


def raise_alerts(driver, failing_webhook):
    """Leaves low_do alerts that are cleared, acknowledged and open, and the last one undelivered."""

    def get_alert(pond):
        return next(iter(get_json(driver, f"/alerts?pond={pond}&kind=low_do")["alerts"]), None)

    def raise_alert(pond, event):
        send_readings(driver, {"pond": pond, "do": 2.4, "water_temp": 27.5})
        alert_id = driver.advance_until(f"alert for pond {pond}", lambda: get_alert(pond))["id"]
        history_path = f"{FARM_PATH}/alerts/{alert_id}/history"
        driver.advance_until(
            f"{event} event", lambda: f'"{event}"' in driver.send_request("GET", history_path).text
        )
        return alert_id

    def confirm_command(name, state):
        def is_commanded():
            actuators = get_json(driver, "/actuators")["actuators"]
            return any(actuator["name"] == name and actuator["wanted"] is state for actuator in actuators)

        driver.advance_until(f"command for {name}", is_commanded)
        driver.publish_message("pier", "pondcast/pier/confirmations", {"actuator": name, "on": state})

    send_readings(driver, [{"pond": pond, "do": 6.5} for pond in ("cleared", "shelved")])
    for options in (
        "aerator-1 --pond cleared --min-run-minutes 15 --min-rest-minutes 3",
        "aerator-2 --pond shelved",
        "pump-1 --pond 1 --kind pump",
    ):
        driver.run_command(f"actuator add {options} --farm delta --gateway pier")
    driver.set_time(END_TIME - 50 * MINUTE)
    raise_alert("cleared", "told")
    confirm_command("aerator-1", True)
    for minutes, value in ((40, 5.5), (30, 6.0), (20, 6.2)):
        driver.set_time(END_TIME - minutes * MINUTE)
        send_readings(driver, {"pond": "cleared", "do": value})
    driver.advance_until("cleared alert", lambda: get_alert("cleared")["cleared_at"])
    confirm_command("aerator-1", False)
    post_json(driver, f"/alerts/{raise_alert('acknowledged', 'told')}/acknowledge")
    driver.run_command("pond shelve shelved --farm delta --minutes 240")
    driver.run_command("actuator switch pump-1 on --farm delta --minutes 90")
    confirm_command("pump-1", True)
    driver.set_time(END_TIME - 5 * MINUTE)
    failing_webhook.status = 500
    raise_alert("open", "failed")


def list_requests(driver):
    """Pairs of a GET path and the name of the secret to send."""
    paths = [
        "",
        "/ponds",
        "/ponds/unknown",
        "/weather",
        "/weather?bucket=1h",
        "/curves",
        "/nights",
        "/export?pond=flags",
        "/ponds/1/readings?limit=5",
        "/ponds/1/readings?from=2026-01-05T00:00&to=2026-01-05T06:00",
        "/ponds/1/readings?bucket=1d",
        "/ponds/flags/readings?bucket=1h",
        "/ponds/1/forecast",
        "/ponds/1/forecast?model=wtd-lstm&at=2026-01-05T16:00",
        "/ponds/1/forecasts",
        "/ponds/1/skill",
        "/ponds/open/forecast",
        "/alerts",
        "/alerts?state=open",
        "/alerts?pond=cleared&kind=low_do",
        *(f"/{noun}" for noun in ("actuators", "gateways", "devices", "rejected", "channels", "tokens")),
    ]
    for pond in get_json(driver, "/ponds")["ponds"]:
        paths += [f"/ponds/{pond['name']}", f"/ponds/{pond['name']}/readings"]
    for alert in get_json(driver, "/alerts")["alerts"]:
        paths += [f"/alerts/{alert['id']}", f"/alerts/{alert['id']}/history"]
    paths += [f"/actuators/{item['name']}/runs" for item in get_json(driver, "/actuators")["actuators"]]
    return [
        *((f"{FARM_PATH}{path}", "admin") for path in paths),
        *(("/api/v1/session", name) for name in ("admin", "operator", "viewer", "hill-admin", "revoked")),
        ("/api/v1/farms", "hill-admin"),
        ("/api/v1/farms/hill/ponds", "hill-admin"),
        (f"{FARM_PATH}/ponds", "hill-admin"),
        (f"{FARM_PATH}/gateways", "viewer"),
        (f"{FARM_PATH}/tokens", "operator"),
    ]


def check_request_coverage(driver, requests):
    """Every GET endpoint in the release's OpenAPI document must have a recorded reply with status 200."""
    paths = {request["path"].partition("?")[0] for request in requests if request["status"] == 200}
    for template, operations in driver.send_request("GET", "/openapi.json").json()["paths"].items():
        pattern = re.sub(r"\{.*?\}", "[^/]+", template)
        is_required = "get" in operations and template.startswith("/api/")
        if is_required and not any(re.fullmatch(pattern, path) for path in paths):
            raise RuntimeError(f"list_requests has no successful request for GET {template}")

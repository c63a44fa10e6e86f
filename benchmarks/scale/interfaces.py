"""Latency of every GET endpoint, some writing endpoints and the commands, on a small and a large farm."""

import time
from functools import partial

import httpx

from benchmarks.scale.farms import create_stack, populate_farm
from benchmarks.scale.measurement import Rows, measure_median_seconds, scale_count
from benchmarks.scale.workloads import build_reading
from pondcast.domain.times import DAY
from testkit.stack import Stack

SMALL_POND_COUNT, LARGE_POND_COUNT, DAYS = 5, 500, 30
_FARM_PATH = "/api/v1/farms/{farm}"
_WRITE_REQUESTS = (
    ("PATCH", "/ponds/{pond}", {"salinity": 3}),
    ("POST", "/ponds/{pond}/samples", {"tan": 0.4}),
    ("POST", "/alerts/{id}/acknowledge", None),
)
_COMMANDS = (
    "serve --help",
    "farm list",
    *(f"{group} list --farm delta" for group in ("pond", "alert", "gateway", "device", "token", "channel")),
    "pond set 1 --farm delta --salinity 5",
    "doctor",
    "export --farm delta",
    "backup copy.db",
    "restore copy.db --replace",
)


def measure_interfaces(size: float) -> Rows:
    pond_count = scale_count(LARGE_POND_COUNT, size, minimum=2)
    small_farm_seconds = _measure_farm(SMALL_POND_COUNT)
    for label, seconds in _measure_farm(pond_count).items():
        baseline = f"{1000 * small_farm_seconds[label]:,.0f} ms, {SMALL_POND_COUNT}"
        yield f"`{label}`", f"{1000 * seconds:,.0f} ms, {pond_count} ponds", baseline


def _measure_farm(pond_count: int) -> dict[str, float]:
    with create_stack("SQLite") as stack:
        populate_farm(stack, pond_count, DAYS)
        seconds = _measure_requests(stack, pond_count)
        for command in _COMMANDS:
            # `doctor` exits with an error, because the farm has no channel.
            run = partial(stack.run_command, *command.split(), check=command != "doctor")
            (seconds[f"pondcast {command}"],) = measure_median_seconds(run, repeat_count=1)
        return seconds


def _measure_requests(stack: Stack, pond_count: int) -> dict[str, float]:
    server = stack.start_server("api").wait_until_healthy()
    api = stack.create_api_client(server)
    api.post("/actuators", json={"name": "wheel", "kind": "aerator", "gateway": "gw", "pond": "1"})
    parameters = {"pond": "1", "name": "wheel", "id": api.get("/alerts").json()["alerts"][0]["id"]}
    read_requests = [
        ("GET", path.removeprefix(_FARM_PATH), None)
        for path, operations in api.get(f"{server.url}/openapi.json").json()["paths"].items()
        if "get" in operations and _FARM_PATH in path
    ]
    seconds, farm_url = {}, str(api.base_url).rstrip("/")
    for method, path, body in (*read_requests, *_WRITE_REQUESTS):
        send = partial(_send_request, api, method, farm_url + path.format(**parameters), body)
        (seconds[f"{method} …{path}"],) = measure_median_seconds(
            send, repeat_count=1 if path == "/export" else 5
        )
    api.headers["Authorization"] = f"Bearer {stack.secrets['gw']}"
    readings = [build_reading(pond, int(time.time()) - 40 * DAY) for pond in range(pond_count)]
    send = partial(_send_request, api, "POST", f"{server.url}/api/v1/ingest", readings)
    (seconds["POST /api/v1/ingest"],) = measure_median_seconds(send, repeat_count=1)
    return seconds


def _send_request(api: httpx.Client, method: str, url: str, body: object) -> None:
    api.request(method, url, json=body).raise_for_status()

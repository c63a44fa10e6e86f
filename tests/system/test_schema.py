"""Runs Schemathesis against a server."""

import subprocess
import sys
from pathlib import Path

# These operations would revoke the test's access, or make the server call a generated address.
EXCLUDED_OPERATIONS = [("DELETE", ""), ("PATCH", ""), ("POST", "/channels")]
EXCLUDED_NAMES = [f"{method} /api/v1/farms/{{farm}}{path}" for method, path in EXCLUDED_OPERATIONS]


def test_generated_requests_cause_no_server_error_or_schema_violation(stack):
    server = stack.start_server("ingest,alert,api").wait_until_healthy()
    stack.publish_history(pond_count=1, days=1)
    stack.start_gateway().wait_until_connected().publish_and_wait({"pond": "1", "probe": "deep", "do": 2})
    api = stack.create_api_client(server)
    api.post("/actuators", json={"name": "wheel", "kind": "aerator", "gateway": "gw", "pond": "1"})
    paths = api.get(f"{server.url}/openapi.json").json()["paths"]
    assert set(EXCLUDED_NAMES) <= {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    gateway_secret = stack.run_in_process("gateway", "add", "spare", "--farm", "delta").strip()
    settings = f"""
        headers = {{ Authorization = "Bearer {stack.token}" }}
        parameters = {{ "path.farm" = "delta", "path.pond" = "1", "path.gateway" = "gw", "path.name" = "wheel" }}
        [[operations]]
        include-path = "/api/v1/ingest"
        headers = {{ Authorization = "Bearer {gateway_secret}" }}
    """
    (stack.directory / "schemathesis.toml").write_text(settings)
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *[*("--exclude-name", name) for name in EXCLUDED_NAMES],
        *("--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"),
        *("--phases", "fuzzing", "--max-examples", "25", "--seed", "1", "--suppress-health-check", "all"),
    ]
    result = subprocess.run(command, capture_output=True, text=True, cwd=stack.directory)
    assert result.returncode == 0, result.stdout[-6000:]
    assert "Traceback" not in server.log.read_text()

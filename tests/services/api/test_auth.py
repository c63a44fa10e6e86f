import re

import pytest

from pondcast.application.farms import create_farm
from pondcast.domain.auth import Role
from pondcast.domain.farms import Farm
from pondcast.runtime import rate_limit
from pondcast.runtime.rate_limit import RateLimit
from testkit.farm import FARM_PATH, START_TIME, sqlite_only


def list_operations(api, farm="delta"):
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        if path.startswith("/api/v1"):
            for method in methods:
                yield method.upper(), re.sub(r"\{\w+\}", "1", path.replace("{farm}", farm))


def assert_problem(response, status):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["status"] == status
    assert response.json()["detail"]


@sqlite_only
@pytest.mark.parametrize("header", [None, "Bearer invalid", "Basic Zzp3"])
def test_every_operation_requires_authentication(api, header, monkeypatch):
    monkeypatch.setattr(rate_limit, "MAX_LOGIN_DELAY_SECONDS", 0)
    del api.headers["Authorization"]
    for method, path in list_operations(api):
        assert_problem(api.request(method, path, headers={"Authorization": header} if header else {}), 401)


def test_token_is_scoped_to_its_farm(harness, api):
    other = create_farm(harness.database, Farm("other", 0, 0, "UTC"))
    harness.send_oxygen(2.0)
    api.headers["Authorization"] = f"Bearer {harness.add_token(farm=other)}"
    for method, path in list_operations(api):
        if "/delta" in path:
            assert_problem(api.request(method, path), 404)
    assert [farm["name"] for farm in api.get("/api/v1/farms").json()["farms"]] == ["other"]
    assert api.get("/api/v1/farms/other/alerts").json()["alerts"] == []
    assert_problem(api.post(f"/api/v1/farms/other/alerts/{harness.list_alerts()[0].id}/acknowledge"), 404)
    assert_problem(api.get("/api/v1/farms/other/ponds/7/readings"), 404)
    assert_problem(api.post("/api/v1/farms/other/gateways/gw/rotate"), 404)


@sqlite_only
def test_each_role_allows_only_its_write_operations(harness):
    def list_allowed_actions(role):
        with harness.create_client(role) as client:
            write_operations = [
                pair for pair in list_operations(client) if pair[0] != "GET" and "/delta" in pair[1]
            ]
            return {
                path.rpartition("/")[2]
                for method, path in write_operations
                if client.request(method, path).status_code != 403
            }

    assert list_allowed_actions(Role.VIEWER) == set()
    assert list_allowed_actions(Role.OPERATOR) == {
        "acknowledge",
        "import",
        "retire-probe",
        "samples",
        "shelve",
        "switch",
        "test",
    }


def test_gateway_secret_and_token_are_not_interchangeable(harness, api):
    assert_problem(api.post("/api/v1/ingest", json={"do": 5}), 401)
    api.headers["Authorization"] = f"Bearer {harness.secret}"
    assert_problem(api.get(f"{FARM_PATH}/ponds"), 401)
    assert api.post("/api/v1/ingest", json=[{"do": 5}, {"do": "x"}]).json()["rejected"] == 1
    assert harness.load_stored_values() == {("gw", "", START_TIME): {"do": 5}}
    assert_problem(api.post("/api/v1/ingest", content=b"junk"), 422)


@sqlite_only
def test_oversized_body_returns_413(harness, api):
    assert_problem(api.post(f"{FARM_PATH}/tokens", json={"name": "x" * 70_000}), 413)
    api.headers["Authorization"] = f"Bearer {harness.secret}"
    assert_problem(api.post("/api/v1/ingest", content=b" " * (8 * 2**20 + 1)), 413)


@sqlite_only
def test_exceeded_rate_limit_returns_429_with_retry_after(harness, api):
    api.headers["Authorization"] = f"Bearer {harness.secret}"
    api.app.state.shared.rate_limit = RateLimit(rate=1, burst=1, monotonic=harness.clock)
    responses = [api.post("/api/v1/ingest", json={"do": 5}) for _ in range(3)]
    assert_problem(responses[-1], 429)
    assert (responses[0].status_code, responses[-1].headers["Retry-After"]) == (200, "1")


@sqlite_only
def test_secrets_are_stored_hashed_and_can_be_rotated_and_revoked(harness, api):
    old_secret = api.post(f"{FARM_PATH}/tokens", json={"name": "phone", "role": "viewer"}).json()["secret"]
    new_secret = api.post(f"{FARM_PATH}/tokens/phone/rotate").json()["secret"]

    def get_status(secret):
        return api.get(f"{FARM_PATH}/ponds", headers={"Authorization": f"Bearer {secret}"}).status_code

    assert (get_status(old_secret), get_status(new_secret)) == (401, 200)
    stored_bytes = b"".join(path.read_bytes() for path in harness.database.data.iterdir())
    assert not any(secret.encode() in stored_bytes for secret in (old_secret, new_secret, harness.secret))
    api.delete(f"{FARM_PATH}/tokens/phone")
    assert get_status(new_secret) == 401


@sqlite_only
def test_session_cookie_is_http_only_same_site_and_secure(api):
    cookie = api.post("/api/v1/session", headers={"Origin": "https://farm.test"}).headers["set-cookie"]
    assert all(attribute in cookie for attribute in ("HttpOnly", "SameSite=strict", "Secure"))


@sqlite_only
def test_session_authenticates_until_logout_and_writes_need_the_csrf_header(api):
    api.post("/api/v1/session")
    del api.headers["Authorization"]
    assert api.get("/api/v1/session").json() == {"name": "admin", "role": "admin", "farm": "delta"}
    assert_problem(api.patch(FARM_PATH, json={"control": True}), 403)
    api.delete("/api/v1/session", headers={"X-Requested-With": "test"})
    assert_problem(api.get(FARM_PATH), 401)


@sqlite_only
def test_cors_allows_only_listed_origins_and_no_credentials(harness):
    with harness.create_client(allowed_origins=["https://allowed.test"]) as api:
        api.post("/api/v1/session")
        del api.headers["Authorization"]
        for origin, expected in (
            ("https://allowed.test", "https://allowed.test"),
            ("https://other.test", None),
        ):
            headers = api.get(FARM_PATH, headers={"Origin": origin}).headers
            assert headers.get("access-control-allow-origin") == expected
            assert "access-control-allow-credentials" not in headers


def test_pond_thresholds_override_the_farms_preset(harness, api):
    def set_thresholds(**levels):
        return api.patch(f"{FARM_PATH}/ponds/7", json={"thresholds": levels})

    harness.send_oxygen(5.0)
    assert api.patch(FARM_PATH, json={"species": "carp", "outlook_at": "18:00"}).json()["species"] == "carp"
    thresholds = set_thresholds(do_warning=5.5).json()["thresholds"]
    assert (thresholds["do_warning"], thresholds["do_critical"]) == (5.5, 2.5)
    assert "cannot be above" in set_thresholds(do_critical=6).text
    assert set_thresholds(do_warning=None).json()["overridden"] == []


def test_shelving_is_limited_to_a_day(harness, api):
    harness.send_oxygen(5.0)
    assert_problem(api.post(f"{FARM_PATH}/ponds/7/shelve", json={"minutes": 1441}), 422)
    assert api.post(f"{FARM_PATH}/ponds/7/shelve", json={"minutes": 30}).json()["status"] == "shelved"


def test_channel_is_updated_without_revealing_its_url(harness, api, webhook):
    harness.add_channel(f"{webhook.url}?key=hunter2")
    response = api.patch(f"{FARM_PATH}/channels/webhook-1", json={"name": "owner", "step": 3})
    assert (response.json()["step"], "hunter2" in response.text) == (3, False)
    assert api.delete(f"{FARM_PATH}/channels/owner").status_code == 204


def test_duplicate_gateway_name_returns_409(api):
    assert_problem(api.post(f"{FARM_PATH}/gateways", json={"name": "gw"}), 409)


def test_only_a_confirmed_deletion_removes_readings(harness, api):
    harness.send_oxygen(5.0)
    assert_problem(api.delete(f"{FARM_PATH}/ponds/7"), 422)
    assert api.delete(f"{FARM_PATH}/gateways/gw").status_code == 204
    assert len(harness.load_stored_values()) == 1
    assert api.delete(f"{FARM_PATH}?confirm=delta").status_code == 204
    assert not harness.load_stored_values()

import pytest

from pondcast.domain.auth import Role
from pondcast.notifications.ssrf import is_public_address
from testkit.farm import FARM_PATH, sqlite_only


@sqlite_only
def test_untrusted_url_cannot_name_a_private_address_or_local_resource(webhook, api, tmp_path):
    port = webhook.port
    for url in (
        webhook.url,
        f"http://localhost:{port}/",
        f"http://2130706433:{port}/",
        f"http://[::ffff:127.0.0.1]:{port}/",
        f"json://127.0.0.1:{port}/",
        f"json://127.0.0.1:{port}/?x=1;template={tmp_path}",
        "syslog://",
        f"file://{tmp_path}",
    ):
        response = api.post(f"{FARM_PATH}/channels", json={"url": url})
        assert (response.status_code, "server's owner" in response.text) == (422, True), url
    assert api.patch(FARM_PATH, json={"heartbeat_url": webhook.url}).status_code == 422


@sqlite_only
def test_allow_private_channels_disables_the_guard(harness, webhook):
    with harness.create_client(Role.ADMIN, allow_private_channels=True) as api:
        assert api.post(f"{FARM_PATH}/channels", json={"url": webhook.url}).status_code == 201
        assert api.post(f"{FARM_PATH}/channels/webhook-1/test").json() == {"delivered": True, "error": None}


@sqlite_only
@pytest.mark.parametrize("scheme", ["http", "json"])
def test_private_address_is_blocked_at_connection_time(harness, webhook, api, scheme):
    harness.add_channel(f"{scheme}://localhost:{webhook.port}/", trusted=False, name="rebound")
    assert not api.post(f"{FARM_PATH}/channels/rebound/test").json()["delivered"]
    assert not webhook.calls


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "name"]
)
def test_loopback_in_any_encoding_and_host_names_are_not_public(address):
    assert not is_public_address(address)

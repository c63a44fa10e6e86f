"""People are notified while the store is unavailable, and nothing is acknowledged that is not committed."""

from contextlib import closing

import httpx

from testkit.network import reserve_port
from testkit.stack import Stack
from testkit.waiting import wait_until


def test_lows_are_reported_while_postgres_is_unreachable(tmp_path, new_postgres, webhook):
    with closing(Stack(tmp_path, new_postgres(), proxy_database=True)) as stack:
        stack.add_channel(webhook.url)
        stack.broker_options = ["--mqtt", f"127.0.0.1:{(port := reserve_port())}"]
        stack.mqtt_port, server = port, stack.start_server()
        wait_until(lambda: server.get_health()["ok"])
        stack.database_proxy.disconnect()

        headers = {"Authorization": f"Bearer {stack.secrets['gw']}"}
        gateway = stack.start_gateway().wait_until_connected()
        gateway.publish({"pond": "mqtt", "do": 0.8})
        assert "cannot use its database" in wait_until(lambda: webhook.messages)[0]["text"]
        assert webhook.wait_for_alert("low_do", "mqtt")["level"] == "critical"
        response = httpx.post(
            f"{server.url}/api/v1/ingest", json={"pond": "http", "do": 0.8}, headers=headers
        )
        assert response.status_code == 503
        assert webhook.wait_for_alert("low_do", "http")["value"] == 0.8
        assert not gateway.acknowledged_ids

        stack.database_proxy.reconnect()
        stack.wait_for_reading_count(1)
        assert wait_until(lambda: gateway.acknowledged_ids)

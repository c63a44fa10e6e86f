"""Readings without a time that wait in Mosquitto while ingestion is down."""

import signal

from testkit.farm import load_stored_values
from testkit.stack import company_only
from testkit.waiting import wait_until


@company_only
def test_queued_untimed_readings_are_kept_in_order_and_a_past_low_raises_no_alert(stack):
    api = stack.create_api_client(stack.start_server("alert,api"))
    ingest = stack.start_server("ingest")
    wait_until(lambda: ingest.get_health()["ok"])
    ingest.stop(signal.SIGTERM)
    gateway = stack.start_gateway().wait_until_connected()
    gateway.publish_and_wait(*({"pond": "7", "do": do} for do in range(2, 8)))
    ingest.start()
    stack.wait_for_reading_count(6)
    assert [values["do"] for values in load_stored_values(stack.database).values()] == list(range(2, 8))
    gateway.publish_and_wait({"pond": "8", "do": 1})
    alerts = wait_until(lambda: api.get("/alerts").json()["alerts"])
    assert [(alert["pond"], alert["kind"]) for alert in alerts] == [("8", "low_do")]

"""A farm's own Mosquitto forwards retained values to pondcast."""

import pytest

from pondcast.application.retained_messages import REPLAY_REASON
from pondcast.store.repositories.messages import list_rejected_messages
from testkit.gateway import Gateway
from testkit.network import reserve_port
from testkit.stack import MOSQUITTO
from testkit.waiting import wait_for_value, wait_until

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
CONFIGURATION = """listener {port} 127.0.0.1
allow_anonymous true
connection pondcast
address 127.0.0.1:{remote_port}
remote_username gw
remote_password {secret}
bridge_protocol_version {version}
restart_timeout 1
topic pondcast/gw/# out 1
"""


@pytest.mark.parametrize(
    ("stack", "version"),
    [("box", "mqttv311"), ("box", "mqttv50"), ("company", "mqttv311")],
    indirect=["stack"],
)
def test_replayed_value_is_rejected_and_live_retained_value_is_stored(stack, version, request):
    def list_rejection_reasons():
        with stack.database.connect() as connection:
            return [entry.outcome for _, entry in list_rejected_messages(connection, None, 100)]

    def publish_value(value):
        device.publish_and_wait(value, topic="pondcast/gw/buoy/sensor/do/state", retain=True)

    stack.run_in_process("device", "map", "buoy", "--gateway", "gw", "--pond", "7")
    server = stack.start_server("ingest").wait_until_healthy()
    port, path = reserve_port(), stack.directory / "bridge.conf"
    options = {
        "port": port,
        "remote_port": stack.mqtt_port,
        "secret": stack.secrets["gw"],
        "version": version,
    }
    path.write_text(CONFIGURATION.format(**options))
    # The first value precedes the bridge, as if its device had been moved behind one.
    device = stack.start_gateway().wait_until_connected()
    publish_value(b"6.4")
    stack.wait_for_reading_count(1)
    device.close()
    stack.start_process(MOSQUITTO, "-c", path)
    request.addfinalizer((device := Gateway(port, None, None)).close)
    device.wait_until_connected()
    publish_value(b"6.5")
    wait_for_value(lambda: server.get_metric("pondcast_readings_total") >= 2, True)
    reason_count = len(list_rejection_reasons())  # The bridge may have connected after the publish.

    assert server.stop() == 0
    if stack.is_company:
        stack.mosquitto.stop()
        stack.mosquitto.start()
    server.start()
    wait_until(lambda: len(list_rejection_reasons()) > reason_count)
    assert set(list_rejection_reasons()) == {REPLAY_REASON}
    assert server.get_metric("pondcast_readings_total") == 0
    publish_value(b"6.6")
    wait_for_value(lambda: server.get_metric("pondcast_readings_total"), 1)

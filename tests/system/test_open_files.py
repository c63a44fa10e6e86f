import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

from testkit.stack import COMMAND, box_only

MAX_OPEN_FILES = 320


@box_only
def test_unfinished_connections_beyond_the_file_limit_stop_no_alarm(stack, webhook):
    stack.add_channel(webhook.url)
    server = stack.start_server(
        command=["sh", "-c", f'ulimit -n {MAX_OPEN_FILES}; exec "$@"', "sh", *COMMAND]
    )
    server.wait_until_healthy()
    connected = stack.start_gateway().wait_until_connected()
    with ExitStack() as connections:
        for port, prefix in ((urlsplit(server.url).port, b"GET /"), (stack.mqtt_port, b"\x10")):
            for _ in range(MAX_OPEN_FILES + 20):
                connections.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(prefix)
        for pond, gateway in (("old", connected), ("new", stack.start_gateway())):
            gateway.publish_and_wait({"pond": pond, "do": 0.8})
            webhook.wait_for_alert("low_do", pond)
        assert stack.create_api_client(server).get("/ponds").status_code == 200
    assert connected.connection_count == 1
    assert "Too many open files" not in server.log.read_text()

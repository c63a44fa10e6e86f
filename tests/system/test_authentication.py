"""Gateway credentials, topic ACLs and TLS, on both brokers."""

import ssl

import httpx
import trustme

from pondcast.domain.auth import hash_mosquitto_secret
from testkit.farm import load_stored_values
from testkit.network import reserve_port
from testkit.stack import box_only, company_only
from testkit.waiting import wait_until


def write_certificates(directory):
    """Returns the paths of the CA certificate and of the server's key and certificate."""
    ca, ca_path, server_path = trustme.CA(), directory / "ca.pem", directory / "server.pem"
    ca.cert_pem.write_to_path(ca_path)
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server_path)
    return str(ca_path), str(server_path)


def test_invalid_credentials_are_refused_without_disconnecting_the_same_client_id(stack):
    stack.add_farm("other", "foreign")
    stack.start_server("ingest").wait_until_healthy()
    gateway = stack.start_gateway(client_id="same").wait_until_connected()
    for name, secret in ((None, None), ("gw", "wrong"), ("gw", stack.secrets["foreign"])):
        client = stack.start_gateway(name, secret, client_id="same")
        wait_until(lambda client=client: client.refusal_reason)
        assert client.connection_count == 0
        client.close()
    gateway.publish_and_wait({"do": 6})
    assert gateway.connection_count == 1


def test_gateways_with_the_same_client_id_do_not_evict_each_other(stack):
    stack.add_farm("other", "foreign")
    stack.start_server("ingest").wait_until_healthy()
    gateways = [
        stack.start_gateway(name, client_id="ESP32Client").wait_until_connected()
        for name in ("gw", "foreign")
    ]
    for gateway in gateways:
        gateway.publish_and_wait({"do": 6})
    assert [gateway.connection_count for gateway in gateways] == [1, 1]


@company_only
def test_subscriber_falls_back_to_the_login_of_its_url_on_another_broker(stack):
    logins = stack.directory / "mosquitto/logins"
    (logins / "acl").write_text("pattern readwrite pondcast/#\n")
    secrets = {"pondcast": "own-secret"} | stack.secrets
    (logins / "passwords").write_text(
        "".join(f"{name}:{hash_mosquitto_secret(secrets[name])}\n" for name in secrets)
    )
    del stack.broker_options[2:]
    stack.start_server("ingest").wait_until_healthy()
    stack.start_gateway().wait_until_connected().publish_and_wait({"do": 6})
    stack.wait_for_reading_count(1)


def test_gateway_cannot_publish_or_subscribe_to_foreign_topics(stack):
    stack.add_farm("other", "foreign")
    stack.run_in_process("gateway", "grant", "foreign", "tele/foreign/#")
    stack.run_in_process("device", "map", "foreign", "--gateway", "foreign", "--pond", "t")
    stack.start_server("ingest").wait_until_healthy()
    gateway, foreign_gateway = (
        stack.start_gateway(name).wait_until_connected() for name in ("gw", "foreign")
    )
    for topic in ("#", "pondcast/foreign/#", "tele/foreign/#", "$share/x/pondcast/+/#"):
        gateway.subscribe(topic)
    for topic in ("pondcast/foreign/readings", "tele/foreign/SENSOR"):
        gateway.publish_and_wait({"pond": "forged", "do": 2}, topic=topic)
    foreign_gateway.publish_and_wait({"do": 6}, topic="tele/foreign/SENSOR")
    foreign_gateway.publish_and_wait({"pond": "t2", "do": 6})
    gateway.publish_and_wait({"pond": "7", "do": 6})
    wait_until(lambda: stack.count_readings() >= 3)
    assert {pond for pond, _, _ in load_stored_values(stack.database)} == {"t", "t2", "7"}
    assert {message.topic for message in gateway.received_messages} <= {"pondcast/gw/readings"}
    assert gateway.connection_count == 1


def test_adding_rotating_and_removing_a_gateway_apply_to_a_running_server(stack):
    stack.start_server("ingest").wait_until_healthy()
    secret = stack.run_command("gateway", "add", "new", "--farm", "delta").stdout.strip()
    gateway = stack.start_gateway("new", secret).wait_until_connected()
    gateway.publish_and_wait({"do": 6})
    stack.wait_for_reading_count(1)

    secret = stack.run_in_process("gateway", "rotate", "new").strip()
    wait_until(lambda: gateway.refusal_reason)
    assert gateway.connection_count == 1

    gateway = stack.start_gateway("new", secret).wait_until_connected()
    stack.run_in_process("gateway", "remove", "new")
    wait_until(lambda: gateway.refusal_reason)
    assert gateway.connection_count == 1


@box_only
def test_embedded_broker_and_http_serve_tls(stack):
    ca_path, server_path = write_certificates(stack.directory)
    server = stack.start_server("ingest,api", "--tls-cert", server_path)
    assert server.wait_until_healthy().url.startswith("https://")
    broker_url = stack.get_broker_url().replace("mqtt", "mqtts", 1)
    stack.run_command("simulate", "--broker", f"{broker_url}?ca={ca_path}", "--once", "--ponds", 2)
    response = httpx.get(
        f"{server.url}/api/v1/farms/delta/ponds",
        headers={"Authorization": f"Bearer {stack.token}"},
        verify=ssl.create_default_context(cafile=ca_path),
    )
    assert len(response.json()["ponds"]) == 2


@company_only
def test_subscriber_connects_to_mosquitto_over_tls(stack):
    ca_path, server_path = write_certificates(stack.directory)
    stack.mqtt_port = port = reserve_port()
    stack.mosquitto.stop()
    listener = f"listener {port} 127.0.0.1\ncertfile {server_path}\nkeyfile {server_path}\n"
    (stack.directory / "mosquitto/conf.d/tls.conf").write_text(listener)
    stack.mosquitto.start()
    stack.broker_options[1] = f"mqtts://pondcast:own-secret@127.0.0.1:{port}?ca={ca_path}"
    stack.start_server("ingest").wait_until_healthy()
    stack.start_gateway(ca=ca_path).wait_until_connected().publish_and_wait({"do": 6})
    stack.wait_for_reading_count(1)
    assert [values["do"] for values in load_stored_values(stack.database).values()] == [6]

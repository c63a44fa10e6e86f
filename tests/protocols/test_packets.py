"""Property tests. The Hypothesis profile in conftest.py derandomizes them."""

from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from pondcast.protocols.mqtt import packets
from pondcast.protocols.mqtt.packets import ConnackCode, Connect, MalformedPacketError, PacketType

VERSIONS = st.sampled_from([3, 4, 5])
PACKET_IDS = st.integers(1, packets.MAX_PACKET_ID)
TOPICS = st.text(st.characters(codec="utf-8", exclude_characters="+#"), min_size=1)


def extract_body(packet):
    start, end = packets.find_body(packet, 0)
    assert end == len(packet)
    return packet[start:]


@given(st.integers(0, 40_000), st.binary(max_size=8))
@example(127, b"")
@example(128, b"")
@example(16_384, b"")
@example(2_097_152, b"")
def test_body_bounds_round_trip_and_need_the_whole_header(length, prefix):
    buffer = prefix + packets.encode_packet(PacketType.PUBLISH, bytes(length))
    start, end = packets.find_body(buffer, len(prefix))
    assert (end - start, end) == (length, len(buffer))
    assert all(packets.find_body(buffer[:size], len(prefix)) is None for size in range(start))


def test_length_of_five_bytes_is_malformed():
    with pytest.raises(MalformedPacketError):
        packets.find_body(b"\x30\xff\xff\xff\xff\x01", 0)


@given(TOPICS, st.binary(), st.integers(0, 2), PACKET_IDS, VERSIONS, st.integers(0, 2**32 - 1))
def test_publish_round_trips(topic, payload, qos, packet_id, version, ttl):
    packet = packets.encode_publish(topic, payload, qos, packet_id, version, ttl)
    assert packet[0] == 0x30 | qos << 1
    expected = topic, packet_id if qos else 0, payload
    assert packets.decode_publish(qos, extract_body(packet), version) == expected


@pytest.mark.parametrize(("topic", "qos"), [("", 1), ("a/+", 1), ("a/#", 0), ("a", 3)])
def test_publish_with_invalid_topic_or_qos_is_malformed(topic, qos):
    with pytest.raises(MalformedPacketError):
        packets.decode_publish(qos, extract_body(packets.encode_publish(topic, b"", qos, 1, 4)), 4)


@given(st.integers(0, 0xFFFF), st.text(), st.text(min_size=1), st.text(), st.data())
def test_connect_round_trips_and_is_malformed_if_truncated(keep_alive, client_id, username, password, data):
    connect = Connect(
        version=5, keep_alive=keep_alive, client_id=client_id, username=username, password=password
    )
    body = extract_body(packets.encode_persistent_connect(connect))
    assert packets.decode_connect(body) == connect
    with pytest.raises(MalformedPacketError):
        packets.decode_connect(body[: data.draw(st.integers(0, len(body) - 1))])


def test_connect_skips_will_and_bridge_bit():
    body = b"\0\4MQTT\x84\xc6\0\x3c" + b"\0\2id" + b"\0\1t\0\3bye" + b"\0\2gw\0\2pw"
    expected = Connect(version=4, keep_alive=60, client_id="id", username="gw", password="pw", is_bridge=True)
    assert packets.decode_connect(body) == expected


@given(st.text(), PACKET_IDS, st.booleans())
def test_subscription_round_trips(pattern, packet_id, subscribe):
    packet = packets.encode_subscription(pattern, packet_id, subscribe)
    expected = packet_id, [(pattern, int(subscribe))]
    assert packets.decode_filters(packet[0] >> 4, extract_body(packet), 5) == expected


@given(st.binary(), st.sampled_from([b"", b"\0\4MQTT\5", b"\0\1a"]), st.integers(0, 3), VERSIONS)
def test_arbitrary_bytes_raise_no_other_error(data, prefix, qos, version):
    body = prefix + data
    with suppress(MalformedPacketError):
        assert body.endswith(packets.decode_publish(qos, body, version)[2])
    with suppress(MalformedPacketError):
        assert packets.decode_connect(body).keep_alive <= 0xFFFF
    with suppress(MalformedPacketError):
        assert packets.decode_filters(PacketType.SUBSCRIBE, body, version)[0] == int.from_bytes(body[:2])


def test_paho_decodes_our_properties():
    def decode_properties(packet_type, packet, offset):
        return Properties(packet_type).unpack(extract_body(packet)[offset:])[0].json()

    connect = packets.encode_persistent_connect(Connect())
    expected = {"SessionExpiryInterval": 2**32 - 1, "ReceiveMaximum": 65535}
    assert decode_properties(PacketTypes.CONNECT, connect, 10) == expected
    publish = packets.encode_publish("a", b"", 1, 1, 5, 90)
    assert decode_properties(PacketTypes.PUBLISH, publish, 5) == {"MessageExpiryInterval": 90}
    connack = packets.encode_connack(ConnackCode.ACCEPTED, 5, "id")
    assert decode_properties(PacketTypes.CONNACK, connack, 2) == {
        "AssignedClientIdentifier": "id",
        "SessionExpiryInterval": 0,
        "SubscriptionIdentifierAvailable": 0,
        "SharedSubscriptionAvailable": 0,
    }

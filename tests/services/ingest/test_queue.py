import asyncio
import json
from unittest.mock import Mock

import pytest

from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.protocols.mqtt import packets
from pondcast.protocols.mqtt.url import parse_broker_url
from pondcast.services.ingest import queue as queue_module
from pondcast.services.ingest.mqtt.session import SubscriberSession
from pondcast.services.ingest.queue import LOW_LATENCY_BATCH_MESSAGES, IngestQueue, QueueEntry
from pondcast.store.repositories.messages import list_rejected_messages
from testkit.farm import START_TIME, sqlite_only

pytestmark = sqlite_only


def build_entries(gateway, items):
    acknowledger, topic = Mock(), f"pondcast/{gateway}/readings"
    messages = [InboundMessage(topic, json.dumps(item).encode(), START_TIME, gateway) for item in items]
    return [
        QueueEntry(message=message, partition=gateway, acknowledger=acknowledger, acknowledgement=b"")
        for message in messages
    ]


def list_committed_indexes(entries):
    return [index for index, entry in enumerate(entries) if entry.is_committed]


def test_internal_error_rejects_only_the_failing_message(harness, monkeypatch):
    def ingest_or_raise(database, messages):
        if any(b"poison" in message.payload and not message.rejection_reason for message in messages):
            raise ZeroDivisionError
        return ingest_messages(database, messages)

    monkeypatch.setattr(queue_module, "ingest_messages", ingest_or_raise)
    queue = IngestQueue(harness.database, Mock())
    queue.submit_entries(
        entries := build_entries("gw", [{"pond": pond, "do": 5} for pond in ("a", "poison", "b")])
    )
    queue.commit_next_batch()
    assert list_committed_indexes(entries) == [0, 1, 2]
    entries[0].acknowledger.acknowledge_committed.assert_called_once()
    assert {pond for pond, _, _ in harness.load_stored_values()} == {"a", "b"}
    with harness.database.connect() as connection:
        assert (
            list_rejected_messages(connection, None, 1)[0][1].outcome == "internal error: ZeroDivisionError"
        )


def test_backlog_does_not_delay_another_gateway(harness):
    harness.add_gateway("live")
    queue = IngestQueue(harness.database, Mock())
    backlog, live = build_entries("gw", [{"do": 5}] * 20_000), build_entries("live", [{"do": 2}])
    queue.submit_entries(backlog + live)
    queue.commit_next_batch()
    assert live[0].is_committed
    assert len(list_committed_indexes(backlog)) == LOW_LATENCY_BATCH_MESSAGES
    queue.commit_next_batch()
    assert list_committed_indexes(backlog) == list(range(3 * LOW_LATENCY_BATCH_MESSAGES))


@pytest.mark.parametrize("chunk_size", [7, 2**20])
def test_acknowledgements_follow_arrival_order_across_partitions(harness, chunk_size):
    harness.add_gateway("live")
    topics = ["pondcast/gw/readings"] * 800 + ["pondcast/live/readings"]
    stream = packets.encode_connack(packets.ConnackCode.ACCEPTED, 5) + b"".join(
        packets.encode_publish(topic, b'{"do":5}', 1, packet_id, 5)
        for packet_id, topic in enumerate(topics, 1)
    )
    transport = Mock(is_closing=lambda: False, get_write_buffer_size=lambda: 0)

    async def list_acknowledged_ids_per_batch():
        queue, batches = IngestQueue(harness.database, Mock()), []
        session = SubscriberSession(queue, parse_broker_url("mqtt://127.0.0.1"), None, "test")
        session.disconnect()  # Cancels the connection attempt before it starts.
        session.connection_made(transport)
        for offset in range(0, len(stream), chunk_size):
            session.data_received(stream[offset : offset + chunk_size])
        for _ in range(2):
            transport.write.reset_mock()
            queue.commit_next_batch()
            await asyncio.sleep(0)
            (data,) = transport.write.call_args.args
            batches.append([int.from_bytes(data[index + 2 : index + 4]) for index in range(0, len(data), 4)])
        return batches

    assert asyncio.run(list_acknowledged_ids_per_batch()) == [list(range(1, 501)), list(range(501, 802))]

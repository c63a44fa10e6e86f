import pytest

from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.application.retained_messages import REPLAY_REASON, Retention
from pondcast.services.ingest.mqtt.replay_window import ReplayWindow
from pondcast.store.repositories import retained_messages
from testkit.farm import START_TIME, sqlite_only

TIMESTAMPED_PAYLOAD = f'{{"do": 5, "time": {START_TIME}}}'.encode()


def is_stored(harness, payload, retention, minutes, subject="readings"):
    message = InboundMessage(
        f"pondcast/gw/{subject}", payload, START_TIME + 60 * minutes, "gw", retention=retention
    )
    (result,) = ingest_messages(harness.database, [message])
    assert result.rejections in ([], [(REPLAY_REASON, payload)])
    return not result.rejections


@sqlite_only
@pytest.mark.parametrize(
    ("retention", "payload", "minutes", "expected"),
    [
        (Retention.LIVE, b'{"do": 6}', 60, True),
        (Retention.UNKNOWN_SENDER, b'{"do": 6}', 15, True),
        (Retention.UNKNOWN_SENDER, b'{"do": 6}', 60, False),
        (Retention.UNKNOWN_SENDER, b'{"do": 5}', 60, True),
        (Retention.AFTER_RECONNECT, b'{"do": 6}', 1, False),
        (Retention.BACKLOG, b'{"do": 5}', 1, True),
        (Retention.REPLAYED, b'{"do": 5}', 1, False),
        (Retention.REPLAYED, TIMESTAMPED_PAYLOAD, 1, True),
    ],
)
def test_second_retained_message_is_stored_unless_it_is_a_replay(
    harness, retention, payload, minutes, expected
):
    assert is_stored(harness, b'{"do": 6}', Retention.LIVE, 0)
    assert is_stored(harness, payload, retention, minutes) == expected


def test_oldest_digests_are_deleted_at_the_limit(harness, monkeypatch):
    monkeypatch.setattr(retained_messages, "MAX_TOPICS_PER_GATEWAY", 2)
    assert all(is_stored(harness, b"6", Retention.LIVE, index, f"{index}/do") for index in range(3))
    assert not is_stored(harness, b"5", Retention.BACKLOG, 3, "0/do")  # The topic counts as new again.
    assert is_stored(harness, b"5", Retention.BACKLOG, 3, "2/do")


def test_replay_window_closes_at_the_first_pause():
    (window := ReplayWindow(0)).record_data(0.5, 0.5)
    assert [window.classify_message(*arguments) for arguments in (("a", 0), ("b", 1), ("b", 1))] == [
        Retention.REPLAYED,
        Retention.BACKLOG,
        Retention.AFTER_RECONNECT,
    ]
    window.record_data(2.5, 2)
    assert [window.classify_message(topic, 0) for topic in "ac"] == [
        Retention.LIVE,
        Retention.AFTER_RECONNECT,
    ]

"""Which retained messages of a bridge's connection may be replays."""

from pondcast.application.retained_messages import Retention

MIN_PAUSE_SECONDS = 0.25
_MAX_ROUND_TRIP_SECONDS = 2
_MAX_TOPICS = 50_000


class ReplayWindow:
    """After CONNACK, a bridge sends its queue and then its retained messages, without pause."""

    def __init__(self, connected_at: float) -> None:
        self._connected_at = connected_at
        self._pause_seconds: float | None = None
        self._is_open = True
        self._topic_hashes: set[int] = set()

    def record_data(self, now: float, idle_seconds: float) -> None:
        """`idle_seconds` is how long the bridge had nothing to wait for. A pause closes the window."""
        if self._pause_seconds is None:
            round_trip_seconds = now - self._connected_at
            self._is_open = round_trip_seconds < _MAX_ROUND_TRIP_SECONDS
            self._pause_seconds = MIN_PAUSE_SECONDS + 2 * round_trip_seconds
        elif idle_seconds > self._pause_seconds:
            self._is_open = False

    def classify_message(self, topic: str, qos: int) -> Retention:
        is_first = hash(topic) not in self._topic_hashes and len(self._topic_hashes) < _MAX_TOPICS
        if is_first:
            self._topic_hashes.add(hash(topic))
        if not self._is_open:
            return Retention.AFTER_RECONNECT if is_first else Retention.LIVE
        if not is_first:
            return Retention.AFTER_RECONNECT
        return Retention.BACKLOG if qos else Retention.REPLAYED  # A bridge queues nothing at QoS 0.

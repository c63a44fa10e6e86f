"""Change events, delivered after the commit. They only wake subscribers: the stored rows remain the truth."""

import threading
import time
import uuid
from collections.abc import Iterable
from enum import StrEnum
from weakref import WeakSet

from sqlalchemy import Connection

RESYNC_SECONDS = 10


class Topic(StrEnum):
    PONDS = "ponds"  # any input of the alert and control rules: readings, forecasts, settings
    OUTBOX = "outbox"
    COMMANDS = "commands"
    GATEWAYS = "gateways"  # secrets, topic grants and device mappings


type Changes = dict[Topic, set[int]]


def publish_change(connection: Connection, topic: Topic, farm_ids: Iterable[int]) -> None:
    """Notify the subscribers of `topic`, in every process, once the transaction has committed."""
    for farm_id in farm_ids:
        connection.info["changes"].setdefault(topic, set()).add(farm_id)


class Subscription:
    """Accumulates the IDs of changed farms, and sets `wakeup` while there are any. Thread-safe."""

    def __init__(self, topic: Topic, resync_seconds: float) -> None:
        self.topic, self.wakeup = topic, threading.Event()
        self._resync_seconds, self._resync_at = resync_seconds, 0.0
        self._farm_ids: set[int] = set()
        self._lock = threading.Lock()

    def notify(self, farm_ids: Iterable[int] | None) -> None:
        """`farm_ids` of None requests a resync."""
        with self._lock:
            if farm_ids is None:
                self._resync_at = 0.0
            self._farm_ids.update(farm_ids or ())
            self.wakeup.set()

    def pop_farm_ids(self) -> set[int] | None:
        """The farms changed since the last call, or None if the caller must compare all farms.

        None is returned by the first call, and then every `resync_seconds`, which covers a lost event.
        """
        with self._lock:
            self.wakeup.clear()
            farm_ids, self._farm_ids = self._farm_ids, set()
            if (now := time.monotonic()) < self._resync_at:
                return farm_ids
            self._resync_at = now + self._resync_seconds
            return None


class ChangeBus:
    """The subscriptions of one process."""

    def __init__(self) -> None:
        self.sender_id = uuid.uuid4().hex
        self._subscriptions: WeakSet[Subscription] = WeakSet()

    def subscribe(self, topic: Topic, resync_seconds: float = RESYNC_SECONDS) -> Subscription:
        self._subscriptions.add(subscription := Subscription(topic, resync_seconds))
        return subscription

    def deliver(self, changes: Changes | None) -> None:
        """`changes` of None means that anything may have changed."""
        for subscription in self._subscriptions.copy():
            if changes is None or subscription.topic in changes:
                subscription.notify(None if changes is None else changes[subscription.topic])

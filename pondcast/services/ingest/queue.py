"""The queue between the connectors and the store. One commit covers all that arrived during the previous one."""

import logging
import threading
import time
from collections import defaultdict, deque
from copy import replace
from itertools import chain
from typing import Protocol

import msgspec

from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.application.outage import OutageNotifier
from pondcast.domain.errors import UnavailableError
from pondcast.runtime import metrics
from pondcast.store.database import Database

log = logging.getLogger(__name__)
# A batch delays every other gateway's next message, so it stays small.
MAX_BATCH_MESSAGES = 4000
MAX_BATCH_BYTES = 2**20
# The batch limit while a gateway without a backlog is waiting. It bounds that gateway's commit latency
# during a backfill, and doubles with each batch that has no such gateway.
LOW_LATENCY_BATCH_MESSAGES = 500
_MESSAGES_PER_TURN = 100
_FAILURES_BEFORE_OUTAGE = 3


class Acknowledger(Protocol):
    def acknowledge_committed(self) -> None:
        """Called on the queue's thread after a commit. Entries of different partitions commit out of order."""


class QueueEntry(msgspec.Struct, kw_only=True):
    message: InboundMessage
    partition: str  # identifies the sender
    acknowledger: Acknowledger
    acknowledgement: bytes
    is_committed: bool = False
    is_checked: bool = False  # by the outage notifier


class IngestQueue:
    """Thread-safe. Partitions are served round-robin, so a gateway's flood delays only that gateway."""

    def __init__(self, database: Database, notifier: OutageNotifier) -> None:
        self._notifier, self._failure_count = notifier, 0
        self._database, self._condition = database, threading.Condition()
        self._partitions: defaultdict[str, deque[QueueEntry]] = defaultdict(deque)
        self._batch: list[QueueEntry] = []
        self._queued_count, self._batch_limit = 0, MAX_BATCH_MESSAGES

    def submit_entries(self, entries: list[QueueEntry]) -> None:
        with self._condition:
            for entry in entries:
                self._partitions[entry.partition].append(entry)
            self._queued_count += len(entries)
            self._condition.notify()

    def commit_next_batch(self) -> None:
        """Raises while the store is unavailable, and the next call retries the same batch."""
        self._batch = batch = self._batch or self._pop_batch()
        metrics.INTAKE_BACKLOG.set(self._queued_count + len(batch))
        if batch:
            try:
                self._commit_messages([entry.message for entry in batch])
            except UnavailableError:
                self._check_waiting_entries()
                raise
            self._batch, self._failure_count = [], 0
            metrics.INTAKE_LAG.observe(time.time() - min(entry.message.received_at for entry in batch))
            for entry in batch:
                entry.is_committed = True
            for acknowledger in {entry.acknowledger for entry in batch}:
                acknowledger.acknowledge_committed()

    def _check_waiting_entries(self) -> None:
        """Have critical readings reported while they cannot be stored. One failure may be only a deadlock."""
        self._failure_count += 1
        if self._failure_count >= _FAILURES_BEFORE_OUTAGE:
            with self._condition:
                entries = [e for e in chain(self._batch, *self._partitions.values()) if not e.is_checked]
            for entry in entries:
                entry.is_checked = True
            self._notifier.submit_messages(entry.message for entry in entries)

    def _pop_batch(self) -> list[QueueEntry]:
        batch: list[QueueEntry] = []
        served: set[str] = set()
        byte_count, self._batch_limit = 0, min(2 * self._batch_limit, MAX_BATCH_MESSAGES)
        with self._condition:
            self._condition.wait_for(lambda: self._partitions, timeout=0.25)
            while self._partitions and len(batch) < MAX_BATCH_MESSAGES and byte_count < MAX_BATCH_BYTES:
                name = next(iter(self._partitions))
                if name in served and len(batch) >= self._batch_limit:
                    break
                entries = self._partitions.pop(name)
                if name not in served and len(entries) <= _MESSAGES_PER_TURN and (served or self._partitions):
                    self._batch_limit = LOW_LATENCY_BATCH_MESSAGES
                served.add(name)
                for _ in range(min(len(entries), _MESSAGES_PER_TURN)):
                    batch.append(entries.popleft())
                    if (byte_count := byte_count + len(batch[-1].message.payload)) >= MAX_BATCH_BYTES:
                        break
                if entries:
                    self._partitions[name] = entries
            self._queued_count -= len(batch)
        return batch

    def _commit_messages(self, messages: list[InboundMessage]) -> None:
        """Bisects an internal error down to one message and rejects that, so that it cannot block the queue."""
        try:
            ingest_messages(self._database, messages)
        except UnavailableError:
            raise
        except Exception as error:
            if middle := len(messages) // 2:
                self._commit_messages(messages[:middle])
                self._commit_messages(messages[middle:])
                return
            log.exception("a message on %r could not be stored, and is rejected", messages[0].topic)
            reason = f"internal error: {type(error).__name__}"
            ingest_messages(self._database, [replace(messages[0], rejection_reason=reason)])

"""What the connections of one login share: memory limits, and the QoS 2 messages that await their PUBREL."""

from dataclasses import dataclass, field

from pondcast.protocols.payloads.lenient_json import MAX_PAYLOAD_BYTES
from pondcast.services.ingest.queue import QueueEntry

# Past either limit on uncommitted messages, reading pauses. At twice the limit, logins are refused too.
MAX_QUEUED_MESSAGES = 50_000
MAX_QUEUED_BYTES = 4 * MAX_PAYLOAD_BYTES
# Incomplete packets and unsent replies. Pausing would not free these, so a connection is closed.
MAX_BUFFERED_BYTES = 4 * MAX_PAYLOAD_BYTES
MAX_RECEIPTS = 10_000


@dataclass(slots=True)
class Receipt:
    connection_id: int
    content_hash: int
    entry: QueueEntry | None  # None once it is committed


@dataclass(slots=True)
class LoginState:
    queued_count: int = 0
    queued_bytes: int = 0
    buffered_bytes: int = 0
    # By client ID hash and packet ID. They outlive a connection, since clients resend after a reconnect.
    receipts: dict[tuple[int, int], Receipt] = field(default_factory=dict)

    def is_queue_full(self, factor: int = 1) -> bool:
        return (
            self.queued_count >= factor * MAX_QUEUED_MESSAGES
            or self.queued_bytes >= factor * MAX_QUEUED_BYTES
        )

    def save_receipt(self, key: tuple[int, int], receipt: Receipt) -> None:
        self.receipts[key] = receipt
        if len(self.receipts) > MAX_RECEIPTS:
            del self.receipts[next(iter(self.receipts))]

    def release_committed_entries(self) -> None:
        for receipt in self.receipts.values():
            if receipt.entry and receipt.entry.is_committed:
                receipt.entry = None

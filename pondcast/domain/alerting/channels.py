"""Notification channels and outbox entries."""

from dataclasses import dataclass
from urllib.parse import urlsplit

MAX_CHANNELS = 50
WEBHOOK_PER_MINUTE = 120
# Under DingTalk's and WeCom's 20 and Telegram's for a group.
CHAT_PER_MINUTE = 18
OUTLOOK_EVENT = "outlook"


@dataclass(frozen=True, slots=True)
class Channel:
    farm_id: int
    name: str
    url: str
    step: int  # channels of one step are notified together, and lower steps first
    language: str | None  # None follows the farm
    per_minute: int
    trusted: bool  # whether it may reach the server's own network and files
    signing_key: str
    last_sent_at: int | None = None
    last_error: str | None = None
    last_error_at: int | None = None
    id: int = 0

    @property
    def failing(self) -> bool:
        return self.last_error_at is not None and self.last_error_at > (self.last_sent_at or 0)


@dataclass(frozen=True, slots=True)
class OutboxEntry:
    """One event for one channel. Entries that are sent together share `message_id`."""

    channel_id: int
    alert_id: int | None
    event: str
    text: str | None  # only without `alert_id`
    created_at: float
    due_at: float
    message_id: str | None = None
    attempts: int = 0
    done_at: int | None = None
    id: int = 0


def is_webhook(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def redact_url(url: str) -> str:
    """Enough to identify the channel. Most services keep a secret in the host, the path or the query."""
    parts = urlsplit(url) if is_webhook(url) else None
    if parts:
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/…"
    return f"{url.partition('://')[0]}://…"

"""Selects the sender for a channel's URL."""

import threading
from collections.abc import Callable

from pondcast.domain.alerting.channels import is_webhook
from pondcast.notifications import apprise, webhook
from pondcast.notifications.interface import Sender
from pondcast.notifications.ssrf import validate_url


def get_sender(url: str) -> Sender:
    return webhook if is_webhook(url) else apprise


def validate_channel_url(url: str, trusted: bool) -> None:
    validate_url(url, trusted)
    if not is_webhook(url):
        apprise.create_notifier(url)


def start_delivery_thread(deliver: Callable[[], None]) -> None:
    threading.Thread(target=deliver, name="delivery", daemon=True).start()

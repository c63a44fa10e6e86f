"""The contract of a sender, which delivers one notification to one channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pondcast.domain.alerting.channels import Channel
from pondcast.domain.errors import PondcastError
from pondcast.notifications.rendering import RenderedMessage


class DeliveryError(PondcastError):
    """Its message never contains the channel's URL, which is a secret."""


@dataclass(frozen=True, kw_only=True)
class Notification:
    id: str  # the same in every retry
    farm_name: str
    message: RenderedMessage
    alerts: Sequence[object] = ()  # JSON-serializable


class Sender(Protocol):
    """Each sender is a module."""

    def send_notification(self, channel: Channel, notification: Notification) -> None:
        """Block until the receiver has accepted `notification`, or raise DeliveryError."""

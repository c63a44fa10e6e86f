"""Notification channels."""

from sqlalchemy import Connection

from pondcast.domain.alerting.channels import Channel
from pondcast.store.repository import Repository
from pondcast.store.schema import channels

CHANNELS = Repository(channels, Channel)


def list_farm_channels(connection: Connection, farm_id: int) -> list[Channel]:
    """In escalation order."""
    return sorted(CHANNELS.list_rows(connection, farm_id=farm_id), key=lambda channel: channel.step)

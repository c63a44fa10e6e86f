"""Requests the heartbeat URL of each farm that an alarm would reach. When the requests stop, that service alarms."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pondcast.domain.alerting.channels import Channel, OutboxEntry
from pondcast.domain.errors import PondcastError, UnavailableError
from pondcast.domain.farms import Farm
from pondcast.domain.times import MINUTE, is_within
from pondcast.notifications.http import send_request
from pondcast.notifications.interface import DeliveryError
from pondcast.notifications.senders import start_delivery_thread
from pondcast.store.database import Connection, Database
from pondcast.store.repositories.channels import CHANNELS
from pondcast.store.repositories.farms import FARMS
from pondcast.store.repositories.liveness import is_farm_evaluated, is_service_live
from pondcast.store.repositories.outbox import list_pending_entries

log = logging.getLogger(__name__)
INTERVAL_SECONDS = 60
MAX_DELIVERY_SECONDS = 3 * MINUTE  # longer than a rate limit delays a message


class Heartbeat:
    def __init__(
        self, database: Database, launch: Callable[[Callable[[], None]], None] = start_delivery_thread
    ) -> None:
        self._database, self._launch = database, launch
        self._sent_at: dict[tuple[int, str | None], float] = {}

    def beat(self, now: float) -> None:
        """A heartbeat is sent only while some process ingests, the farm is evaluated, and a channel works."""
        self._sent_at = {key: at for key, at in self._sent_at.items() if is_within(at, now, INTERVAL_SECONDS)}
        with self._database.connect() as connection:
            farms = [farm for farm in FARMS.list_rows(connection) if farm.heartbeat_url]
            farms = [farm for farm in farms if (farm.id, farm.heartbeat_url) not in self._sent_at]
            if not farms or not is_service_live(connection, "ingest", int(now)):
                return
            reachable_ids = _get_reachable_farm_ids(
                CHANNELS.list_rows(connection), list_pending_entries(connection), now
            )
            farms = [
                f for f in farms if f.id in reachable_ids and is_farm_evaluated(connection, f.id, int(now))
            ]
        for farm in farms:
            self._sent_at[farm.id, farm.heartbeat_url] = now
            self._launch(partial(self._send_heartbeat, farm))

    def _send_heartbeat(self, farm: Farm) -> None:
        error = None
        try:
            send_request("GET", str(farm.heartbeat_url), farm.heartbeat_trusted)
        except DeliveryError as failure:
            error = str(failure)
        if error != farm.heartbeat_error:
            log.warning("heartbeat of farm %s: %s", farm.name, error or "recovered")
            with suppress(UnavailableError), self._database.begin() as connection:
                FARMS.update(connection, farm.id, heartbeat_error=error)


def check_channels(connection: Connection, now: float) -> None:
    """Raise while some farm has a notification of an alert pending, and no channel that works."""
    if entries := [entry for entry in list_pending_entries(connection) if entry.alert_id]:
        channels, waiting_ids = CHANNELS.list_rows(connection), {entry.channel_id for entry in entries}
        farm_ids = {channel.farm_id for channel in channels if channel.id in waiting_ids}
        if count := len(farm_ids - _get_reachable_farm_ids(channels, entries, now)):
            raise PondcastError(
                f"alerts are reaching nobody on {count} farm(s); `pondcast doctor` names the channels"
            )


def _get_reachable_farm_ids(channels: list[Channel], pending: list[OutboxEntry], now: float) -> set[int]:
    blocked_ids = {
        e.channel_id for e in pending if not e.attempts and now - e.created_at > MAX_DELIVERY_SECONDS
    }
    return {channel.farm_id for channel in channels if not channel.failing and channel.id not in blocked_ids}

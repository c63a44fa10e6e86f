"""Delivers the outbox. The result is recorded after sending, so a crash repeats a message and never loses one."""

import logging
import uuid
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

from pondcast.application.schemas.alerts import build_alert_view
from pondcast.domain.alerting.channels import OUTLOOK_EVENT, Channel, OutboxEntry, is_webhook
from pondcast.domain.alerting.lifecycle import Alert, AlertEvent
from pondcast.domain.errors import NotFoundError, PondcastError
from pondcast.domain.farms import Farm
from pondcast.domain.times import DAY, MINUTE, is_within
from pondcast.notifications.interface import Notification
from pondcast.notifications.rendering import get_urgency_key, render_alerts, render_outlook_message
from pondcast.notifications.senders import get_sender, start_delivery_thread
from pondcast.runtime import metrics
from pondcast.runtime.health import Clock
from pondcast.store.changes import Topic
from pondcast.store.database import Connection, Database
from pondcast.store.repositories.alerts import ALERTS, get_pond_names, save_alert_event
from pondcast.store.repositories.channels import CHANNELS, list_farm_channels
from pondcast.store.repositories.farms import FARMS
from pondcast.store.repositories.outbox import list_pending_entries, save_delivery_attempt, update_entries
from pondcast.store.repositories.revisions import mark_ponds_changed

log = logging.getLogger(__name__)
# A burst of entries becomes one message, which is sent when the burst pauses or reaches its maximum length.
BURST_PAUSE_SECONDS = 0.3
MAX_BURST_SECONDS = 0.9
RETRY_DELAYS_SECONDS = (2, 5, 10, 20, 30, 60)
RETRY_TIMEOUT_SECONDS = DAY
# The minimum bounds the rate of outbox queries during a burst, and the maximum covers a lost event.
MIN_DELAY_SECONDS, MAX_DELAY_SECONDS = 0.01, 30


class NotificationDispatcher:
    """Sends to each channel on its own thread, so that a slow channel delays no other.

    Call `step` whenever `subscription.wakeup` is set, and after `get_delay_seconds()` at the latest.
    """

    def __init__(
        self,
        database: Database,
        public_url: str | None,
        clock: Clock,
        launch: Callable[[Callable[[], None]], None] = start_delivery_thread,
    ) -> None:
        self._database, self._public_url, self._clock, self._launch = database, public_url, clock, launch
        self.subscription = database.changes.subscribe(Topic.OUTBOX)
        self._busy_channel_ids: set[int] = set()
        self._send_times: dict[int, deque[float]] = defaultdict(deque)
        self._delay_seconds = 1.0

    def get_delay_seconds(self) -> float:
        """The time from the last step until a burst ends, a retry is due or a rate limit allows a message."""
        return self._delay_seconds

    def step(self) -> None:
        self.subscription.pop_farm_ids()  # One query reads the entries of all farms.
        # Copied before the query, which may return entries whose delivery finishes meanwhile.
        now, busy_channel_ids = self._clock(), self._busy_channel_ids.copy()
        queues: dict[int, list[OutboxEntry]] = defaultdict(list)
        with self._database.connect() as connection:
            metrics.OUTBOX.set(len(entries := list_pending_entries(connection)))
            for entry in entries:
                if entry.channel_id not in busy_channel_ids:
                    queues[entry.channel_id].append(entry)
            channels = CHANNELS.list_rows(connection, id=set(queues)) if queues else []
        delays: list[float] = [MAX_DELAY_SECONDS]
        for channel in channels:
            batch, delay = _select_batch(queues[channel.id], now)
            if delay := delay or _reserve_send_slot(self._send_times[channel.id], channel.per_minute, now):
                delays.append(delay)
            else:
                self._busy_channel_ids.add(channel.id)
                self._launch(partial(self._deliver_batch, channel, batch, queues[channel.id]))
        self._delay_seconds = max(min(delays), MIN_DELAY_SECONDS)

    def _deliver_batch(self, channel: Channel, batch: list[OutboxEntry], queue: list[OutboxEntry]) -> None:
        try:
            message_id = batch[0].message_id or self._assign_message_id(batch, queue)
            with self._database.connect() as connection:
                farm = FARMS.get(connection, channel.farm_id)
                alerts = ALERTS.list_rows(connection, id={entry.alert_id for entry in batch})
                pond_names = get_pond_names(connection, alerts)
            if not is_webhook(channel.url):
                # No person is notified of an alert that cleared while its entry was queued.
                cleared_ids = {entry.alert_id for entry in batch if entry.event == AlertEvent.CLEARED}
                alerts = [alert for alert in alerts if alert.cleared_at is None or alert.id in cleared_ids]
            if alerts or batch[0].text:
                error = self._send_message(channel, farm, message_id, batch, alerts, pond_names)
                with self._database.begin() as connection:
                    _save_result(connection, channel, batch, alerts, error, self._clock())
            else:
                with self._database.begin() as connection:
                    update_entries(connection, batch, done_at=int(self._clock()))
        except NotFoundError:
            pass  # The farm has been deleted.
        except Exception as error:
            log.error("delivery to channel %s failed and will be retried: %s", channel.name, error)
        finally:
            self._busy_channel_ids.discard(channel.id)
            self.subscription.notify([channel.farm_id])

    def _assign_message_id(self, batch: list[OutboxEntry], queue: list[OutboxEntry]) -> str:
        """Store the ID before the first attempt. The batch supersedes undelivered entries of the same alerts."""
        message_id, alert_ids = uuid.uuid4().hex, {entry.alert_id for entry in batch}
        with self._database.begin() as connection:
            update_entries(connection, batch, message_id=message_id)
            if superseded := [entry for entry in queue if entry.message_id and entry.alert_id in alert_ids]:
                update_entries(connection, superseded, done_at=int(self._clock()))
        return message_id

    def _send_message(
        self,
        channel: Channel,
        farm: Farm,
        message_id: str,
        batch: list[OutboxEntry],
        alerts: list[Alert],
        pond_names: dict[int | None, str],
    ) -> str | None:
        """Return the delivery error, or None on success."""
        language = channel.language or farm.language
        try:
            if batch[0].event == OUTLOOK_EVENT:
                message = render_outlook_message(farm.name, batch[0].text or "", language)
            else:
                link = self._public_url and f"{self._public_url}/ack/{message_id}"
                overdue = any(entry.event in (AlertEvent.ESCALATED, AlertEvent.REPEATED) for entry in batch)
                message = render_alerts(farm.name, alerts, pond_names, farm.zone, language, link, overdue)
            views = [
                build_alert_view(alert, pond_names.get(alert.pond_id), farm.zone, language)
                for alert in sorted(alerts, key=get_urgency_key)
            ]
            notification = Notification(id=message_id, farm_name=farm.name, message=message, alerts=views)
            get_sender(channel.url).send_notification(channel, notification)
        except PondcastError as error:
            return str(error)
        except Exception as error:
            log.exception("sending to channel %s failed", channel.name)
            return f"internal error: {type(error).__name__}"
        return None


def _select_batch(queue: list[OutboxEntry], now: float) -> tuple[list[OutboxEntry], float]:
    """The entries of a channel's next message, and the seconds until it is due. New entries precede retries."""
    if new := [entry for entry in queue if entry.message_id is None]:
        burst_end = min(new[-1].created_at + BURST_PAUSE_SECONDS, new[0].created_at + MAX_BURST_SECONDS)
        batch = [entry for entry in new if entry.alert_id] or new[:1]
        return batch, _get_remaining_seconds(burst_end, now, BURST_PAUSE_SECONDS)
    delays = {e.message_id: _get_remaining_seconds(e.due_at, now, RETRY_DELAYS_SECONDS[-1]) for e in queue}
    message_id = min(reversed(delays), key=delays.__getitem__)
    return [entry for entry in queue if entry.message_id == message_id], delays[message_id]


def _get_remaining_seconds(deadline: float, now: float, max_seconds: float) -> float:
    """0 if `deadline` is over `max_seconds` away, which means that the clock has stepped back since it was set."""
    return deadline - now if is_within(now, deadline, max_seconds + MIN_DELAY_SECONDS) else 0


def _reserve_send_slot(send_times: deque[float], per_minute: int, now: float) -> float:
    """Append `now` to `send_times` and return 0, or return the seconds until the rate limit may allow that.

    Half of `per_minute` may be sent at once. The rest is spaced out, so that an alarm never waits long.
    """
    while send_times and not is_within(send_times[0], now, MINUTE):
        send_times.popleft()
    if len(send_times) >= max(per_minute // 2, 1):
        delay = MINUTE - (now - send_times[0])
        if len(send_times) < per_minute:
            delay = min(delay, 2 * MINUTE / per_minute - (now - send_times[-1]))
        if delay > 0:
            return delay
    send_times.append(now)
    return 0


def _save_result(
    connection: Connection,
    channel: Channel,
    batch: list[OutboxEntry],
    alerts: list[Alert],
    error: str | None,
    now: float,
) -> None:
    attempts, age_seconds, timestamp = batch[0].attempts, now - batch[0].created_at, int(now)
    metrics.DELIVERIES.labels("failed" if error else "sent").inc()
    save_delivery_attempt(connection, channel, error, timestamp)
    if error is None:
        metrics.DELIVERY_LAG.observe(age_seconds)
        update_entries(connection, batch, done_at=timestamp, attempts=attempts + 1)
        for event in {entry.event for entry in batch}:
            queued_ids = {entry.alert_id for entry in batch if entry.event == event}
            alert_ids = [alert.id for alert in alerts if alert.id in queued_ids]
            save_alert_event(connection, alert_ids, timestamp, AlertEvent.TOLD, channel.name, event)
        return
    done_at = timestamp if age_seconds > RETRY_TIMEOUT_SECONDS else None
    due_at = now + RETRY_DELAYS_SECONDS[min(attempts, len(RETRY_DELAYS_SECONDS) - 1)]
    update_entries(connection, batch, attempts=attempts + 1, due_at=due_at, done_at=done_at)
    if not attempts:
        log.warning("delivery to channel %s failed and will be retried: %s", channel.name, error)
        alert_ids = [alert.id for alert in alerts]
        save_alert_event(connection, alert_ids, timestamp, AlertEvent.FAILED, channel.name, error)
        _escalate_after_failure(connection, channel, alerts, timestamp)


def _escalate_after_failure(connection: Connection, channel: Channel, alerts: list[Alert], now: int) -> None:
    """The next step does not wait for an acknowledgement from a channel that received nothing."""
    alerts = [alert for alert in alerts if alert.step <= channel.step and alert.cleared_at is None]
    if alerts and list_farm_channels(connection, channel.farm_id)[-1].step > channel.step:
        mark_ponds_changed(connection, channel.farm_id, {alert.pond_id for alert in alerts if alert.pond_id})
        for alert in alerts:
            ALERTS.update(connection, alert.id, escalates_at=now)

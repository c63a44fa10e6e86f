"""Notifies people without the store: that pondcast has failed, and of critical readings that it could not store.

Nothing can be acknowledged meanwhile, so every channel is notified at once.
"""

import logging
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pondcast.application.ingestion import InboundMessage
from pondcast.application.pond_state import build_water_conditions
from pondcast.application.schemas.alerts import build_alert_view
from pondcast.application.settings_cache import CachedFarm, SettingsCache
from pondcast.domain.alerting.channels import Channel
from pondcast.domain.alerting.lifecycle import Alert, AlertKind, Evidence, Severity
from pondcast.domain.alerting.rules import build_limits
from pondcast.domain.errors import PondcastError
from pondcast.domain.farms import Pond
from pondcast.domain.readings.reading import READING_TTL_SECONDS, Reading
from pondcast.domain.readings.series import Series, build_usable_series
from pondcast.domain.times import DAY, HOUR, MINUTE, is_within
from pondcast.notifications.interface import Notification
from pondcast.notifications.rendering import render_outage_message
from pondcast.notifications.senders import get_sender, start_delivery_thread
from pondcast.protocols.payloads.decoder import decode_payload

log = logging.getLogger(__name__)
OUTAGE_DELAY_SECONDS = MINUTE  # A database's restart is shorter, and wakes nobody.
OUTAGE_REPEAT_SECONDS = HOUR
ALERT_REPEAT_SECONDS = 15 * MINUTE
MESSAGE_INTERVAL_SECONDS = 10  # for each channel; also the retry delay
MAX_QUEUED_MESSAGES = 100_000

type PondAlertKey = tuple[str, AlertKind]  # with the pond's name


@dataclass(slots=True)
class _ChannelState:
    pending: dict[PondAlertKey, Alert] = field(default_factory=dict)
    notified_at: dict[PondAlertKey, float] = field(default_factory=dict)
    outage_notified_at: float | None = None
    attempted_at: float = -np.inf


class OutageNotifier:
    def __init__(
        self, cache: SettingsCache, launch: Callable[[Callable[[], None]], None] = start_delivery_thread
    ) -> None:
        self.cache, self._launch = cache, launch
        self._messages: deque[InboundMessage] = deque(maxlen=MAX_QUEUED_MESSAGES)
        self._channels: dict[int, _ChannelState] = defaultdict(_ChannelState)
        self._failing_since: float | None = None

    def submit_messages(self, messages: Iterable[InboundMessage]) -> None:
        """Thread-safe. The messages are only checked: storing and acknowledging them remains the caller's job."""
        self._messages.extend(list(messages))

    def step(self, is_failing: bool, now: float) -> None:
        """`is_failing` is whether this process cannot store readings or evaluate alerts."""
        self._failing_since = min(self._failing_since or now, now) if is_failing else None
        self._check_messages(now)
        is_outage = now - (self._failing_since or now) >= OUTAGE_DELAY_SECONDS
        for cached in self.cache.farms.values():
            for channel in cached.channels:
                state = self._channels[channel.id]
                if (notified_at := state.outage_notified_at) is None:
                    is_due = is_outage
                else:
                    is_due = not (is_failing and is_within(notified_at, now, OUTAGE_REPEAT_SECONDS))
                if (is_due or state.pending) and not is_within(
                    state.attempted_at, now, MESSAGE_INTERVAL_SECONDS
                ):
                    state.attempted_at = now
                    self._launch(
                        partial(self._send_message, cached, channel, dict(state.pending), is_failing, now)
                    )

    def _check_messages(self, now: float) -> None:
        newest: dict[tuple[int, str, str], dict[str, Reading]] = defaultdict(dict)  # by probe and quantity
        for message in [self._messages.popleft() for _ in range(len(self._messages))]:
            context = self.cache.routing.resolve_origin(message.login, message.topic)
            if context.gateway and context.source and not message.rejection_reason:
                for reading in decode_payload(
                    context.source, message.payload, int(message.received_at)
                ).readings:
                    # A reading that is hours or years off may have a wrong clock. Between those lies a backfill.
                    if reading.pond and not DAY < now - reading.time < 365 * DAY:
                        by_name = newest[context.gateway.farm_id, reading.pond, reading.probe]
                        by_name |= {
                            n: reading for n in reading.values if by_name.get(n, reading).time <= reading.time
                        }
        for (farm_id, pond_name, probe), by_name in newest.items():
            if cached := self.cache.farms.get(farm_id):
                for alert in _list_critical_alerts(cached, pond_name, probe, by_name, int(now)):
                    for state in (self._channels[channel.id] for channel in cached.channels):
                        if not is_within(
                            state.notified_at.get((pond_name, alert.kind), 0), now, ALERT_REPEAT_SECONDS
                        ):
                            state.pending[pond_name, alert.kind] = alert

    def _send_message(
        self,
        cached: CachedFarm,
        channel: Channel,
        alerts: dict[PondAlertKey, Alert],
        is_failing: bool,
        now: float,
    ) -> None:
        farm, state, language = (
            cached.farm,
            self._channels[channel.id],
            channel.language or cached.farm.language,
        )
        named = [(name, alert) for (name, _), alert in alerts.items()]
        message = render_outage_message(farm.name, named, is_failing or bool(alerts), farm.zone, language)
        views = [build_alert_view(alert, name, farm.zone, language) for name, alert in named]
        notification = Notification(id=uuid.uuid4().hex, farm_name=farm.name, message=message, alerts=views)
        try:
            get_sender(channel.url).send_notification(channel, notification)
        except PondcastError as error:
            log.error(
                "the outage notification to channel %s failed and will be retried: %s", channel.name, error
            )
            return
        state.outage_notified_at = now if is_failing else None
        for key in alerts:
            state.notified_at[key] = now
            state.pending.pop(key, None)


def _list_critical_alerts(
    cached: CachedFarm, pond_name: str, probe: str, by_name: dict[str, Reading], now: int
) -> Iterator[Alert]:
    farm, pond = cached.farm, cached.ponds.get(pond_name) or Pond(cached.farm.id, pond_name)
    if pond.empty or pond.is_shelved(now):
        return
    time = max(reading.time for reading in by_name.values())
    time = time if is_within(time, now, READING_TTL_SECONDS) else now
    raw = Series(np.array([time]), {name: np.array([row.values[name]]) for name, row in by_name.items()})
    usable = build_usable_series({probe: raw}, build_water_conditions(farm, pond, Series()))[probe]
    for limit in build_limits(pond.get_thresholds(farm)):
        for value in usable.get_valid(limit.quantity)[1].tolist():
            if (level := limit.classify_value(value)) is Severity.CRITICAL:
                evidence = Evidence(value=value, time=time, threshold=limit.critical, probe=probe)
                yield Alert(farm.id, None, limit.kind, "", level, level, now, evidence)

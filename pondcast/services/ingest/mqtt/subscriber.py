"""Reads an external broker, alone or as one member of a shared subscription."""

import time
from pathlib import Path

from pondcast.domain.commands import Command
from pondcast.domain.errors import UnavailableError
from pondcast.protocols.mqtt.topics import BRIDGE_STATE_FILTER, COMMANDS, ROOT, build_gateway_topic
from pondcast.protocols.mqtt.url import BrokerUrl
from pondcast.protocols.payloads.commands import encode_command
from pondcast.runtime.mqtt_client import create_tls_context
from pondcast.services.ingest.event_loop import EventLoopThread
from pondcast.services.ingest.mqtt import acl_sync
from pondcast.services.ingest.mqtt.session import SubscriberSession
from pondcast.services.ingest.mqtt.session_slots import MAX_SLOTS, SessionSlots, build_client_id
from pondcast.services.ingest.queue import IngestQueue
from pondcast.store.database import Database
from pondcast.store.installation import get_installation_key
from pondcast.store.repositories.logins import GATEWAYS, GRANTS

# A process that dies sends no event, so the locks of other processes are polled.
TAKEOVER_POLL_SECONDS = 1


class MqttSubscriber:
    def __init__(self, database: Database, queue: IngestQueue, url: BrokerUrl, login_directory: Path | None):
        self._database, self._queue, self._url, self._login_directory = database, queue, url, login_directory
        self._tls = create_tls_context(url)
        self._slots, self._thread = SessionSlots(database), EventLoopThread()
        self._sessions: dict[int, SubscriberSession] = {}
        self._key, self._refreshed_at = "", 0.0

    def start(self) -> None:
        """The first `reconcile_state` connects, since the client ID comes from the store."""
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop()
        for lock in self._slots.locks.values():
            lock.release()

    def reconcile_state(self, reload: bool) -> str:
        slots, directory = self._slots, self._login_directory
        if reload:
            with self._database.connect() as connection:
                self._key = self._key or get_installation_key(connection)
                self._gateways, self._grants = GATEWAYS.list_rows(connection), GRANTS.list_rows(connection)
        if reload or (slots.is_shared and time.monotonic() - self._refreshed_at > TAKEOVER_POLL_SECONDS):
            slots.refresh_locks()
            self._refreshed_at = time.monotonic()
        self._thread.call(self._sync_sessions)
        is_shared = slots.is_shared
        if directory and is_shared:
            acl_sync.save_sharing_marker(directory, True)
        is_subscribed = self._sync_subscriptions(is_shared)
        slot_logins = [build_client_id(self._key, slot) for slot in range(MAX_SLOTS)]
        # Until we are subscribed, Mosquitto would acknowledge a gateway's readings and drop them.
        if directory and is_subscribed:
            acl_sync.write_logins(directory, self._url, slot_logins, self._gateways, self._grants)
            acl_sync.save_sharing_marker(directory, is_shared)
        elif directory:
            acl_sync.ensure_slot_logins(directory, self._url, slot_logins)
        if (error := self._sessions[slots.own_slot].error) or not slots.subscribed.get(slots.own_slot):
            raise UnavailableError(f"the broker at {self._url}: {error or 'not subscribed yet'}")
        return f"reading {self._url} in slot {slots.own_slot}"

    def send_command(self, command: Command) -> None:
        topic, session = build_gateway_topic(command.gateway, COMMANDS), self._sessions[self._slots.own_slot]
        self._thread.loop.call_soon_threadsafe(session.publish_command, topic, encode_command(command))

    def _sync_sessions(self) -> None:
        for slot in self._sessions.keys() - self._slots.locks.keys():
            self._sessions.pop(slot).disconnect()
        for slot in self._slots.locks.keys() - self._sessions.keys():
            client_id = build_client_id(self._key, slot)
            self._sessions[slot] = SubscriberSession(self._queue, self._url, self._tls, client_id)

    def _sync_subscriptions(self, is_shared: bool) -> bool:
        """Subscribes our own session, and returns whether that is done. Drains and releases the others."""
        # Alone, a plain subscription is safer: more brokers keep it over a restart or for an absent client.
        filters: dict[str, bool] = {}
        for topic in (f"{ROOT}/+/#", *(grant.topic for grant in self._grants)):
            filters |= {topic: not is_shared, f"$share/{self._key[:8]}/{topic}": is_shared}
        slots, call, own_slot = self._slots, self._thread.call, self._slots.own_slot
        if self._sessions[own_slot].has_slot_login:  # Another broker may disconnect us for a $SYS filter.
            filters[BRIDGE_STATE_FILTER] = True
        is_subscribed = call(self._sessions[own_slot].sync_subscriptions, filters)
        if is_subscribed and not slots.subscribed.get(own_slot):
            slots.save_slot(own_slot, True)
        for slot in self._sessions.keys() - {own_slot}:
            session = self._sessions[slot]
            if call(session.sync_subscriptions, dict.fromkeys(filters, False)) and call(session.is_drained):
                slots.save_slot(slot, None)
                call(self._sessions.pop(slot).disconnect)
                slots.locks.pop(slot).release()
        return is_subscribed

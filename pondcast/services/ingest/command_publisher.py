"""Sends each command when it is issued, and resends it until it is confirmed or expires."""

import time

from pondcast.runtime.health import Clock
from pondcast.services.ingest.connector import CommandTransport
from pondcast.store.changes import Topic
from pondcast.store.database import Database
from pondcast.store.repositories.commands import list_unconfirmed_commands

RESEND_SECONDS = 10


class CommandPublisher:
    def __init__(self, database: Database, transport: CommandTransport, monotonic: Clock = time.monotonic):
        self._database, self._transport, self._monotonic = database, transport, monotonic
        self.subscription = database.changes.subscribe(Topic.COMMANDS)
        self._resend_at: dict[str | None, float] = {}
        self._is_stale = True  # stays set until a query succeeds

    def publish_due_commands(self, now: int) -> None:
        elapsed = self._monotonic()
        not_due = {command_id: due_at for command_id, due_at in self._resend_at.items() if elapsed < due_at}
        self._is_stale |= self.subscription.pop_farm_ids() != set()
        if not self._is_stale and not_due == self._resend_at:
            return
        with self._database.connect() as connection:
            for command in list_unconfirmed_commands(connection, now):
                if command.actuator.command_id not in not_due:
                    self._transport.send_command(command)
                    not_due[command.actuator.command_id] = elapsed + RESEND_SECONDS
        self._resend_at, self._is_stale = not_due, False

"""Each ingest process locks a numbered slot, which names its persistent session on the external broker.

The session of a dead process still receives its share of the messages, so a survivor locks and drains it.
"""

from itertools import count

from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Database
from pondcast.store.installation import list_broker_slots, save_broker_slot
from pondcast.store.locks import Lock

MAX_SLOTS = 64  # that have a login on the supplied Mosquitto


def build_client_id(installation_key: str, slot: int) -> str:
    """The key keeps a gateway from guessing the client ID, with which it could delete the session."""
    return f"pondcast-{installation_key[8:]}-{slot}"


class SessionSlots:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.own_slot = -1
        self.locks: dict[int, Lock] = {}
        self.subscribed: dict[int, bool] = {}  # for the slots of all processes

    @property
    def is_shared(self) -> bool:
        return len(self.subscribed) > 1

    def refresh_locks(self) -> None:
        with self._database.connect() as connection:
            self.subscribed = list_broker_slots(connection)
        for slot in list(self.locks):
            self._try_acquire(slot)
        if self.own_slot not in self.locks:
            self.own_slot = next(slot for slot in count() if self._try_acquire(slot))
            self.save_slot(self.own_slot, False)
        # Other slots are drained only once ours is subscribed, so that the share is never empty.
        if self.subscribed.get(self.own_slot):
            for slot in self.subscribed.keys() - self.locks.keys():
                self._try_acquire(slot)

    def save_slot(self, slot: int, subscribed: bool | None) -> None:
        """`subscribed` of None deletes a drained slot."""
        with self._database.begin() as connection:
            save_broker_slot(connection, slot, subscribed)
            publish_change(connection, Topic.GATEWAYS, [0])  # No farm has this ID.
            self.subscribed = list_broker_slots(connection)

    def _try_acquire(self, slot: int) -> bool:
        lock = self.locks.get(slot) or self._database.create_lock(f"ingest-{slot}")
        if lock.try_acquire():
            self.locks[slot] = lock
        else:
            self.locks.pop(slot, lock).release()
        return slot in self.locks

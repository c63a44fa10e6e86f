from contextlib import closing

import pytest
from sqlalchemy.exc import OperationalError

from pondcast.store.change_listener import ChangeListener
from pondcast.store.changes import Topic, publish_change
from pondcast.store.database import Database
from pondcast.store.repositories.revisions import mark_ponds_changed
from testkit.farm import sqlite_only


def subscribe(database, topic=Topic.PONDS):
    subscription = database.changes.subscribe(topic, resync_seconds=3600)
    assert subscription.pop_farm_ids() is None
    return subscription


def test_change_is_delivered_after_commit_to_its_topic_only(database):
    ponds, outbox = subscribe(database), subscribe(database, Topic.OUTBOX)
    with database.begin() as connection:
        publish_change(connection, Topic.PONDS, [3, 4])
        assert not ponds.wakeup.is_set()
    assert (ponds.wakeup.is_set(), outbox.wakeup.is_set()) == (True, False)
    assert (ponds.pop_farm_ids(), ponds.pop_farm_ids(), ponds.wakeup.is_set()) == ({3, 4}, set(), False)


def test_rollback_delivers_no_change(database):
    subscription = subscribe(database)
    with pytest.raises(ZeroDivisionError), database.begin() as connection:
        publish_change(connection, Topic.PONDS, [3])
        raise ZeroDivisionError
    with database.begin():
        pass
    assert subscription.pop_farm_ids() == set()


@sqlite_only
def test_subscription_resyncs_periodically(database):
    subscription = database.changes.subscribe(Topic.PONDS, resync_seconds=0)
    assert [subscription.pop_farm_ids() for _ in range(2)] == [None, None]


@pytest.mark.parametrize("other_farm_count", [0, 5000])
def test_commit_on_another_connection_wakes_subscribers(database, farm, other_farm_count):
    subscription, listener = subscribe(database), ChangeListener(database)
    listener.start()
    try:
        assert subscription.wakeup.wait(30), "the listener did not resync after connecting"
        assert subscription.pop_farm_ids() is None
        with closing(Database(database.data, database.url)) as other, other.begin() as connection:
            mark_ponds_changed(connection, farm.id)
            publish_change(connection, Topic.PONDS, range(10**9, 10**9 + other_farm_count))
        assert subscription.wakeup.wait(30)
        has_payload = not database.is_sqlite and not other_farm_count
        assert subscription.pop_farm_ids() == ({farm.id} if has_payload else None)
    finally:
        listener.stop()


@sqlite_only
def test_invalid_statement_is_not_reported_as_an_outage(database):
    with pytest.raises(OperationalError, match="no such column"), database.connect() as connection:
        connection.exec_driver_sql("SELECT missing FROM farms")

"""State of the installation as a whole."""

from sqlalchemy import Connection, inspect, select, text

from pondcast.store.dialects import replace_rows
from pondcast.store.schema import broker_sessions, installation


def get_installation_key(connection: Connection) -> str:
    """Random and fixed. It distinguishes installations that share a broker or a data directory."""
    return str(connection.scalar(select(installation.c.key)))


def list_broker_slots(connection: Connection) -> dict[int, bool]:
    """The session slots on the external broker, and whether each has subscribed."""
    return dict(connection.execute(select(broker_sessions.c.slot, broker_sessions.c.subscribed)).all())


def save_broker_slot(connection: Connection, slot: int, subscribed: bool | None) -> None:
    """`subscribed` of None deletes a drained slot."""
    if subscribed is None:
        connection.execute(broker_sessions.delete().filter_by(slot=slot))
    else:
        replace_rows(connection, broker_sessions, [{"slot": slot, "subscribed": subscribed}])


def get_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision

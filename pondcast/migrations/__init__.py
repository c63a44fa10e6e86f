"""Alembic migrations, and opening a store with them applied."""

from pathlib import Path

from sqlalchemy import text
lazy from alembic import command
lazy from alembic.config import Config

from pondcast.domain.errors import PondcastError
from pondcast.store.database import Database
from pondcast.store.installation import get_revision
from pondcast.store.permissions import restrict_to_owner

_DIRECTORY = Path(__file__).parent
# Each file's name starts with its revision, so the usual start need not import Alembic.
REVISIONS = sorted(path.name[:4] for path in (_DIRECTORY / "versions").glob("[0-9]*.py"))


def open_store(data: Path, url: str | None = None) -> Database:
    database = Database(data, url)
    try:
        if database.is_sqlite:
            restrict_to_owner(Path(str(database.engine.url.database)))
        with database.connect() as connection:
            revision = get_revision(connection)
        if revision not in (None, *REVISIONS):
            raise PondcastError(
                f"this database was written by a newer pondcast (format {revision}; this one reads up to "
                f"{REVISIONS[-1]}). Upgrade pondcast. Nothing was changed."
            )
        if revision != REVISIONS[-1]:
            _apply_migrations(database)
    except BaseException:
        database.close()
        raise
    return database


def _apply_migrations(database: Database) -> None:
    with database.begin() as connection:
        if not database.is_sqlite:
            # Several services start at once.
            connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('pondcast.migrations'))"))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_DIRECTORY).replace("%", "%%"))
        command.upgrade(config, "head")

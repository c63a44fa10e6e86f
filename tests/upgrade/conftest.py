import itertools

import psycopg
import pytest

from tests.upgrade.stores import Store


@pytest.fixture(scope="session")
def _upgrade_database_url(new_postgres):
    return new_postgres()


@pytest.fixture
def create_empty_store(request, tmp_path):
    """Every TimescaleDB store is the same database with its tables dropped, which is faster than a new one."""
    indexes = itertools.count()

    def create_store(store_kind):
        data_directory = tmp_path / str(next(indexes)) / "data"
        data_directory.mkdir(parents=True)
        if store_kind == "sqlite":
            return Store(data_directory)
        url = request.getfixturevalue("_upgrade_database_url")
        with psycopg.connect(url) as connection:
            query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
            for (table,) in connection.execute(query).fetchall():
                connection.execute(f'DROP TABLE "{table}" CASCADE')
        return Store(data_directory, url)

    return create_store


@pytest.fixture
def load_store(create_empty_store):
    """The store of a recording as its release left it."""

    def load_recording(recording):
        store = create_empty_store(recording.store_kind)
        store.load_recording(recording)
        return store

    return load_recording

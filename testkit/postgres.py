"""Temporary databases on a PostgreSQL server."""

import uuid
from contextlib import contextmanager

import psycopg
from sqlalchemy import make_url


@contextmanager
def create_temporary_database(server_url):
    """Yields the URL of an empty database. Without a `server_url` it yields None, which selects SQLite."""
    if not server_url:
        yield None
        return
    name = f"pondcast_temporary_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(server_url).set(database=name).render_as_string(hide_password=False)
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")

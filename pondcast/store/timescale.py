"""TimescaleDB-specific statements."""

from contextlib import suppress

from sqlalchemy import Connection, text
lazy import psycopg

from pondcast.domain.times import DAY

# Older than any model reads each day. A late reading can still be written into a compressed chunk.
COMPRESS_AFTER_SECONDS = 60 * DAY
_MIN_COMPRESSION_VERSION = (2, 11)


def has_hypertable(connection: Connection) -> bool:
    return _get_version(connection) is not None and bool(
        connection.scalar(
            text("SELECT 1 FROM timescaledb_information.hypertables WHERE hypertable_name = 'readings'")
        )
    )


def list_chunks_to_compress(connection: Connection, now: int) -> list[str]:
    """Enables compression where the edition has it. The Apache edition, and plain PostgreSQL, have no such chunks."""
    if not has_hypertable(connection) or (_get_version(connection) or ()) < _MIN_COMPRESSION_VERSION:
        return []
    if connection.scalar(text("SHOW timescaledb.license")) != "timescale":
        return []
    source = "FROM timescaledb_information.{} WHERE hypertable_name = 'readings'"
    if not connection.scalar(text(f"SELECT compression_enabled {source.format('hypertables')}")):
        connection.exec_driver_sql(
            "ALTER TABLE readings SET (timescaledb.compress,"
            " timescaledb.compress_segmentby = 'probe_id', timescaledb.compress_orderby = '\"time\"')"
        )
    chunks = f"SELECT chunk_schema || '.' || chunk_name {source.format('chunks')}"
    query = f"{chunks} AND NOT is_compressed AND range_end_integer < :end"
    return list(connection.scalars(text(query), {"end": now - COMPRESS_AFTER_SECONDS}))


def compress_chunk(connection: Connection, chunk: str) -> None:
    connection.execute(
        text("SELECT compress_chunk(CAST(:chunk AS regclass), if_not_compressed => true)"), {"chunk": chunk}
    )


def lift_decompression_limit(connection: psycopg.Connection) -> None:
    """By default, a transaction that decompresses over 100,000 rows fails with SQLSTATE 53400.

    Writing one late reading decompresses up to 1,000 rows, so a backfill, an import or a deletion exceeds that.
    """
    # Versions that predate the limit refuse the name. Without the extension, it is a placeholder.
    with suppress(psycopg.errors.InvalidName), connection.transaction():
        connection.execute("SET timescaledb.max_tuples_decompressed_per_dml_transaction = 0")


def has_durable_commits(connection: Connection) -> bool:
    return all(connection.scalar(text(f"SHOW {name}")) != "off" for name in ("fsync", "synchronous_commit"))


def _get_version(connection: Connection) -> tuple[int, ...] | None:
    if connection.dialect.name != "postgresql":
        return None
    version = connection.scalar(text("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'"))
    return tuple(map(int, version.split(".")[:2])) if version else None

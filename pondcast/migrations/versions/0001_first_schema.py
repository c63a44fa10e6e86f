"""The first schema."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_tables()
    connection = op.get_bind()
    connection.execute(sa.text("INSERT INTO installation VALUES (:key)"), {"key": secrets.token_hex(12)})
    if connection.dialect.name == "postgresql" and connection.scalar(
        sa.text("SELECT current_setting('timescaledb.max_background_workers', true)")
    ):
        op.execute("CREATE EXTENSION IF NOT EXISTS timescaledb")
        op.execute(
            "SELECT create_hypertable('readings', 'time', chunk_time_interval => 30 * 86400,"
            " create_default_indexes => false)"
        )


def _create_tables() -> None:
    with _create_table("broker_sessions", key=["slot"]) as table:
        table.items.append(sa.Column("slot", sa.Integer(), autoincrement=False, nullable=False))
        table.add_required(sa.Boolean, "subscribed")
    with _create_table("farms", unique=["name"]) as table:
        table.add_required(sa.Text, "name")
        table.add_required(sa.Double, "latitude", "longitude")
        table.add_required(sa.Text, "timezone", "species", "language")
        table.add_required(sa.Double, "altitude")
        table.add_nullable(sa.Text, "outlook_at")
        table.add_required(sa.BigInteger, "outlook_sent_at")
        table.add_nullable(sa.Text, "heartbeat_url")
        table.add_required(sa.Boolean, "heartbeat_trusted")
        table.add_nullable(sa.Text, "heartbeat_error")
        table.add_required(sa.Boolean, "control")
        table.add_required(sa.Integer, "escalate_after")
        table.add_nullable(sa.Integer, "silent_after")
        table.add_required(sa.BigInteger, "revision", "created_at")
    with _create_table("installation", key=["key"]) as table:
        table.add_required(sa.Text, "key")
    with _create_table("readings", key=["probe_id", "time"], sqlite_with_rowid=False) as table:
        table.add_required(sa.BigInteger, "time", "probe_id")
        table.add_nullable(sa.BigInteger, "claimed_time")
        table.add_nullable(sa.Double, "do", "do_pct", "water_temp", "ph", "tan", "nh3", "salinity")
        table.add_nullable(sa.Double, "turbidity", "aerators", "cod_mn", "tp", "tn", "nitrite", "nitrate")
        table.add_nullable(sa.Double, "air_temp", "humidity", "pressure", "wind_speed", "wind_dir")
        table.add_nullable(sa.Double, "solar", "rain")
    with _create_table("channels", unique=["farm_id", "name"]) as table:
        table.add_reference("farm")
        table.add_required(sa.Text, "name", "url")
        table.add_required(sa.Integer, "step")
        table.add_nullable(sa.Text, "language")
        table.add_required(sa.Integer, "per_minute")
        table.add_required(sa.Boolean, "trusted")
        table.add_required(sa.Text, "signing_key")
        table.add_nullable(sa.BigInteger, "last_sent_at")
        table.add_nullable(sa.Text, "last_error")
        table.add_nullable(sa.BigInteger, "last_error_at")
    with _create_table("gateways", unique=["name"]) as table:
        table.add_reference("farm")
        table.add_required(sa.Text, "name", "secret_hash", "mosquitto_hash")
        table.add_required(sa.BigInteger, "created_at")
        table.items.append(sa.UniqueConstraint("secret_hash"))
    op.create_index("gateways_by_farm_id", "gateways", ["farm_id"])
    with _create_table("ponds", unique=["farm_id", "name"]) as table:
        table.add_reference("farm")
        table.add_required(sa.Text, "name")
        table.add_nullable(sa.Text, "species")
        table.add_required(sa.JSON, "overrides")
        table.add_required(sa.Double, "salinity")
        table.add_required(sa.Boolean, "probe_compensates")
        table.add_required(sa.BigInteger, "shelved_until")
        table.add_required(sa.Boolean, "empty")
        table.add_required(sa.BigInteger, "stocked_at")
    with _create_table("tokens", unique=["farm_id", "name"]) as table:
        table.add_reference("farm")
        table.add_required(sa.Text, "name", "role", "secret_hash")
        table.add_required(sa.BigInteger, "created_at")
        table.items.append(sa.UniqueConstraint("secret_hash"))
    with _create_table("trainings", key=["farm_id", "model"]) as table:
        table.add_reference("farm")
        table.add_required(sa.Text, "model")
        table.add_required(sa.BigInteger, "tried_at", "row_count")
        table.add_nullable(sa.BigInteger, "trained_at")
        table.add_nullable(sa.Text, "problem")
    with _create_table("actuators", unique=["farm_id", "name"]) as table:
        table.add_reference("farm")
        table.add_reference("pond", nullable=True)
        table.add_reference("gateway")
        table.add_required(sa.Text, "name", "kind")
        table.add_required(sa.Integer, "min_run", "min_rest")
        table.add_nullable(sa.Boolean, "manual")
        table.add_required(sa.BigInteger, "manual_until")
        table.add_nullable(sa.Text, "manual_by")
        table.add_nullable(sa.Boolean, "wanted")
        table.add_required(sa.BigInteger, "wanted_since")
        table.add_nullable(sa.Text, "reason", "command_id")
        table.add_required(sa.BigInteger, "commanded_at")
        table.add_nullable(sa.BigInteger, "unconfirmed_since")
        table.add_nullable(sa.Boolean, "reported")
        table.add_nullable(sa.BigInteger, "reported_at")
    with _create_table("alerts") as table:
        table.add_reference("farm")
        table.add_reference("pond", nullable=True)
        table.add_required(sa.Text, "kind", "subject", "severity", "level")
        table.add_required(sa.BigInteger, "raised_at")
        table.add_required(sa.JSON, "evidence")
        table.add_required(sa.Boolean, "easing")
        table.add_nullable(sa.Double, "told_value")
        table.add_required(sa.BigInteger, "told_at")
        table.add_required(sa.Integer, "step")
        table.add_nullable(sa.BigInteger, "escalates_at", "acknowledged_at")
        table.add_nullable(sa.Text, "acknowledged_by")
        table.add_nullable(sa.BigInteger, "cleared_at")
    op.create_index("alerts_by_farm_id_id", "alerts", ["farm_id", "id"])
    op.create_index("alerts_by_pond_id", "alerts", ["pond_id"])
    _create_partial_index("open_alerts", "alerts", "farm_id", where="cleared_at IS NULL")
    with _create_table("devices", unique=["gateway_id", "name"]) as table:
        table.add_reference("gateway")
        table.add_required(sa.Text, "name")
        table.add_required(sa.Boolean, "mapped")
        table.add_nullable(sa.Text, "pond")
        table.add_required(sa.Text, "probe")
        table.add_required(sa.JSON, "fields", "units", "offsets")
    with _create_table("forecast_gaps", key=["pond_id", "metric", "model"]) as table:
        table.add_reference("pond")
        table.add_required(sa.Text, "metric", "model", "reason")
    with _create_table("forecasts", key=["pond_id", "slot", "metric", "model"]) as table:
        table.add_reference("pond")
        table.add_required(sa.BigInteger, "slot")
        table.add_required(sa.Text, "metric", "model")
        table.add_required(sa.BigInteger, "issued_at")
        table.add_required(sa.LargeBinary, "points")
        table.add_nullable(sa.JSON(none_as_null=True), "outlook")
        table.add_nullable(sa.Integer, "scored_points")
        table.add_nullable(sa.Double, "mae", "pinball", "cover_80")
    with _create_table("grants", unique=["gateway_id", "topic"]) as table:
        table.add_reference("gateway")
        table.add_required(sa.Text, "topic")
    with _create_table("last_messages", key=["gateway_id"]) as table:
        table.add_reference("gateway")
        table.add_required(sa.BigInteger, "received_at")
        table.add_required(sa.Text, "topic")
        table.add_required(sa.LargeBinary, "payload")
        table.add_required(sa.Text, "outcome")
    with _create_table("probes", unique=["pond_id", "name"]) as table:
        table.add_reference("farm")
        table.add_reference("pond", nullable=True)
        table.add_required(sa.Text, "name")
        table.add_reference("gateway", nullable=True, ondelete="SET NULL")
        table.add_required(sa.BigInteger, "first_time", "last_time")
        table.add_required(sa.JSON, "newest")
        table.add_nullable(sa.Double, "last_do")
        table.add_required(sa.BigInteger, "row_count", "revision", "retired_at")
        table.add_nullable(sa.BigInteger, "ahead_since")
    op.create_index("probes_by_farm_id", "probes", ["farm_id"])
    _create_partial_index("weather_probes", "probes", "farm_id", "name", unique=True, where="pond_id IS NULL")
    with _create_table("rejected") as table:
        table.add_reference("gateway", nullable=True)
        table.add_required(sa.BigInteger, "received_at")
        table.add_required(sa.Text, "topic")
        table.add_required(sa.LargeBinary, "payload")
        table.add_required(sa.Text, "outcome")
    op.create_index("rejected_by_gateway_id_id", "rejected", ["gateway_id", "id"])
    with _create_table("alert_events") as table:
        table.add_reference("alert")
        table.add_required(sa.BigInteger, "time")
        table.add_required(sa.Text, "event")
        table.add_nullable(sa.Text, "who", "detail")
    op.create_index("alert_events_by_alert_id", "alert_events", ["alert_id"])
    with _create_table(
        "displaced", key=["probe_id", "time", "quantity", "value"], sqlite_with_rowid=False
    ) as table:
        table.add_reference("probe")
        table.add_required(sa.BigInteger, "time")
        table.add_required(sa.Text, "quantity")
        table.add_required(sa.Double, "value")
    with _create_table("outbox") as table:
        table.add_reference("channel")
        table.add_reference("alert", nullable=True)
        table.add_required(sa.Text, "event")
        table.add_nullable(sa.Text, "text", "message_id")
        table.add_required(sa.Double, "created_at", "due_at")
        table.add_required(sa.Integer, "attempts")
        table.add_nullable(sa.BigInteger, "done_at")
    op.create_index("outbox_by_alert_id", "outbox", ["alert_id"])
    op.create_index("outbox_by_channel_id", "outbox", ["channel_id"])
    op.create_index("outbox_by_message_id", "outbox", ["message_id"])
    _create_partial_index("pending_notices", "outbox", "due_at", where="done_at IS NULL")
    with _create_table("switches") as table:
        table.add_reference("actuator")
        table.add_required(sa.BigInteger, "time")
        table.add_required(sa.Boolean, "running")
        table.add_nullable(sa.Text, "reason")
    op.create_index("switches_by_actuator_id_time", "switches", ["actuator_id", "time"])
    with _create_table("waiting") as table:
        table.add_reference("device")
        table.add_required(sa.BigInteger, "received_at")
        table.add_required(sa.LargeBinary, "report")
    op.create_index("waiting_by_device_id_id", "waiting", ["device_id", "id"])


class _TableBuilder:
    def __init__(self) -> None:
        self.items: list[sa.schema.SchemaItem] = []
        self.references: dict[str, str] = {}  # the ON DELETE action for each entity

    def add_required(self, column_type: Any, *names: str) -> None:
        self.items += [sa.Column(name, column_type, nullable=False) for name in names]

    def add_nullable(self, column_type: Any, *names: str) -> None:
        self.items += [sa.Column(name, column_type) for name in names]

    def add_reference(self, entity: str, nullable: bool = False, ondelete: str = "CASCADE") -> None:
        self.items.append(sa.Column(f"{entity}_id", sa.BigInteger, nullable=nullable))
        self.references[entity] = ondelete


@contextmanager
def _create_table(
    name: str, key: Sequence[str] = (), unique: Sequence[str] = (), **options: Any
) -> Iterator[_TableBuilder]:
    """Without `key`, the primary key is an auto-incremented `id` column."""
    table = _TableBuilder()
    if not key:
        table.add_required(sa.BigInteger().with_variant(sa.Integer(), "sqlite"), "id")
    table.items.append(sa.PrimaryKeyConstraint(*key or ["id"]))
    if unique:
        table.items.append(sa.UniqueConstraint(*unique))
    yield table
    for entity, ondelete in sorted(table.references.items()):  # the order in released stores
        table.items.append(sa.ForeignKeyConstraint([f"{entity}_id"], [f"{entity}s.id"], ondelete=ondelete))
    op.create_table(name, *table.items, sqlite_autoincrement=not key, **options)


def _create_partial_index(name: str, table: str, *columns: str, where: str, unique: bool = False) -> None:
    condition = sa.text(where)
    op.create_index(name, table, columns, unique=unique, sqlite_where=condition, postgresql_where=condition)

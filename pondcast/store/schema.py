"""The tables, the same on SQLite and PostgreSQL. Times are Unix seconds."""

from typing import Any

from sqlalchemy import Column, ForeignKey, Index, MetaData, Table, false, text
from sqlalchemy.schema import PrimaryKeyConstraint, SchemaItem, UniqueConstraint
from sqlalchemy.types import JSON, BigInteger, Boolean, Double, Integer, LargeBinary, Text

from pondcast.domain.quantities import QUANTITIES

metadata = MetaData(naming_convention={"ix": "%(table_name)s_by_%(column_0_N_name)s"})


# SQLite auto-increments only INTEGER columns, which have 64 bits there.
_ID = BigInteger().with_variant(Integer(), "sqlite")


def _define_table(name: str, *items: SchemaItem) -> Table:
    # Never reuse the ID of a deleted row: it may remain in a link, a cache or a file name.
    return Table(name, metadata, Column("id", _ID, primary_key=True), *items, sqlite_autoincrement=True)


def _define_required(name: str, column_type: Any) -> Column[Any]:
    return Column(name, column_type, nullable=False)


def _define_foreign_key(
    name: str, *, optional: bool = False, index: bool = False, ondelete: str = "CASCADE"
) -> Column[int]:
    return Column(
        f"{name}_id", BigInteger, ForeignKey(f"{name}s.id", ondelete=ondelete), nullable=optional, index=index
    )


installation = Table("installation", metadata, Column("key", Text, primary_key=True))
broker_sessions = Table(
    "broker_sessions",
    metadata,
    Column("slot", Integer, primary_key=True, autoincrement=False),
    _define_required("subscribed", Boolean),
)
service_liveness = Table(
    "service_liveness",
    metadata,
    Column("service", Text, primary_key=True),
    _define_required("healthy_at", BigInteger),
)
farms = _define_table(
    "farms",
    Column("name", Text, nullable=False, unique=True),
    _define_required("latitude", Double),
    _define_required("longitude", Double),
    _define_required("timezone", Text),
    _define_required("species", Text),
    _define_required("language", Text),
    _define_required("altitude", Double),
    Column("outlook_at", Text),
    _define_required("outlook_sent_at", BigInteger),
    Column("heartbeat_url", Text),
    _define_required("heartbeat_trusted", Boolean),
    Column("heartbeat_error", Text),
    _define_required("control", Boolean),
    _define_required("escalate_after", Integer),
    Column("silent_after", Integer),
    _define_required("revision", BigInteger),
    _define_required("created_at", BigInteger),
)
gateways = _define_table(
    "gateways",
    _define_foreign_key("farm", index=True),
    Column("name", Text, nullable=False, unique=True),
    Column("secret_hash", Text, nullable=False, unique=True),
    _define_required("mosquitto_hash", Text),
    _define_required("created_at", BigInteger),
)
# Topics outside its own that a gateway may publish to.
grants = _define_table(
    "grants",
    _define_foreign_key("gateway"),
    _define_required("topic", Text),
    UniqueConstraint("gateway_id", "topic"),
)
last_messages = Table(
    "last_messages",
    metadata,
    _define_foreign_key("gateway"),
    _define_required("received_at", BigInteger),
    _define_required("topic", Text),
    _define_required("payload", LargeBinary),
    _define_required("outcome", Text),
    Column("has_problem", Boolean, nullable=False, server_default=false()),
    PrimaryKeyConstraint("gateway_id"),
)
retained_messages = Table(
    "retained_messages",
    metadata,
    _define_foreign_key("gateway"),
    *(_define_required(name, BigInteger) for name in ("topic_hash", "payload_hash", "received_at")),
    PrimaryKeyConstraint("gateway_id", "topic_hash"),
)
devices = _define_table(
    "devices",
    _define_foreign_key("gateway"),
    _define_required("name", Text),
    _define_required("mapped", Boolean),
    Column("pond", Text),
    _define_required("probe", Text),
    _define_required("fields", JSON),
    _define_required("units", JSON),
    _define_required("offsets", JSON),
    Column("unknown_fields", JSON, nullable=False, server_default="{}"),
    Column("identities", JSON, nullable=False, server_default="{}"),
    UniqueConstraint("gateway_id", "name"),
)
# Pending reports, of devices that have no mapping yet.
waiting = _define_table(
    "waiting",
    _define_foreign_key("device"),
    _define_required("received_at", BigInteger),
    _define_required("report", LargeBinary),
    Column("deferred", Boolean, nullable=False, server_default=false()),  # until the mapping changes
    Index(None, "device_id", "id"),
    Index("waiting_by_deferral", "device_id", "deferred", "id"),
)
tokens = _define_table(
    "tokens",
    _define_foreign_key("farm"),
    _define_required("name", Text),
    _define_required("role", Text),
    Column("secret_hash", Text, nullable=False, unique=True),
    _define_required("created_at", BigInteger),
    UniqueConstraint("farm_id", "name"),
)
ponds = _define_table(
    "ponds",
    _define_foreign_key("farm"),
    _define_required("name", Text),
    Column("species", Text),
    _define_required("overrides", JSON),
    _define_required("salinity", Double),
    _define_required("probe_compensates", Boolean),
    _define_required("shelved_until", BigInteger),
    _define_required("empty", Boolean),
    _define_required("stocked_at", BigInteger),
    Column("shelved_at", BigInteger, nullable=False, server_default="0"),
    Column("revision", BigInteger, nullable=False, server_default="0"),
    UniqueConstraint("farm_id", "name"),
)
_IS_WEATHER = text("pond_id IS NULL")
probes = _define_table(
    "probes",
    _define_foreign_key("farm", index=True),
    _define_foreign_key("pond", optional=True),
    _define_required("name", Text),
    _define_foreign_key("gateway", optional=True, ondelete="SET NULL"),
    _define_required("first_time", BigInteger),
    _define_required("last_time", BigInteger),
    _define_required("newest", JSON),
    Column("last_do", Double),
    _define_required("row_count", BigInteger),
    _define_required("revision", BigInteger),
    _define_required("retired_at", BigInteger),
    Column("ahead_since", BigInteger),
    Column("detached", Boolean, nullable=False, server_default=false()),
    Column("clock", JSON(none_as_null=True)),
    UniqueConstraint("pond_id", "name"),
    Index(
        "weather_probes",
        "farm_id",
        "name",
        unique=True,
        sqlite_where=_IS_WEATHER,
        postgresql_where=_IS_WEATHER,
    ),
)
# Raw values only. A foreign key here would cost a look-up for each row, so deletion is explicit.
readings = Table(
    "readings",
    metadata,
    _define_required("time", BigInteger),
    _define_required("probe_id", BigInteger),
    Column("claimed_time", BigInteger),
    *(Column(name, Double) for name in QUANTITIES),
    PrimaryKeyConstraint("probe_id", "time"),
    sqlite_with_rowid=False,
)
# Values that lost a conflict for a cell, and values that an import or a sample overwrote.
displaced, replaced = (
    Table(
        name,
        metadata,
        _define_foreign_key("probe"),
        _define_required("time", BigInteger),
        _define_required("quantity", Text),
        _define_required("value", Double),
        PrimaryKeyConstraint("probe_id", "time", "quantity", "value"),
        sqlite_with_rowid=False,
    )
    for name in ("displaced", "replaced")
)
rejected = _define_table(
    "rejected",
    _define_foreign_key("gateway", optional=True),
    _define_required("received_at", BigInteger),
    _define_required("topic", Text),
    _define_required("payload", LargeBinary),
    _define_required("outcome", Text),
    Index(None, "gateway_id", "id"),
)

forecasts = Table(
    "forecasts",
    metadata,
    _define_foreign_key("pond"),
    _define_required("slot", BigInteger),
    _define_required("metric", Text),
    _define_required("model", Text),
    _define_required("issued_at", BigInteger),
    _define_required("points", LargeBinary),
    Column("outlook", JSON(none_as_null=True)),
    Column("scored_points", Integer),
    Column("mae", Double),
    Column("pinball", Double),
    Column("cover_80", Double),
    PrimaryKeyConstraint("pond_id", "slot", "metric", "model"),
)
# Why the last round gave no forecast.
forecast_gaps = Table(
    "forecast_gaps",
    metadata,
    _define_foreign_key("pond"),
    _define_required("metric", Text),
    _define_required("model", Text),
    _define_required("reason", Text),
    PrimaryKeyConstraint("pond_id", "metric", "model"),
)
trainings = Table(
    "trainings",
    metadata,
    _define_foreign_key("farm"),
    _define_required("model", Text),
    _define_required("tried_at", BigInteger),
    _define_required("row_count", BigInteger),
    Column("trained_at", BigInteger),
    Column("problem", Text),
    Column("failed", Boolean, nullable=False, server_default=false()),  # an error, not a lack of data
    PrimaryKeyConstraint("farm_id", "model"),
)

_IS_OPEN = text("cleared_at IS NULL")
alerts = _define_table(
    "alerts",
    _define_foreign_key("farm"),
    _define_foreign_key("pond", optional=True, index=True),
    _define_required("kind", Text),
    _define_required("subject", Text),
    _define_required("severity", Text),
    _define_required("level", Text),
    _define_required("raised_at", BigInteger),
    _define_required("evidence", JSON),
    _define_required("easing", Boolean),
    Column("told_value", Double),
    _define_required("told_at", BigInteger),
    _define_required("step", Integer),
    Column("escalates_at", BigInteger),
    Column("acknowledged_at", BigInteger),
    Column("acknowledged_by", Text),
    Column("cleared_at", BigInteger),
    Index(None, "farm_id", "id"),
    Index("open_alerts", "farm_id", sqlite_where=_IS_OPEN, postgresql_where=_IS_OPEN),
)
alert_events = _define_table(
    "alert_events",
    _define_foreign_key("alert", index=True),
    _define_required("time", BigInteger),
    _define_required("event", Text),
    Column("who", Text),
    Column("detail", Text),
)
channels = _define_table(
    "channels",
    _define_foreign_key("farm"),
    _define_required("name", Text),
    _define_required("url", Text),
    _define_required("step", Integer),
    Column("language", Text),
    _define_required("per_minute", Integer),
    _define_required("trusted", Boolean),
    _define_required("signing_key", Text),
    Column("last_sent_at", BigInteger),
    Column("last_error", Text),
    Column("last_error_at", BigInteger),
    UniqueConstraint("farm_id", "name"),
)
_IS_PENDING = text("done_at IS NULL")
outbox = _define_table(
    "outbox",
    _define_foreign_key("channel", index=True),
    _define_foreign_key("alert", optional=True, index=True),
    _define_required("event", Text),
    Column("text", Text),
    Column("message_id", Text, index=True),
    _define_required("created_at", Double),
    _define_required("due_at", Double),
    _define_required("attempts", Integer),
    Column("done_at", BigInteger),
    Index("pending_notices", "due_at", sqlite_where=_IS_PENDING, postgresql_where=_IS_PENDING),
)
actuators = _define_table(
    "actuators",
    _define_foreign_key("farm"),
    _define_foreign_key("pond", optional=True),
    _define_foreign_key("gateway"),
    _define_required("name", Text),
    _define_required("kind", Text),
    _define_required("min_run", Integer),
    _define_required("min_rest", Integer),
    Column("manual", Boolean),
    _define_required("manual_until", BigInteger),
    Column("manual_by", Text),
    Column("wanted", Boolean),
    _define_required("wanted_since", BigInteger),
    Column("reason", Text),
    Column("command_id", Text),
    _define_required("commanded_at", BigInteger),
    Column("unconfirmed_since", BigInteger),
    Column("reported", Boolean),
    Column("reported_at", BigInteger),
    Column("manual_at", BigInteger, nullable=False, server_default="0"),
    UniqueConstraint("farm_id", "name"),
)
# Each change of state that an actuator confirmed.
switches = _define_table(
    "switches",
    _define_foreign_key("actuator"),
    _define_required("time", BigInteger),
    _define_required("running", Boolean),
    Column("reason", Text),
    Index(None, "actuator_id", "time"),
)

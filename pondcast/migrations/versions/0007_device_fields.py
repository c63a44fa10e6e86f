"""Devices' unknown fields and sensor identities, deferred reports, and a probe for each mapped device."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for name in ("unknown_fields", "identities"):
        op.add_column("devices", sa.Column(name, sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("waiting", sa.Column("deferred", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("waiting_by_deferral", "waiting", ["device_id", "deferred", "id"])
    _separate_shared_probes()


def _separate_shared_probes() -> None:
    """Of the devices that share a pond's main probe, the oldest keeps it and its history."""
    connection = op.get_bind()
    query = sa.text(
        "SELECT devices.id, devices.name, farm_id, pond, probe FROM devices "
        "JOIN gateways ON gateways.id = gateway_id WHERE mapped AND pond IS NOT NULL ORDER BY devices.id"
    )
    rows = connection.execute(query).all()
    taken = {(farm_id, pond, probe) for _, _, farm_id, pond, probe in rows if probe}
    for id, name, farm_id, pond, probe in rows:
        if not probe:
            candidates = "", *({name} - {"lab", "control"}), f"{name[:40]}-{id}"
            free = next(candidate for candidate in candidates if (farm_id, pond, candidate) not in taken)
            taken.add((farm_id, pond, free))
            update = sa.text("UPDATE devices SET probe = :probe WHERE id = :id")
            connection.execute(update, {"probe": free, "id": id})

"""Pond revisions, service liveness, replaced values, and flags for what was inferred from English text."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("ponds", sa.Column("revision", sa.BigInteger(), nullable=False, server_default="0"))
    for table, flag, condition in (
        ("trainings", "failed", "problem LIKE 'the training of%'"),
        ("last_messages", "has_problem", "outcome LIKE '%aside%' OR outcome LIKE '%clock%'"),
    ):
        op.add_column(table, sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false()))
        op.execute(f"UPDATE {table} SET {flag} = TRUE WHERE {condition}")
    op.create_table(
        "service_liveness",
        sa.Column("service", sa.Text(), primary_key=True),
        sa.Column("healthy_at", sa.BigInteger(), nullable=False),
    )
    probe = sa.ForeignKey("probes.id", ondelete="CASCADE")
    op.create_table(
        "replaced",
        sa.Column("probe_id", sa.BigInteger(), probe, primary_key=True),
        sa.Column("time", sa.BigInteger(), primary_key=True),
        sa.Column("quantity", sa.Text(), primary_key=True),
        sa.Column("value", sa.Double(), primary_key=True),
        sqlite_with_rowid=False,
    )

"""When an override began, and which probes lost their gateway."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("actuators", sa.Column("manual_at", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("probes", sa.Column("detached", sa.Boolean(), nullable=False, server_default=sa.false()))

"""Record when a pond was shelved, since no machine may start in the hour after."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # 0 puts a pond that is already shelved past its first hour, so its aerators keep running.
    op.add_column("ponds", sa.Column("shelved_at", sa.BigInteger(), nullable=False, server_default="0"))

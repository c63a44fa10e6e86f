"""A digest of the last retained payload on each topic."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "retained_messages",
        sa.Column(
            "gateway_id", sa.BigInteger(), sa.ForeignKey("gateways.id", ondelete="CASCADE"), nullable=False
        ),
        *(
            sa.Column(name, sa.BigInteger(), nullable=False)
            for name in ("topic_hash", "payload_hash", "received_at")
        ),
        sa.PrimaryKeyConstraint("gateway_id", "topic_hash"),
    )

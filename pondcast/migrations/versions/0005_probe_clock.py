"""The estimate of each probe's clock offset."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("probes", sa.Column("clock", sa.JSON(none_as_null=True)))

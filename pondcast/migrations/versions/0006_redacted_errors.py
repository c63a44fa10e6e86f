"""Stored delivery errors could quote a channel's URL.

The channel may have been deleted since, so its secrets are unknown. Only messages without quoted text are kept.
"""

import re

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_SAFE_MESSAGE = re.compile(
    r"it answered HTTP \d+|it did not answer within \d+ seconds|the service did not take the message"
    r"|it cannot be reached: (\[Errno -?\d+\] [A-Za-z ]+|the address is private; [a-z' ]+)|internal error: \w+"
)
_STATUS_CODE = re.compile(r"""(?:error=|"(?:errcode|code|error_code)":\s*)(\d{1,6})\b""")


def upgrade() -> None:
    connection = op.get_bind()
    for table, column, condition in (
        ("channels", "last_error", "TRUE"),
        ("farms", "heartbeat_error", "TRUE"),
        ("alert_events", "detail", "event = 'failed'"),
    ):
        rows = connection.execute(sa.text(f"SELECT id, {column} FROM {table} WHERE {condition}")).all()
        if changes := [
            {"id": id, "message": _summarize_error(message)}
            for id, message in rows
            if message and not _SAFE_MESSAGE.fullmatch(message)
        ]:
            connection.execute(sa.text(f"UPDATE {table} SET {column} = :message WHERE id = :id"), changes)


def _summarize_error(message: str) -> str:
    code = f" with code {match[1]}" if (match := _STATUS_CODE.search(message)) else ""
    return f"the request failed{code}; the details were removed, since they could contain the URL"

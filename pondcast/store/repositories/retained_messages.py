"""A digest of the last retained payload on each topic."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pondcast.store.dialects import build_pair_filter, replace_rows
from pondcast.store.schema import retained_messages

MAX_TOPICS_PER_GATEWAY = 50_000

type TopicKey = tuple[int, int]  # a gateway's ID and a topic's hash


class PayloadDigest(NamedTuple):
    gateway_id: int
    topic_hash: int
    payload_hash: int
    received_at: int


def load_payload_digests(connection: Connection, keys: Collection[TopicKey]) -> dict[TopicKey, PayloadDigest]:
    if not keys:
        return {}
    columns = retained_messages.c
    condition = build_pair_filter(connection, columns.gateway_id, columns.topic_hash, keys)
    rows = connection.execute(select(retained_messages).where(condition))
    return {(row.gateway_id, row.topic_hash): PayloadDigest(*row) for row in rows}


def save_payload_digests(connection: Connection, digests: Collection[PayloadDigest]) -> None:
    if not digests:
        return
    replace_rows(connection, retained_messages, [digest._asdict() for digest in sorted(digests)])
    columns = retained_messages.c
    over_limit = (
        select(columns.gateway_id, func.avg(columns.received_at))
        .where(columns.gateway_id.in_({digest.gateway_id for digest in digests}))
        .group_by(columns.gateway_id)
        .having(func.count() > MAX_TOPICS_PER_GATEWAY)
    )
    for gateway_id, mean_time in connection.execute(over_limit).all():
        is_old = columns.received_at <= int(mean_time)
        connection.execute(retained_messages.delete().where(columns.gateway_id == gateway_id, is_old))

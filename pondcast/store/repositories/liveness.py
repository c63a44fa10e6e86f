"""When each service was last healthy, in any process."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from pondcast.store.dialects import replace_rows
from pondcast.store.schema import service_liveness

LIVENESS_INTERVAL_SECONDS = 30
LIVENESS_TTL_SECONDS = 3 * LIVENESS_INTERVAL_SECONDS


def save_liveness(connection: Connection, service: str, now: int) -> None:
    replace_rows(connection, service_liveness, [{"service": service, "healthy_at": now}])


def is_service_live(connection: Connection, service: str, now: int) -> bool:
    healthy_at = connection.scalar(select(service_liveness.c.healthy_at).filter_by(service=service))
    # Symmetric, since another host's clock may be slightly ahead.
    return healthy_at is not None and abs(now - healthy_at) <= LIVENESS_TTL_SECONDS


def save_alert_liveness(connection: Connection, failed_farm_ids: Iterable[int], now: int) -> None:
    connection.execute(service_liveness.delete().where(service_liveness.c.service.startswith("alert")))
    for service in ("alert", *(f"alert failure {id}" for id in failed_farm_ids)):
        save_liveness(connection, service, now)


def is_farm_evaluated(connection: Connection, farm_id: int, now: int) -> bool:
    has_failed = is_service_live(connection, f"alert failure {farm_id}", now)
    return not has_failed and is_service_live(connection, "alert", now)

"""The health of each part of this process."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from pondcast.domain.errors import PondcastError, UnavailableError

log = logging.getLogger(__name__)
Clock = Callable[[], float]
STANDBY_DETAIL = "standing by; another process is active"
FAILURE_LOG_INTERVAL_SECONDS = 300


@dataclass(frozen=True, slots=True)
class HealthStatus:
    ok: bool
    detail: str


class Health:
    """A part is healthy while its last report was healthy and has not expired."""

    def __init__(self, monotonic: Clock = time.monotonic) -> None:
        self._monotonic = monotonic
        self._statuses: dict[str, tuple[HealthStatus, float]] = {}
        self._failure_logged_at: dict[str, float] = {}
        self._is_unavailable: dict[str, bool] = {}

    def mark_starting(self, part: str) -> None:
        self._statuses[part] = HealthStatus(False, "starting"), math.inf

    def mark_healthy(self, part: str, detail: str = "", ttl_seconds: float = math.inf) -> None:
        if self._failure_logged_at.pop(part, None) is not None:
            log.info("%s has recovered", part)
        self._statuses[part] = HealthStatus(True, detail), self._monotonic() + ttl_seconds

    def mark_unhealthy(self, part: str, error: Exception) -> None:
        expected = isinstance(error, PondcastError | OSError)
        detail = str(error) if expected else f"internal error: {type(error).__name__}"
        now = self._monotonic()
        if now - self._failure_logged_at.get(part, -math.inf) >= FAILURE_LOG_INTERVAL_SECONDS:
            self._failure_logged_at[part] = now
            log.error("%s: %s", part, detail, exc_info=None if expected else error)
        self._statuses[part] = HealthStatus(False, detail), math.inf
        self._is_unavailable[part] = isinstance(error, UnavailableError)

    def is_unavailable(self, part: str) -> bool:
        """Whether the part has stalled, or is failing because something that it needs is unavailable."""
        status, expires_at = self._statuses.get(part, (None, math.inf))
        return self._monotonic() > expires_at or bool(
            status and not status.ok and self._is_unavailable.get(part)
        )

    def get_report(self) -> dict[str, HealthStatus]:
        now = self._monotonic()
        return {
            part: status if now <= expires_at else HealthStatus(False, "stalled")
            for part, (status, expires_at) in self._statuses.copy().items()
        }

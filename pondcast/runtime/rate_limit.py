"""Throttles for failed logins and for message floods, shared by MQTT and HTTP."""

import time

from pondcast.runtime import metrics
from pondcast.runtime.health import Clock

MESSAGES_PER_SECOND = 1000
# A month of 200 ponds, one reading a message, passes at full speed.
MESSAGE_BURST = 1_000_000
UNTHROTTLED_FAILURES = 3
MAX_LOGIN_DELAY_SECONDS = 5.0


class LoginThrottle:
    """Delays only failed logins, so that they never slow a valid gateway at the same address."""

    def __init__(self, monotonic: Clock = time.monotonic) -> None:
        self._monotonic = monotonic
        self._failures: dict[str, tuple[int, float]] = {}

    def record_failure(self, address: str) -> float:
        metrics.FAILED_LOGINS.inc()
        now = self._monotonic()
        count, updated_at = self._failures.pop(address, (0, now))
        count = count + 1 if now - updated_at < 300 else 1
        self._failures[address] = count, now
        if len(self._failures) > 10_000:
            del self._failures[next(iter(self._failures))]
        return min(max(0, count - UNTHROTTLED_FAILURES) * 0.25, MAX_LOGIN_DELAY_SECONDS)


class RateLimit:
    def __init__(
        self,
        rate: float = MESSAGES_PER_SECOND,
        burst: float = MESSAGE_BURST,
        monotonic: Clock = time.monotonic,
    ) -> None:
        self._rate, self._burst, self._monotonic = rate, burst, monotonic
        self._buckets: dict[str, tuple[float, float]] = {}

    def consume_tokens(self, gateway: str, message_count: int) -> float:
        """Returns the number of seconds for which `gateway` must now pause."""
        now = self._monotonic()
        tokens, updated_at = self._buckets.get(gateway, (self._burst, now))
        tokens = min(self._burst, tokens + (now - updated_at) * self._rate) - message_count
        self._buckets[gateway] = tokens, now
        return max(0.0, -tokens / self._rate)

"""Background tasks that report to the health registry."""

import threading
from collections.abc import Callable

from pondcast.runtime.health import Health


class PeriodicTask:
    """Calls `step` on a thread every `interval_seconds`, and whenever `wakeup` is set.

    `step` clears `wakeup`, and returns the health detail. An exception marks `part` unhealthy until a retry succeeds.
    """

    def __init__(
        self,
        part: str,
        step: Callable[[], str | None],
        interval_seconds: float | Callable[[], float],
        health: Health,
        *,
        wakeup: threading.Event | None = None,
        min_interval_seconds: float = 0,
        stall_timeout_seconds: float = 60,
    ) -> None:
        self._part, self._step, self._health = part, step, health
        self._get_interval = interval_seconds if callable(interval_seconds) else lambda: interval_seconds
        self._min_interval_seconds, self._stall_timeout_seconds = min_interval_seconds, stall_timeout_seconds
        self._stopping, self._wakeup = threading.Event(), wakeup or threading.Event()
        self._thread = threading.Thread(target=self._run, name=part, daemon=True)

    def start(self, required: bool = True) -> None:
        """A `required` part is unhealthy until its first step has finished."""
        if required:
            self._health.mark_starting(self._part)
        else:
            self._health.mark_healthy(self._part, "starting", self._stall_timeout_seconds)
        self._thread.start()

    def cancel(self) -> None:
        self._stopping.set()
        self._wakeup.set()

    def stop(self) -> None:
        self.cancel()
        if self._thread.is_alive():
            self._thread.join(5)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                detail, interval = self._step() or "", self._get_interval()
            except Exception as error:
                if not self._stopping.is_set():
                    self._health.mark_unhealthy(self._part, error)
                self._stopping.wait(min(max(self._get_interval(), 0.5), 1))
                continue
            self._health.mark_healthy(self._part, detail, interval + self._stall_timeout_seconds)
            if not self._stopping.wait(self._min_interval_seconds):
                self._wakeup.wait(interval - self._min_interval_seconds)

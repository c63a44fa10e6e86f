"""Maps simulated time to wall-clock time."""

import math
import threading
import time
from collections.abc import Callable


class SimulationClock:
    """Simulated time runs `speed` times faster, but readings are timestamped with wall-clock time."""

    def __init__(self, speed: float, stopping: threading.Event, now: Callable[[], float] = time.time) -> None:
        self.now, self._speed, self._stopping = now, speed, stopping
        self.start = self._timestamp = int(now())

    def sleep_until(self, simulated_time: int) -> int | None:
        """Return the timestamp for the readings of `simulated_time`, or None once `stopping` is set."""
        due_time = self.start + math.ceil((simulated_time - self.start) / self._speed)
        self._timestamp = max(self._timestamp + 1, due_time)  # The store merges readings of the same second.
        while (remaining_seconds := self._timestamp - self.now()) > 0 and not self._stopping.is_set():
            self._stopping.wait(min(remaining_seconds, 5))
        return None if self._stopping.is_set() else self._timestamp

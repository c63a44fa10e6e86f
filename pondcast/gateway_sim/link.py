"""A GPRS link with outages. It delays, reorders and duplicates messages, but never loses one."""

import random

_DISCONNECT_PROBABILITY = 0.03
_RECONNECT_PROBABILITY = 0.6
_DUPLICATE_PROBABILITY = 0.08


class GprsLink:
    def __init__(self, seed: int) -> None:
        self.is_connected = True
        self._rng = random.Random(seed)
        self._buffer: list[bytes] = []

    def transmit(self, message: bytes) -> list[bytes]:
        """Take one step's `message`. Return the messages delivered in this step, newest first."""
        self._buffer.append(message)
        # A connected link sends before it can disconnect, so a farm's first reading always arrives.
        if not self.is_connected and self._rng.random() >= _RECONNECT_PROBABILITY:
            return []
        delivered, self._buffer = self._buffer[::-1], []
        self.is_connected = self._rng.random() >= _DISCONNECT_PROBABILITY
        if not self.is_connected or self._rng.random() < _DUPLICATE_PROBABILITY:
            self._buffer.append(message)  # Its acknowledgement was lost.
        return delivered

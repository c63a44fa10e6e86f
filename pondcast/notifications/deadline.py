"""One deadline for a whole outbound call, whichever library makes it.

A library's timeout applies to each read, so a peer that sends single bytes never reaches it. The call therefore
runs on a worker thread, whose sockets an audit hook records, and the caller shuts them down at the deadline.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from pondcast.domain.errors import PondcastError
from pondcast.notifications.interface import DeliveryError
from pondcast.notifications.redaction import redact_secrets
from pondcast.notifications.ssrf import block_private_addresses

# A name lookup cannot be interrupted, so its thread outlives the deadline until the resolver returns.
MAX_ABANDONED_THREADS_PER_URL = 4
# For protocols other than HTTP, such as SMTP, whose clients read a reply of any length.
MAX_RECEIVED_BYTES = 16 * 2**20
_POLL_SECONDS = 0.02
_TCP_INFO_BYTES_RECEIVED = slice(128, 136)  # `tcpi_bytes_received` in Linux's `struct tcp_info`


class _SocketRegistry:
    """Holds a duplicate of each socket of one call, since TLS detaches the original object."""

    def __init__(self) -> None:
        self._duplicates: list[tuple[int, socket.socket]] = []
        self._lock, self._is_closed = threading.Lock(), False

    def add_socket(self, original: socket.socket) -> None:
        with self._lock:
            if self._is_closed:
                raise TimeoutError("the call's deadline has passed")
            for descriptor, duplicate in self._duplicates.copy():
                with suppress(OSError):
                    if os.path.sameopenfile(descriptor, duplicate.fileno()):
                        continue
                # The library has closed this connection, and the duplicate would keep it open.
                self._duplicates.remove((descriptor, duplicate))
                duplicate.close()
            self._duplicates.append((original.fileno(), original.dup()))

    def count_received_bytes(self) -> int:
        with self._lock, suppress(OSError, AttributeError):
            infos = [
                item.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136) for _, item in self._duplicates
            ]
            return sum(int.from_bytes(info[_TCP_INFO_BYTES_RECEIVED], sys.byteorder) for info in infos)
        return 0

    def close_sockets(self) -> None:
        with self._lock:
            self._is_closed = True
            for _, duplicate in self._duplicates:
                with duplicate, suppress(OSError):
                    duplicate.shutdown(socket.SHUT_RDWR)


_current_registry = ContextVar[_SocketRegistry | None]("socket_registry", default=None)
_abandoned_threads = WeakKeyDictionary[threading.Thread, str]()
_abandoned_threads_lock = threading.Lock()


def run_outbound_call[Result](
    call: Callable[[], Result], url: str, trusted: bool, timeout_seconds: float
) -> Result:
    """Run `call` under the SSRF guard. Any failure is a DeliveryError without the secrets of `url`."""
    _install_audit_hook()
    with _abandoned_threads_lock:
        blocked_count = sum(thread.is_alive() for thread, key in _abandoned_threads.items() if key == url)
    if blocked_count >= MAX_ABANDONED_THREADS_PER_URL:
        raise DeliveryError(f"the request timed out: {blocked_count} earlier name lookups have not returned")
    registry, future = _SocketRegistry(), Future[Result]()

    def run_call() -> None:
        try:
            with block_private_addresses(trusted), _current_registry.set(registry):
                future.set_result(call())
        except Exception as error:
            cause = str(error) if isinstance(error, PondcastError) else f"the request failed: {error}"
            future.set_exception(DeliveryError(redact_secrets(cause, url)))

    thread = threading.Thread(target=run_call, name="outbound", daemon=True)
    deadline = time.monotonic() + timeout_seconds
    thread.start()
    try:
        while time.monotonic() < deadline:
            with suppress(TimeoutError):
                return future.result(_POLL_SECONDS)
            if registry.count_received_bytes() > MAX_RECEIVED_BYTES:
                raise DeliveryError(f"the server sent more than {MAX_RECEIVED_BYTES // 2**20} MiB")
        with _abandoned_threads_lock:
            _abandoned_threads[thread] = url
        raise DeliveryError(f"the request timed out after {timeout_seconds:g} seconds")
    finally:
        registry.close_sockets()


def is_outbound_call() -> bool:
    return _current_registry.get() is not None


@cache
def _install_audit_hook() -> None:
    def record_socket(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and (registry := _current_registry.get()):
            registry.add_socket(arguments[0])

    sys.addaudithook(record_socket)

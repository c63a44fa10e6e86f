"""Limits on the number, total size and age of the request bodies in flight."""

import asyncio
import time
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pondcast.services.api.state import get_credential

# A body up to this size needs no reservation, so stalled uploads never block a live reading.
SMALL_BODY_BYTES = 2**16
MAX_UPLOADS_PER_CREDENTIAL, MAX_UPLOADS = 16, 64
# The total of the reserved bytes, as a multiple of the route's maximum body size.
MAX_FULL_BODIES_PER_CREDENTIAL, MAX_FULL_BODIES = 4, 16
STALL_TIMEOUT_SECONDS = 30
MIN_BYTES_PER_SECOND = 500
MAX_AGE_SECONDS = 2 * 3600
_RETRY_HEADERS = {"Retry-After": "5"}


@dataclass(frozen=True, slots=True, eq=False)
class _Reservation:
    credential: str | None
    max_body_bytes: int  # separates readings, which are held in memory, from files, which are on disk
    size: int


class UploadLimitMiddleware:
    """Applies when a route reads the body. The routes that take large bodies authenticate before that."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._reservations: set[_Reservation] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        reservation: _Reservation | None = None
        received_bytes, is_complete = 0, False
        allowance_seconds: float = STALL_TIMEOUT_SECONDS
        deadline = time.monotonic() + MAX_AGE_SECONDS

        async def receive_with_limits() -> Message:
            nonlocal reservation, received_bytes, is_complete, allowance_seconds
            if is_complete:  # The caller is waiting for a disconnect.
                return await receive()
            reservation = reservation or self._reserve_capacity(scope, received_bytes)
            started_at = time.monotonic()
            try:
                async with asyncio.timeout(min(allowance_seconds, deadline - started_at)):
                    message = await receive()
            except TimeoutError:
                detail = (
                    f"the body stalled for {STALL_TIMEOUT_SECONDS} seconds, fell below {MIN_BYTES_PER_SECOND} "
                    f"bytes a second or took over {MAX_AGE_SECONDS // 3600} hours; nothing was stored"
                )
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            size, is_complete = len(message.get("body", b"")), not message.get("more_body")
            received_bytes += size
            # Waiting spends the allowance, and each byte refills it.
            allowance_seconds += size / MIN_BYTES_PER_SECOND - (time.monotonic() - started_at)
            allowance_seconds = min(allowance_seconds, STALL_TIMEOUT_SECONDS)
            return message

        try:
            await self._app(scope, receive_with_limits, send)
        finally:
            if reservation:
                self._reservations.remove(reservation)

    def _reserve_capacity(self, scope: Scope, received_bytes: int) -> _Reservation | None:
        max_body_bytes = scope[MAX_BODY_SIZE_SCOPE_KEY]
        declared_bytes = int(Headers(scope=scope).get("content-length", 0))
        # A body over the route's maximum gets a 413 instead.
        if not SMALL_BODY_BYTES < max(declared_bytes, received_bytes) <= max_body_bytes:
            return None
        size = declared_bytes if declared_bytes >= received_bytes else max_body_bytes
        reservation = _Reservation(get_credential(scope), max_body_bytes, size)
        all_uploads = [r for r in (*self._reservations, reservation) if r.max_body_bytes == max_body_bytes]
        own_uploads = [r for r in all_uploads if r.credential == reservation.credential]
        for status, owner, uploads, max_count, max_full_bodies in (
            (429, "this credential", own_uploads, MAX_UPLOADS_PER_CREDENTIAL, MAX_FULL_BODIES_PER_CREDENTIAL),
            (503, "the server", all_uploads, MAX_UPLOADS, MAX_FULL_BODIES),
        ):
            max_bytes = max_full_bodies * max_body_bytes
            if len(uploads) > max_count or sum(upload.size for upload in uploads) > max_bytes:
                limit = f"{max_count} uploads or {max_bytes // 2**20} MiB"
                raise HTTPException(status, f"{owner} is at its limit of {limit} in flight", _RETRY_HEADERS)
        self._reservations.add(reservation)
        return reservation

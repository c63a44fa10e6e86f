"""Outgoing HTTP requests, with a deadline, a limit on the response's size and the SSRF guard."""

import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

import httpx

from pondcast.notifications.deadline import run_outbound_call
from pondcast.notifications.interface import DeliveryError

TIMEOUT_SECONDS = 8
MAX_BODY_BYTES = 256 * 2**10
NO_COMPRESSION = {"Accept-Encoding": "identity"}
_GZIP_OR_ZLIB_WINDOW_BITS = 47
_get_ssl_context = cache(httpx.create_ssl_context)


def send_request(
    method: str,
    url: str,
    trusted: bool,
    *,
    content: bytes | None = None,
    headers: dict[str, str] | None = None,
    check_body: Callable[[bytes], None] = lambda _: None,
) -> None:
    """Return or raise DeliveryError within TIMEOUT_SECONDS. `check_body` may reject a 2xx response."""

    def exchange_request() -> None:
        # Connections are not reused, so that each one is checked. The library's timeout only has to be longer.
        with (
            httpx.Client(
                verify=_get_ssl_context(),
                timeout=2 * TIMEOUT_SECONDS,
                trust_env=trusted,
                headers=NO_COMPRESSION,
            ) as client,
            client.stream(method, url, content=content, headers=headers) as response,
        ):
            if not response.is_success:
                raise DeliveryError(f"the server returned HTTP {response.status_code}")
            check_body(read_limited_body(response.iter_raw(), response.headers.get("Content-Encoding")))

    run_outbound_call(exchange_request, url, trusted, TIMEOUT_SECONDS)


def read_limited_body(raw_chunks: Iterable[bytes], content_encoding: str | None) -> bytes:
    """The first MAX_BODY_BYTES. If the server compressed it unasked, one layer is decompressed up to that size."""
    body = bytearray()
    for chunk in raw_chunks:
        body += chunk[: MAX_BODY_BYTES - len(body)]
        if len(body) == MAX_BODY_BYTES:
            break
    if content_encoding:
        with suppress(zlib.error):
            return zlib.decompressobj(_GZIP_OR_ZLIB_WINDOW_BITS).decompress(body, MAX_BODY_BYTES)
    return bytes(body)

"""SSRF guard: an untrusted URL may not reach private addresses or local files.

Each socket is checked as it connects, which also covers redirects and DNS rebinding.
"""

import ipaddress
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pondcast.domain.alerting.channels import is_webhook
from pondcast.domain.errors import InvalidInputError

MAX_URL_LENGTH = 2000
# Apprise schemes that only make network requests. Others can run programs, read files or use the desktop.
_SELF_HOSTED_SCHEMES = frozenset((
    "json", "jsons", "form", "forms", "mailto", "mailtos", "ntfy", "ntfys", "gotify", "gotifys", "signal", "signals",
))  # fmt: skip
_HOSTED_SCHEMES = frozenset((
    "tgram", "wecombot", "dingtalk", "feishu", "lark", "slack", "discord", "whatsapp", "line", "pover",
    "pushplus", "schan", "twilio", "vonage", "nexmo", "plivo", "sinch", "msg91", "msgbird", "clicksend",
    "clickatell", "exotel", "atalk", "mailgun", "sendgrid", "pagerduty", "opsgenie",
))  # fmt: skip
_SAFE_OPTIONS = frozenset((
    "to", "from", "user", "pass", "smtp", "name", "cc", "bcc", "mode", "method", "format", "priority",
    "sound", "region", "topic", "secret",
))  # fmt: skip
_OWNER_HINT = "only the server's owner can allow that"
_NAT64_NETWORK = ipaddress.IPv6Network("64:ff9b::/96")
_is_guarded = ContextVar("guarded", default=False)


class PrivateAddressError(OSError):
    pass


def validate_url(url: str, trusted: bool) -> None:
    try:
        parts = urlsplit(url) if is_webhook(url) or not trusted else None
        if len(url) > MAX_URL_LENGTH or not url.isprintable() or "://" not in url:
            raise ValueError
        if parts and is_webhook(url) and not (parts.hostname and parts.port != 0):
            raise ValueError
    except ValueError:
        raise InvalidInputError("url is neither an http(s):// URL nor an Apprise URL") from None
    if trusted or parts is None:
        return
    if not is_webhook(url):
        if parts.scheme not in _SELF_HOSTED_SCHEMES | _HOSTED_SCHEMES:
            raise InvalidInputError(f"{parts.scheme}:// can access local resources; {_OWNER_HINT}")
        # Apprise also separates options with a semicolon, and reads past a "#".
        query = url.partition("?")[2].replace(";", "&")
        if unsafe := {name for name, _ in parse_qsl(query, keep_blank_values=True)} - _SAFE_OPTIONS:
            raise InvalidInputError(f"option {min(unsafe)[:40]!r} could name a local file; {_OWNER_HINT}")
    if is_webhook(url) or parts.scheme in _SELF_HOSTED_SCHEMES:
        # Fails early. A host name that does not resolve yet is checked at connection time.
        with suppress(socket.gaierror, UnicodeError):
            for *_, address in socket.getaddrinfo(parts.hostname, None):
                if not is_public_address(str(address[0])):
                    raise InvalidInputError(f"{parts.hostname} resolves to a private address; {_OWNER_HINT}")


def validate_heartbeat_url(url: str, trusted: bool) -> None:
    if not is_webhook(url):
        raise InvalidInputError("the heartbeat URL must start with http:// or https://")
    validate_url(url, trusted)


def is_public_address(address: str) -> bool:
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, ipaddress.IPv6Address):
        nat64 = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64_NETWORK else None
        ip = ip.ipv4_mapped or ip.sixtofour or nat64 or ip
    return ip.is_global and not ip.is_multicast


@contextmanager
def block_private_addresses(trusted: bool) -> Iterator[None]:
    if not trusted:
        _install_audit_hook()
    with _is_guarded.set(not trusted):
        yield


@cache
def _install_audit_hook() -> None:
    def check_socket_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.sendto") and _is_guarded.get():
            address = arguments[1]
            if not isinstance(address, tuple) or not is_public_address(address[0]):
                raise PrivateAddressError(f"the address is private; {_OWNER_HINT}")

    sys.addaudithook(check_socket_event)

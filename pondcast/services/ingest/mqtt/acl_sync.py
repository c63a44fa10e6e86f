"""Mosquitto's password and ACL files, written from the store."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pondcast.domain.auth import Gateway, Grant, hash_mosquitto_secret
from pondcast.protocols.mqtt.topics import BRIDGE_STATE_FILTER, build_gateway_topic
from pondcast.protocols.mqtt.url import BrokerUrl
from pondcast.runtime.atomic_file import write_file_atomically


def save_sharing_marker(directory: Path, is_shared: bool) -> None:
    """Mosquitto loses shared subscriptions on a restart, so with this marker run.sh admits only the server."""
    if not is_shared:
        (directory / "sharing").unlink(missing_ok=True)
    elif not (directory / "sharing").exists():
        write_file_atomically(directory / "sharing", b"")


def ensure_slot_logins(directory: Path, url: BrokerUrl, slot_logins: Sequence[str]) -> None:
    """Adds no other login. A session would fall back to that of `url` if it existed before its own."""
    passwords = directory / "passwords"
    if not passwords.exists() or not passwords.read_text().startswith(
        f"{slot_logins[0]}:{_hash_server_secret(url)}"
    ):
        _write_files(directory, *_build_server_lines(url, slot_logins))


def write_logins(
    directory: Path,
    url: BrokerUrl,
    slot_logins: Sequence[str],
    gateways: Sequence[Gateway],
    grants: Sequence[Grant],
) -> None:
    passwords, rules = _build_server_lines(url, [*slot_logins, url.username])
    grant_rules: dict[int, list[str]] = {}
    # An external broker does not report the publisher, so a shared topic serves only its first gateway.
    for grant in reversed({grant.topic: grant for grant in reversed(grants)}.values()):
        grant_rules.setdefault(grant.gateway_id, []).append(f"topic write {grant.topic}")
    for gateway in gateways:
        if gateway.name != url.username:
            passwords.append(f"{gateway.name}:{gateway.mosquitto_hash}")
            rules += [f"user {gateway.name}", f"topic readwrite {build_gateway_topic(gateway.name, '#')}"]
            rules += [f"topic write {BRIDGE_STATE_FILTER}", *grant_rules.get(gateway.id, [])]
    _write_files(directory, passwords, rules)


def _build_server_lines(url: BrokerUrl, names: Sequence[str]) -> tuple[list[str], list[str]]:
    secret_hash, rules = _hash_server_secret(url), ("topic readwrite #", f"topic read {BRIDGE_STATE_FILTER}")
    return [f"{name}:{secret_hash}" for name in names], [
        line for name in names for line in (f"user {name}", *rules)
    ]


def _write_files(directory: Path, passwords: Sequence[str], rules: Sequence[str]) -> None:
    # The ACL is written first: a login without its rule would have its readings acknowledged and dropped.
    for path, lines in ((directory / "acl", rules), (directory / "passwords", passwords)):
        content = "".join(f"{line}\n" for line in lines).encode()
        if not path.exists() or path.read_bytes() != content:
            write_file_atomically(path, content)


def _hash_server_secret(url: BrokerUrl) -> str:
    # The salt is fixed, so that the file changes, and Mosquitto reloads, only when a login changes.
    salt = hashlib.sha256(url.username.encode()).digest()[:12]
    return hash_mosquitto_secret(url.password, salt)

"""Validation of names and settings. A name is returned with its whitespace normalized."""

import re
from collections.abc import Collection

from pondcast.domain.errors import InvalidInputError

MAX_NAME_LENGTH = 64
_TOPIC_SAFE = re.compile(r"\w[\w.-]*")


def validate_name(kind: str, name: str) -> str:
    normalized = " ".join(name.split())
    # A name of dots alone would be dropped from a URL path.
    if len(name.strip()) > MAX_NAME_LENGTH or not normalized.isprintable() or not normalized.strip("."):
        raise InvalidInputError(
            f"a {kind}'s name must be 1 to {MAX_NAME_LENGTH} printable characters, got {name[:80]!r}"
        )
    return normalized


def validate_path_name(kind: str, name: str) -> str:
    if "/" in name:
        raise InvalidInputError(f"a {kind}'s name cannot contain a slash, got {name[:80]!r}")
    return validate_name(kind, name)


def validate_gateway_name(name: str) -> str:
    """The name becomes an MQTT username and a topic level."""
    if not _TOPIC_SAFE.fullmatch(name := validate_name("gateway", name)):
        raise InvalidInputError(
            f"a gateway's name takes only letters, digits, '_', '.' and '-', got {name!r}"
        )
    return name


def validate_range(parameter: str, value: float, minimum: float, maximum: float) -> None:
    if not minimum <= value <= maximum:
        raise InvalidInputError(f"{parameter} must be between {minimum} and {maximum}, got {value:g}")


def validate_choice(parameter: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InvalidInputError(f"{parameter} must be one of {', '.join(choices)}, got {value[:40]!r}")


def sanitize_text(text: str) -> str:
    """Replace unprintable characters, so that untrusted text is safe in a database, a log and a terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)

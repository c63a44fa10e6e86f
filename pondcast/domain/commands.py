"""A command to an actuator, independent of the protocol that carries it."""

from dataclasses import dataclass
from datetime import tzinfo

from pondcast.domain.control import Actuator


@dataclass(frozen=True, slots=True, kw_only=True)
class Command:
    actuator: Actuator  # has the command's ID, issue time and desired state
    gateway: str
    pond: str | None
    zone: tzinfo
    hold_seconds: int

"""Commands to actuators, and gateways' confirmations of them."""

import msgspec

from pondcast.domain.commands import Command
from pondcast.domain.control import COMMAND_TTL_SECONDS, Confirmation
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import format_time
from pondcast.protocols.payloads.lenient_json import parse_json
from pondcast.protocols.payloads.native import parse_name


def encode_command(command: Command) -> bytes:
    actuator, zone = command.actuator, command.zone
    return msgspec.json.encode(
        {
            "id": actuator.command_id,
            "actuator": actuator.name,
            "kind": actuator.kind,
            "pond": command.pond,
            "on": actuator.wanted,
            "issued_at": format_time(actuator.commanded_at, zone),
            "expires_at": format_time(actuator.commanded_at + COMMAND_TTL_SECONDS, zone),
            "hold_seconds": command.hold_seconds,
            "fallback": actuator.safe_state,
        }
    )


def decode_confirmation(payload: bytes) -> Confirmation:
    item = parse_json(payload)
    if not isinstance(item, dict) or item.get("on") not in (True, False) or not item.get("actuator"):
        raise InvalidInputError('a confirmation must look like {"id": "…", "actuator": "NAME", "on": true}')
    actuator, command_id = parse_name("actuator", item["actuator"]), parse_name("id", item.get("id"))
    return Confirmation(actuator, bool(item["on"]), command_id or None)

"""The gateway's relays: a reference implementation of the command protocol."""

from datetime import UTC

import msgspec

from pondcast.domain.times import parse_time
from pondcast.gateway_sim.farm import SimulatedFarm


class Command(msgspec.Struct):
    id: str
    actuator: str
    kind: str
    pond: str | None
    on: bool
    expires_at: str
    hold_seconds: int
    fallback: bool


class Relays:
    def __init__(self, farm: SimulatedFarm) -> None:
        self._farm = farm
        self._commands: dict[str, tuple[Command, float]] = {}

    def obey(self, payload: bytes, now: float) -> bytes | None:
        """Return the confirmation, or None if the command has expired or names an unknown pond."""
        command = msgspec.json.decode(payload, type=Command)
        if now > parse_time(command.expires_at, UTC) or command.pond not in (None, *self._farm.names):
            return None
        self._commands[command.actuator] = command, now + command.hold_seconds
        self.update_outputs(now)
        return msgspec.json.encode({"id": command.id, "actuator": command.actuator, "on": command.on})

    def update_outputs(self, now: float) -> None:
        """Set the farm's actuators. A command that was not renewed within its hold time applies its fallback."""
        switches = {"aerator": self._farm.aerators, "heater": self._farm.heaters, "pump": self._farm.pumps}
        running: dict[tuple[str, str], bool] = {}
        for command, hold_until in self._commands.copy().values():
            if command.pond is not None:
                on = command.on if now < hold_until else command.fallback
                running[command.kind, command.pond] = on or running.get((command.kind, command.pond), False)
        for (kind, pond), on in running.items():
            switches[kind][self._farm.names.index(pond)] = on

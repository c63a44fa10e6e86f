"""The interfaces that a protocol implements, for messages in and for commands out."""

from typing import Protocol

from pondcast.domain.commands import Command


class Connector(Protocol):
    """Submits messages to the `IngestQueue`, and acknowledges each after its commit."""

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def reconcile_state(self, reload: bool) -> str:
        """Returns the health detail, or raises while messages cannot arrive.

        It is called several times a second, with `reload` set if gateways or grants may have changed.
        """


class CommandTransport(Protocol):
    def send_command(self, command: Command) -> None:
        """Never blocks. Delivery is best effort, since a command is resent until it is confirmed."""

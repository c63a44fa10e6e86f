"""Runs any version of pondcast from its source tree, through the CLI only."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from testkit.network import reserve_port
from testkit.postgres import create_temporary_database
from testkit.processes import Server
from testkit.stack import SITE, start_mosquitto

# Runs many commands in one interpreter, and prints the list of their outputs.
_BATCH_SCRIPT = """
import json, pathlib, sys
import pondcast.cli
from typer.testing import CliRunner
assert pathlib.Path(pondcast.__file__).is_relative_to(sys.argv[1]), f"imported {pondcast.__file__}"
outputs = []
for arguments in json.load(sys.stdin):
    result = CliRunner().invoke(pondcast.cli.app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{arguments}: {result.stderr}"
    outputs.append(result.stdout.strip())
print(json.dumps(outputs))
"""


class Deployment:
    """The embedded broker and SQLite or, given `server_url`, Mosquitto and a database on that server."""

    def __init__(self, source_root: Path, server_url: str | None, cleanup: ExitStack) -> None:
        self._source_root = source_root
        self.directory = Path(cleanup.enter_context(TemporaryDirectory()))
        self.database_url = cleanup.enter_context(create_temporary_database(server_url))
        self.mqtt_port = reserve_port()
        # Only an editable checkout would otherwise have cached bytecode.
        ignored_prefixes = ("PONDCAST_", "PYTHONDONTWRITEBYTECODE")
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(ignored_prefixes)
        }
        environment |= {"PYTHONPATH": str(source_root), "PONDCAST_DATA": str(self.directory / "data")}
        self._broker_options = ["--mqtt", f"127.0.0.1:{self.mqtt_port}"]
        if self.database_url:
            environment["PONDCAST_DATABASE"] = self.database_url
            mosquitto, self._broker_options = start_mosquitto(self.directory, self.mqtt_port, source_root)
            cleanup.callback(mosquitto.kill)
        self._popen_options = {"cwd": self.directory, "env": environment}

    def run_commands(self, commands: Sequence[Sequence[object]]) -> list[str]:
        """Returns the standard output of each command."""
        batch = json.dumps([list(map(str, command)) for command in commands])
        command = [sys.executable, "-c", _BATCH_SCRIPT, self._source_root]
        return json.loads(subprocess.check_output(command, input=batch, text=True, **self._popen_options))

    def add_farms(self, names: Sequence[str]) -> dict[str, str]:
        """Each farm gets a gateway of the same name. Returns the gateways' secrets."""
        site = ["--latitude", SITE.latitude, "--longitude", SITE.longitude, "--timezone", SITE.timezone]
        commands = [["farm", "add", name, *site] for name in names]
        commands += [["gateway", "add", name, "--farm", name] for name in names]
        return dict(zip(names, self.run_commands(commands)[len(names) :], strict=True))

    @contextmanager
    def run_server(self, services: str) -> Iterator[Server]:
        command = [sys.executable, "-m", "pondcast", "serve", "--only", services, *self._broker_options]
        server = Server(command, self.directory / "serve.log", **self._popen_options)
        try:
            yield server.wait_until_healthy()
            server.stop()
        finally:
            server.kill()


@contextmanager
def create_deployment(source_root: Path, server_url: str | None = None) -> Iterator[Deployment]:
    with ExitStack() as cleanup:
        yield Deployment(source_root, server_url, cleanup)

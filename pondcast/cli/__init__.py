"""The `pondcast` command. Heavy modules are imported lazily, so that --help is fast."""

import os
import sys
from typing import Annotated

from typer import Exit, Option

from pondcast import __version__
from pondcast.cli import actuator, alert, channel, device, farm, files, gateway, pond, serve, token
from pondcast.cli.backtest import run_backtest
from pondcast.cli.maintenance import create_backup, restore_backup, run_doctor
from pondcast.cli.options import CommandGroup
from pondcast.cli.simulate import simulate_gateway
from pondcast.domain.errors import PondcastError

app = CommandGroup("Watches fish and shrimp ponds, forecasts their oxygen, and wakes the farmer in time.")
app.command("demo")(serve.serve_demo)
app.command("serve")(serve.serve_farms)
app.command("simulate")(simulate_gateway)
app.command("import")(files.import_readings)
app.command("export")(files.export_readings)
app.command("backtest")(run_backtest)
app.command("backup")(create_backup)
app.command("restore")(restore_backup)
app.command("doctor")(run_doctor)
for module in (farm, pond, gateway, device, token, channel, actuator, alert):
    app.add_typer(module.app, name=module.__name__.rpartition(".")[2])


def _print_version(requested: bool) -> None:
    if requested:
        print(f"pondcast {__version__}")
        raise Exit


_VERSION = Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")


@app.callback()
def _parse_global_options(version: Annotated[bool, _VERSION] = False) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="pondcast")
    except PondcastError as error:
        sys.exit(f"pondcast: {error}")
    except OSError as error:
        sys.exit(f"pondcast: {error.filename}: {error.strerror}" if error.filename else f"pondcast: {error}")
    except Exception as error:
        if os.environ.get("PONDCAST_DEBUG"):
            raise
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        sys.exit(f"pondcast: {type(error).__name__}: {cause} (set PONDCAST_DEBUG=1 for the traceback)")

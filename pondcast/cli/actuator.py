"""`pondcast actuator`."""

from typing import Annotated, Literal

from typer import Argument, Option

from pondcast.application.context import FarmContext
from pondcast.cli.options import AsJson, CommandGroup, GatewayName, Name
from pondcast.cli.output import print_message, print_views
lazy from pondcast.application import actuators
lazy from pondcast.domain.control import ActuatorKind

app = CommandGroup("Add and switch aerators, heaters, pumps and sirens.")


@app.add_command("add")
def add_actuator(
    context: FarmContext,
    name: Name,
    gateway: GatewayName,
    kind: Annotated[Literal["aerator", "heater", "pump", "siren"], Option()] = "aerator",
    pond: Annotated[str | None, Option(metavar="NAME", help="For all but a siren.")] = None,
    min_run_minutes: Annotated[float, Option(metavar="N")] = 30,
    min_rest_minutes: Annotated[float, Option(metavar="N")] = 5,
) -> None:
    """Add a machine that a gateway can switch."""
    new = actuators.NewActuator(name, ActuatorKind(kind), gateway, pond, min_run_minutes, min_rest_minutes)
    actuators.create_actuator(context, new)
    if not context.farm.control and kind != "siren":
        command = f"pondcast farm set {context.farm.name} --control"
        print_message(f"Control is off, so nothing is switched yet. Turn it on: {command}")


@app.add_command("list")
def list_actuators(context: FarmContext, as_json: AsJson = False) -> None:
    """List actuators, with their desired and reported states."""
    columns = "name kind pond gateway wanted reported confirmed manual_until reason"
    print_views(actuators.list_actuators(context), as_json, columns)


@app.add_command("switch")
def switch_actuator(
    context: FarmContext,
    name: Name,
    state: Annotated[Literal["on", "off", "auto"], Argument()],
    minutes: Annotated[float, Option(metavar="N", help="The rules apply again after this long.")] = 60,
) -> None:
    """Switch an actuator manually."""
    actuators.switch_actuator(context, name, None if state == "auto" else state == "on", minutes)


@app.add_command("remove")
def remove_actuator(context: FarmContext, name: Name) -> None:
    """Remove an actuator."""
    actuators.delete_actuator(context, name)

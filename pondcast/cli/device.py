"""`pondcast device`."""

from typing import Annotated

from typer import Option

from pondcast.application.context import FarmContext
from pondcast.cli.options import (
    AsJson,
    CommandGroup,
    GatewayName,
    Name,
    open_gateway_farm,
    parse_number,
    parse_pairs,
)
from pondcast.cli.output import print_message, print_views
from pondcast.domain.errors import InvalidInputError
lazy from pondcast.application import devices

app = CommandGroup("Map sensors that send their vendor's format to ponds.")
Pairs = list[str] | None


@app.add_command("list")
def list_devices(context: FarmContext, as_json: AsJson = False) -> None:
    """List devices, with their unknown numeric fields and the fields of their pending reports."""
    columns = "gateway name mapped pond probe fields units offsets unknown_fields waiting last_waiting"
    print_views(devices.list_devices(context), as_json, columns)


@app.add_command("map", context=open_gateway_farm)
def map_device(
    context: FarmContext,
    name: Name,
    gateway: GatewayName,
    pond: Annotated[str | None, Option(metavar="NAME")] = None,
    weather: Annotated[bool, Option("--weather", help="It is a weather station, in no pond.")] = False,
    probe: Annotated[str, Option(metavar="NAME", help="Default: the device's name.")] = "",
    field: Annotated[
        Pairs, Option(metavar="PATH=QUANTITY", help="Or PATH=time or PATH=ignore. Usual names need none.")
    ] = None,
    unit: Annotated[Pairs, Option(metavar="QUANTITY=UNIT", help="Such as water_temp=F or ph=0.01.")] = None,
    offset: Annotated[Pairs, Option(metavar="QUANTITY=N", help="Added after the conversion.")] = None,
    replace: Annotated[
        bool,
        Option("--replace", help="Discard the stored fields, units and offsets instead of adding to them."),
    ] = False,
) -> None:
    """Create or extend a device's mapping, and store the readings of its pending reports."""
    if (pond is None) != weather:
        raise InvalidInputError("give either --pond NAME or --weather")
    fields, units = parse_pairs("--field", field), parse_pairs("--unit", unit)
    offsets = {key: parse_number("--offset", text) for key, text in parse_pairs("--offset", offset).items()}
    mapping = devices.DeviceMapping(pond=pond, probe=probe, fields=fields, units=units, offsets=offsets)
    reading_count = devices.map_device(context, gateway, name, mapping, "update" if replace else "merge")
    print_message(f"Mapped {name}. Readings stored from pending reports: {reading_count}.")


@app.add_command("remove", context=open_gateway_farm)
def remove_device(context: FarmContext, name: Name, gateway: GatewayName) -> None:
    """Delete a device's mapping and its pending reports."""
    devices.delete_device(context, gateway, name)

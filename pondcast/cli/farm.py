"""`pondcast farm`."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pondcast.application.context import FarmContext
from pondcast.cli import options
from pondcast.cli.options import AsJson, CommandGroup, Name, Yes, build_changes, open_database, parse_number
from pondcast.cli.output import print_message, print_views
from pondcast.domain.alerting.thresholds import DEFAULT_SPECIES, SPECIES
from pondcast.domain.farms import Farm
lazy from pondcast.application import farms

if TYPE_CHECKING:
    from pondcast.store.database import Database

app = CommandGroup("Add, list, change and remove farms.")
SPECIES_HELP = f"Sets the thresholds: {', '.join(SPECIES)}."
_LANGUAGE = Option(metavar="en|zh", help="Of notifications.")
_ALTITUDE = Option(metavar="METRES", help="For the air pressure.")
_HEARTBEAT = Option(metavar="URL", help="Called each minute, to detect an outage; or off.")
_OUTLOOK_AT = Option(metavar="HH:MM", help="Time of the evening outlook; or off.")
_CONTROL = Option(help="Whether pondcast may switch aerators, heaters and pumps.")
_SILENT_MINUTES = Option(metavar="N", help="Timeout of a silence alert; or auto.")


@app.add_command("add", store=open_database)
def add_farm(
    store: Database,
    name: Name,
    latitude: Annotated[float, Option(metavar="LAT", help="Degrees north.")],
    longitude: Annotated[float, Option(metavar="LON", help="Degrees east.")],
    timezone: Annotated[str, Option(metavar="ZONE", help="Such as Asia/Kolkata.")],
    species: Annotated[str, Option(metavar="NAME", help=SPECIES_HELP)] = DEFAULT_SPECIES,
    language: Annotated[str, _LANGUAGE] = "en",
    altitude: Annotated[float, _ALTITUDE] = 0,
    heartbeat: Annotated[str | None, _HEARTBEAT] = None,
) -> None:
    """Add a farm."""
    url = None if heartbeat in ("", "off") else heartbeat
    settings = name, latitude, longitude, timezone, species, language, altitude
    farm = Farm(*settings, heartbeat_url=url, heartbeat_trusted=True, created_at=int(time.time()))
    view = farms.build_farm_view(store, farms.create_farm(store, farm), farm.created_at)
    print_message(
        "\n".join(
            [
                f"Added farm {name}.",
                *(text for code, text in view.warnings.items() if code != "no_alert_service"),
            ]
        )
    )


@app.add_command("list", store=open_database)
def list_farms(store: Database, as_json: AsJson = False) -> None:
    """List the farms, with their setup warnings."""
    columns = "name latitude longitude timezone species language control outlook_at warnings"
    print_views(
        farms.list_farms(store, int(time.time())), as_json, columns, warnings=lambda view: list(view.warnings)
    )


@app.add_command("set")
def update_farm(
    context: FarmContext,
    farm: Name,
    latitude: Annotated[float | None, Option(metavar="LAT")] = None,
    longitude: Annotated[float | None, Option(metavar="LON")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE")] = None,
    species: Annotated[str | None, Option(metavar="NAME", help=SPECIES_HELP)] = None,
    language: Annotated[str | None, _LANGUAGE] = None,
    altitude: Annotated[float | None, _ALTITUDE] = None,
    heartbeat: Annotated[str | None, _HEARTBEAT] = None,
    outlook_at: Annotated[str | None, _OUTLOOK_AT] = None,
    control: Annotated[bool | None, _CONTROL] = None,
    escalate_minutes: Annotated[float | None, Option(metavar="N", help="Delay between steps.")] = None,
    silent_minutes: Annotated[str | None, _SILENT_MINUTES] = None,
) -> None:
    """Change a farm."""
    changes = build_changes(
        farms.FarmChanges,
        latitude=latitude,
        longitude=longitude,
        timezone=timezone,
        species=species,
        language=language,
        altitude=altitude,
        control=control,
        escalate_minutes=escalate_minutes,
    )
    if heartbeat is not None:
        changes["heartbeat_url"] = None if heartbeat == "off" else heartbeat
    if outlook_at is not None:
        changes["outlook_at"] = None if outlook_at == "off" else outlook_at
    if silent_minutes is not None:
        is_auto = silent_minutes == "auto"
        changes["silent_minutes"] = None if is_auto else parse_number("--silent-minutes", silent_minutes)
    farms.update_farm(context, options.require_changes(changes))


@app.add_command("remove")
def remove_farm(context: FarmContext, farm: Name, yes: Yes = False) -> None:
    """Remove a farm with all of its data."""
    options.require_confirmation(f"farm {farm}", yes)
    farms.delete_farm(context)

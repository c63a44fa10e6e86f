"""`pondcast pond`."""

from typing import Annotated

from typer import Option

from pondcast.application.context import FarmContext
from pondcast.cli.farm import SPECIES_HELP
from pondcast.cli.options import (
    AsJson,
    CommandGroup,
    Name,
    Yes,
    build_changes,
    parse_number,
    parse_pairs,
    require_changes,
    require_confirmation,
)
from pondcast.cli.output import print_views
from pondcast.domain.alerting.thresholds import THRESHOLD_NAMES
lazy from pondcast.application import ponds
lazy from pondcast.application.schemas.ponds import LatestValue
lazy from pondcast.domain.readings.reading import LAB_PROBE

app = CommandGroup("List ponds, and set their thresholds. A pond's first reading creates it.")
_THRESHOLD_HELP = f"Repeatable; NAME=preset reverts it. Names: {', '.join(THRESHOLD_NAMES)}."


@app.add_command("list")
def list_ponds(context: FarmContext, as_json: AsJson = False) -> None:
    """List each pond's current state. --json includes every threshold."""
    print_views(
        ponds.list_ponds(context),
        as_json,
        "name status do measured_at low_tonight risk do_levels unmonitored do_note alerts",
        do=lambda view: getattr(view.latest.get("do"), "value", None),
        measured_at=lambda view: getattr(view.latest.get("do"), "time", None),
        low_tonight=lambda view: view.tonight and view.tonight.low,
        risk=lambda view: view.tonight and f"{view.tonight.risk:.0%}",
        do_levels=lambda view: f"{view.thresholds.do_warning:g}/{view.thresholds.do_critical:g}",
        do_note=lambda view: _get_value_note(view.latest.get("do")),
        alerts=lambda view: [alert.kind for alert in view.alerts],
    )


def _get_value_note(latest: LatestValue | None) -> str | None:
    """Why the value is not a live reading."""
    if latest is None:
        return None
    if latest.probe == LAB_PROBE:
        return "sample"
    return "suspect" if latest.suspect else "stale" if latest.stale else None


@app.add_command("set")
def update_pond(
    context: FarmContext,
    name: Name,
    species: Annotated[
        str | None, Option(metavar="NAME", help=f"{SPECIES_HELP} Or farm, to inherit.")
    ] = None,
    threshold: Annotated[list[str] | None, Option(metavar="NAME=LEVEL", help=_THRESHOLD_HELP)] = None,
    salinity: Annotated[float | None, Option(metavar="PPT", help="Used where no sensor gives it.")] = None,
    probe_compensates: Annotated[
        bool | None, Option(help="Whether the DO probe corrects for salinity.")
    ] = None,
    empty: Annotated[bool | None, Option("--empty/--stocked", help="An empty pond raises no alerts.")] = None,
) -> None:
    """Change a pond."""
    changes = build_changes(
        ponds.PondChanges, salinity=salinity, probe_compensates=probe_compensates, empty=empty
    )
    if species is not None:
        changes["species"] = None if species == "farm" else species
    if threshold:
        changes["thresholds"] = {
            key: None if text == "preset" else parse_number("--threshold", text)
            for key, text in parse_pairs("--threshold", threshold).items()
        }
    ponds.update_pond(context, name, require_changes(changes))


@app.add_command("shelve")
def shelve_pond(
    context: FarmContext,
    name: Name,
    minutes: Annotated[float, Option(metavar="N", help="At most a day; 0 ends it.")] = 60,
) -> None:
    """Suppress a pond's alerts, as when its probe is cleaned.

    No rule starts a machine in the first hour. After it the aerators run until the shelving ends.
    """
    view = ponds.shelve_pond(context, name, minutes)
    if view.aerators_start_at:
        print(f"THE AERATORS START AT {view.aerators_start_at}. Be out of the water by then.")
    print(f"Pond {name} is {f'shelved until {view.shelved_until}' if view.shelved_until else 'not shelved'}.")
    if context.farm.control and view.actuators and not view.aerators_start_at:
        warning = "No machine starts before then. Afterwards, one" if view.shelved_until else "A machine"
        print(f"{warning} may start at once.")


@app.add_command("retire-probe")
def retire_probe(
    context: FarmContext,
    name: Name,
    probe: Annotated[str, Option(metavar="NAME", help="Default: the probe that has no name.")] = "",
) -> None:
    """Stop monitoring a probe until its next reading."""
    ponds.retire_probe(context, name, probe)


@app.add_command("remove")
def remove_pond(context: FarmContext, name: Name, yes: Yes = False) -> None:
    """Remove a pond with its readings. After a harvest, use `pond set --empty`."""
    require_confirmation(f"pond {ponds.get_pond(context, name).name}", yes)
    ponds.delete_pond(context, name)

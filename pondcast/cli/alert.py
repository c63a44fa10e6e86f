"""`pondcast alert`."""

from typing import Annotated

from typer import Argument, Option

from pondcast.application.context import FarmContext
from pondcast.cli.options import AsJson, CommandGroup
from pondcast.cli.output import print_views
lazy from pondcast.application import alerts

app = CommandGroup("List and acknowledge alerts.")
AlertId = Annotated[int, Argument(metavar="ID")]


@app.add_command("list")
def list_alerts(
    context: FarmContext,
    only_open: Annotated[bool, Option("--open", help="Exclude cleared alerts.")] = False,
    limit: Annotated[int, Option(min=1, max=100_000, metavar="N")] = 50,
    as_json: AsJson = False,
) -> None:
    """List alerts, newest first."""
    views = alerts.list_alerts(context, limit, is_open=only_open or None)
    print_views(views, as_json, "id kind severity raised_at acknowledged_by cleared_at text")


@app.add_command("history")
def show_history(context: FarmContext, id: AlertId) -> None:
    """Show an alert's notifications, escalations and acknowledgements."""
    print_views(alerts.list_alert_history(context, id), False, "time event who detail")


@app.add_command("acknowledge")
def acknowledge_alert(context: FarmContext, id: AlertId) -> None:
    """Acknowledge an alert, which stops its escalation."""
    alerts.acknowledge_alerts(context, [id])

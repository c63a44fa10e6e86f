"""`pondcast gateway`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pondcast.application.context import FarmContext
from pondcast.cli.options import AnyFarm, AsJson, CommandGroup, Name, open_database, open_gateway_farm
from pondcast.cli.output import print_message, print_views
from pondcast.domain.validation import sanitize_text
lazy from pondcast.application import farms, gateways

if TYPE_CHECKING:
    from pondcast.store.database import Database

app = CommandGroup("Manage gateway logins, and inspect what gateways send.")
Topic = Annotated[str, Argument(metavar="TOPIC", help="An MQTT filter, such as tele/pond7/#.")]


@app.add_command("add")
def add_gateway(context: FarmContext, name: Name) -> None:
    """Add a gateway, and print its secret once."""
    print(gateways.create_gateway(context, name))


@app.add_command("list")
def list_gateways(context: FarmContext, as_json: AsJson = False) -> None:
    """List a farm's gateways."""
    print_views(
        gateways.list_gateways(context),
        as_json,
        "name topics last_heard outcome",
        last_heard=lambda view: view.last_message and view.last_message.received_at,
        outcome=lambda view: view.last_message and view.last_message.outcome,
    )


@app.add_command("show", context=open_gateway_farm)
def show_gateway(context: FarmContext, gateway: Name) -> None:
    """Show a gateway's last message and its outcome."""
    if (message := gateways.get_gateway(context, gateway).last_message) is None:
        print_message(f"Gateway {gateway} has sent nothing yet.")
        return
    print(f"received: {message.received_at}\ntopic:    {message.topic}\noutcome:  {message.outcome}")
    print(f"payload:  {sanitize_text(message.payload)}")


@app.add_command("rejected", store=open_database)
def list_rejected(
    store: Database,
    farm: AnyFarm = None,
    limit: Annotated[int, Option(min=1, metavar="N")] = 20,
    as_json: AsJson = False,
) -> None:
    """List rejected messages, newest first. --json includes the full payloads."""
    views = gateways.list_rejected_messages(store, farms.get_farm(store, farm) if farm else None, limit)
    columns = "received_at gateway topic outcome payload"
    print_views(views, as_json, columns, payload=lambda view: view.payload[:80])


@app.add_command("grant", context=open_gateway_farm)
def grant_topic(context: FarmContext, gateway: Name, topic: Topic) -> None:
    """Let a gateway publish to the topics that its format needs."""
    if gateways.grant_topic(context, gateway, topic):
        print_message("Another gateway has this topic too. That works with the embedded broker only.")


@app.add_command("revoke", context=open_gateway_farm)
def revoke_topic(context: FarmContext, gateway: Name, topic: Topic) -> None:
    """Revoke a granted topic."""
    gateways.revoke_topic(context, gateway, topic)


@app.add_command("rotate", context=open_gateway_farm)
def rotate_secret(context: FarmContext, gateway: Name) -> None:
    """Print a new secret. The old one stops working, and its connections are closed."""
    print(gateways.rotate_gateway_secret(context, gateway))


@app.add_command("remove", context=open_gateway_farm)
def remove_gateway(context: FarmContext, gateway: Name) -> None:
    """Remove a gateway with its devices and actuators. Its readings are kept."""
    gateways.delete_gateway(context, gateway)

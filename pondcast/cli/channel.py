"""`pondcast channel`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pondcast.application.context import FarmContext
from pondcast.cli.options import AsJson, CommandGroup, Name, build_changes, open_farm, require_changes
from pondcast.cli.output import print_message, print_views
from pondcast.domain.alerting.channels import is_webhook
from pondcast.domain.errors import PondcastError
lazy from pondcast.application import channels, farms

if TYPE_CHECKING:
    from pondcast.application.channels import ChannelChanges

app = CommandGroup("Choose who is notified of alerts, and in what order.")


@contextmanager
def parse_channel_options(
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Shown in an alert's history.")] = None,
    step: Annotated[int | None, Option(metavar="N", help="Lower steps are notified first.")] = None,
    language: Annotated[str | None, Option(metavar="en|zh", help="Default: the farm's.")] = None,
    per_minute: Annotated[int | None, Option(metavar="N", help="The service's rate limit.")] = None,
) -> Iterator[ChannelChanges]:
    yield build_changes(
        channels.ChannelChanges, name=name, step=step, language=language, per_minute=per_minute
    )


@app.add_command("add", settings=parse_channel_options, context=open_farm)
def add_channel(
    context: FarmContext,
    url: Annotated[str, Argument(metavar="URL", help="An Apprise URL, or http(s):// for a JSON webhook.")],
    settings: ChannelChanges,
) -> None:
    """Add a channel, by default as the last step. For a webhook, print its signing key."""
    channel = channels.create_channel(context, url, settings)
    command = f"pondcast channel test {channel.name} --farm {context.farm.name}"
    print_message(f"Added {channel.name} at step {channel.step}. Try it: {command}")
    if is_webhook(url):
        print(channel.signing_key)


@app.add_command("list")
def list_channels(context: FarmContext, as_json: AsJson = False) -> None:
    """List the channels in escalation order, each with its last error."""
    views = channels.list_channels(context)
    print_views(views, as_json, "step name url failing last_sent_at last_error_at last_error")
    if not views:
        print_message(_get_no_channel_warning(context))


@app.add_command("set", changes=parse_channel_options, context=open_farm)
def update_channel(context: FarmContext, channel: Name, changes: ChannelChanges) -> None:
    """Change a channel."""
    channels.update_channel(context, channel, require_changes(changes))


@app.add_command("test")
def test_channels(
    context: FarmContext,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Default: every channel.")] = None,
) -> None:
    """Send a test notification."""
    if not (names := [name] if name else [view.name for view in channels.list_channels(context)]):
        raise PondcastError(_get_no_channel_warning(context))
    errors = {name: channels.send_test_notification(context, name) for name in names}
    print("\n".join(f"{name}: {error or 'delivered'}" for name, error in errors.items()))
    if failures := [f"{name}: {error}" for name, error in errors.items() if error]:
        raise PondcastError(f"the test notification did not reach {'; '.join(failures)}")


@app.add_command("remove")
def remove_channel(context: FarmContext, name: Name) -> None:
    """Remove a channel."""
    channels.delete_channel(context, name)


def _get_no_channel_warning(context: FarmContext) -> str:
    return farms.build_farm_view(context.database, context.farm, context.now).warnings["no_channel"]

"""`pondcast token`."""

from typing import Annotated

from typer import Option

from pondcast.application.context import FarmContext
from pondcast.cli.options import AsJson, CommandGroup, Name
from pondcast.cli.output import print_views
from pondcast.domain.auth import Role
lazy from pondcast.application import tokens

app = CommandGroup("Give people and programs access to the API and the dashboard.")
_ROLE_HELP = "A viewer reads, an operator also acknowledges and switches, and an admin also configures."
RoleOption = Annotated[Role, Option(case_sensitive=False, help=_ROLE_HELP)]


@app.add_command("add")
def add_token(context: FarmContext, name: Name, role: RoleOption = Role.VIEWER) -> None:
    """Add a token, and print it once."""
    print(tokens.create_token(context, name, role))


@app.add_command("list")
def list_tokens(context: FarmContext, as_json: AsJson = False) -> None:
    """List a farm's tokens."""
    print_views(tokens.list_tokens(context), as_json, "name role created_at")


@app.add_command("set")
def update_token(context: FarmContext, name: Name, role: RoleOption) -> None:
    """Change a token's role."""
    tokens.update_token(context, name, role)


@app.add_command("rotate")
def rotate_token(context: FarmContext, name: Name) -> None:
    """Print a new token under this name. The old one stops working."""
    print(tokens.rotate_token_secret(context, name))


@app.add_command("remove")
def remove_token(context: FarmContext, name: Name) -> None:
    """Revoke a token."""
    tokens.delete_token(context, name)

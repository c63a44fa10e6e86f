"""Options that several commands share, and the providers that turn them into a store or a farm context."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, cast

from typer import Argument, Option, Typer

from pondcast.application.context import FarmContext
from pondcast.cli.injection import Command, Provider, inject_options
from pondcast.domain.errors import InvalidInputError
lazy from pondcast.application import farms, gateways
lazy from pondcast.migrations import open_store

if TYPE_CHECKING:
    from pondcast.store.database import Database

DEFAULT_DATA = Path("pondcast-data")


def define_setting(name: str, metavar: str | None, help: str, **more: Any) -> Any:
    """An option that also has a PONDCAST_ environment variable."""
    variable = f"PONDCAST_{name.upper().replace('-', '_')}"
    return Option(f"--{name}", envvar=variable, metavar=metavar, help=help, **more)


Name = Annotated[str, Argument(metavar="NAME")]
Data = Annotated[Path, define_setting("data", "DIR", "Directory of the SQLite store and the trained models.")]
_DATABASE_HELP = "postgresql://USER:PASSWORD@HOST/NAME, instead of SQLite."
DatabaseUrl = Annotated[str | None, define_setting("database", "URL", _DATABASE_HELP)]
FarmName = Annotated[str, define_setting("farm", "FARM", "The farm's name.")]
# Gateway names are unique across farms, so the farm only narrows the search.
AnyFarm = Annotated[str | None, define_setting("farm", "FARM", "Default: any farm.")]
_GATEWAY_HELP = "The gateway that it connects through."
GatewayName = Annotated[str, Option("--gateway", metavar="NAME", help=_GATEWAY_HELP)]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Yes = Annotated[bool, Option("--yes", help="Confirm that its readings are deleted too.")]


class StoreAddress(NamedTuple):
    data: Path
    url: str | None


@contextmanager
def locate_store(data: Data = DEFAULT_DATA, database: DatabaseUrl = None) -> Iterator[StoreAddress]:
    yield StoreAddress(data, database)


@contextmanager
def open_database(data: Data = DEFAULT_DATA, database: DatabaseUrl = None) -> Iterator[Database]:
    with closing(open_store(data, database)) as store:
        yield store


@contextmanager
def open_farm(
    farm: FarmName, data: Data = DEFAULT_DATA, database: DatabaseUrl = None
) -> Iterator[FarmContext]:
    with open_database(data, database) as store:
        now, record = int(time.time()), farms.get_farm(store, farm)
        yield FarmContext(database=store, farm=record, now=now, actor="the command line", trusted=True)


@contextmanager
def open_gateway_farm(
    gateway: GatewayName, farm: AnyFarm = None, data: Data = DEFAULT_DATA, database: DatabaseUrl = None
) -> Iterator[FarmContext]:
    if not farm:
        with open_database(data, database) as store:
            farm = gateways.get_gateway_farm(store, gateway).name
    with open_farm(farm, data, database) as context:
        yield context


class CommandGroup(Typer):
    def __init__(self, help: str) -> None:
        super().__init__(help=help, no_args_is_help=True, add_completion=False, rich_markup_mode=None)
        self.pretty_exceptions_enable = False

    def add_command(self, name: str, **providers: Provider) -> Callable[[Command], Command]:
        """Register a command with `inject_options(**providers)`. The default is `context=open_farm`."""
        return lambda command: self.command(name)(
            inject_options(**providers or {"context": open_farm})(command)
        )


def build_changes[Changes: Mapping[str, object]](_type: type[Changes], **options: object) -> Changes:
    """The options that were given on the command line."""
    return cast(Changes, {name: value for name, value in options.items() if value is not None})


def require_changes[Changes: Mapping[str, object]](changes: Changes) -> Changes:
    if not changes:
        raise InvalidInputError("give at least one option to change; --help lists them")
    return changes


def require_confirmation(subject: str, yes: bool) -> None:
    if not yes:
        raise InvalidInputError(
            f"this permanently deletes all the readings of {subject}; add --yes to confirm"
        )


def parse_pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    if invalid := [text for text in texts or () if "=" not in text]:
        raise InvalidInputError(f"{option} takes NAME=VALUE, got {invalid[0]!r}")
    return {name.strip(): value.strip() for name, _, value in (text.rpartition("=") for text in texts or ())}


def parse_number(option: str, text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InvalidInputError(f"{option} takes a number, got {text!r}") from None

"""Paths, query parameters and request bodies that several routes share."""

import re
from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import Query
from pydantic import BaseModel, ConfigDict, with_config
from starlette.convertors import Convertor, register_url_convertor

from pondcast.application.actuators import NewActuator
from pondcast.application.channels import ChannelChanges
from pondcast.application.context import FarmContext
from pondcast.application.devices import DeviceMapping
from pondcast.application.farms import FarmChanges
from pondcast.application.ponds import PondChanges
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import parse_time

FARM_PATH = "/api/v1/farms/{farm}"
POND_PATH = f"{FARM_PATH}/ponds/{{pond:name}}"
# Replaces an escaped slash during routing. No name can contain it, since names are printable.
SLASH_PLACEHOLDER = "\x1f"
_YEAR_9000 = 221_845_392_000
_BODY_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False, str_max_length=2000)

Language = Annotated[Literal["en", "zh"] | None, Query(description="Of the texts. Default: the farm's.")]
Start = Annotated[str | None, Query(alias="from", description="Inclusive.")]
End = Annotated[str | None, Query(alias="to", description="Exclusive.")]
Confirm = Annotated[str, Query(description="The name again, since every reading is deleted too.")]


class Body(BaseModel):
    model_config = _BODY_CONFIG


class _NameConvertor(Convertor[str]):
    """A path parameter that may contain slashes, escaped or not."""

    regex = ".*"

    def convert(self, value: str) -> str:
        return value.replace(SLASH_PLACEHOLDER, "/")

    def to_string(self, value: str) -> str:
        return value


register_url_convertor("name", _NameConvertor())
for body_type in (FarmChanges, PondChanges, ChannelChanges, DeviceMapping, NewActuator):
    with_config(_BODY_CONFIG)(body_type)


def decode_routing_path(raw_path: bytes) -> str:
    """Keeps %2F distinct from a separator, so that pond `north/forecast` is not routed as a forecast."""
    return "/".join(unquote(segment).replace("/", SLASH_PLACEHOLDER) for segment in raw_path.split(b"/"))


def parse_query_time[Default](context: FarmContext, text: str | None, default: Default) -> int | Default:
    if not text:
        return default
    # An offset's unescaped "+" arrives as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$", r"\1+\2", text)
    return min(parse_time(text, context.farm.zone), _YEAR_9000)


def require_confirmation(name: str, confirm: str) -> None:
    if confirm != name:
        raise InvalidInputError(f"this deletes all the readings of {name}; add ?confirm= with its name")

"""Notification channels."""

from fastapi import APIRouter, Response
from pydantic import create_model

from pondcast.application import channels
from pondcast.application.channels import ChannelChanges, ChannelView
from pondcast.services.api.auth import Admin, Operator
from pondcast.services.api.requests import FARM_PATH
from pondcast.services.api.responses import build_json_response

router = APIRouter(prefix=f"{FARM_PATH}/channels", tags=["channels"])
Channels = create_model("Channels", channels=list[ChannelView])
AddedChannel = create_model("AddedChannel", channel=ChannelView, signing_key=str)
DeliveryResult = create_model("DeliveryResult", delivered=bool, error=str | None)


class NewChannel(ChannelChanges):
    url: str


@router.get("", response_model=Channels)
def list_channels(context: Operator) -> Response:
    """In escalation order."""
    return build_json_response({"channels": channels.list_channels(context)})


@router.post("", response_model=AddedChannel, status_code=201)
def create_channel(context: Admin, body: NewChannel) -> Response:
    """The URL cannot point at the server's own network or files, unless the server's owner allows that."""
    channel = channels.create_channel(context, body["url"], body)
    view = channels.build_channel_view(channel, context.farm)
    return build_json_response({"channel": view, "signing_key": channel.signing_key}, 201)


@router.patch("/{name}", response_model=ChannelView)
def update_channel(context: Admin, name: str, changes: ChannelChanges) -> Response:
    return build_json_response(channels.update_channel(context, name, changes))


@router.post("/{name}/test", response_model=DeliveryResult)
def test_channel(context: Operator, name: str) -> Response:
    error = channels.send_test_notification(context, name)
    return build_json_response({"delivered": error is None, "error": error})


@router.delete("/{name}", status_code=204)
def delete_channel(context: Admin, name: str) -> None:
    channels.delete_channel(context, name)

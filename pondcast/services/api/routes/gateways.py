"""Gateways, their devices and their rejected messages."""

from dataclasses import dataclass
from typing import Annotated, cast

from fastapi import APIRouter, Query, Response

from pondcast.application import devices, gateways
from pondcast.services.api.auth import Admin, Operator
from pondcast.services.api.requests import FARM_PATH, Body
from pondcast.services.api.responses import build_json_response

router = APIRouter(prefix=FARM_PATH, tags=["gateways"])
_DEVICE_PATH = "/gateways/{gateway}/devices/{device:name}"


@dataclass(slots=True)
class Gateways:
    gateways: list[gateways.GatewayView]


@dataclass(slots=True)
class Devices:
    devices: list[devices.DeviceView]


@dataclass(slots=True)
class Rejected:
    rejected: list[gateways.MessageView]


@dataclass(slots=True)
class Secret:
    """Returned only once."""

    name: str
    secret: str


@dataclass(slots=True)
class MappingResult:
    released: int  # readings from pending reports


class NewDevice(devices.DeviceMapping):
    name: str


class NewGateway(Body):
    name: str


@router.get("/gateways", response_model=Gateways)
def list_gateways(context: Operator) -> Response:
    return build_json_response(Gateways(gateways.list_gateways(context)))


@router.post("/gateways", response_model=Secret, status_code=201)
def create_gateway(context: Admin, body: NewGateway) -> Response:
    return build_json_response(Secret(body.name.strip(), gateways.create_gateway(context, body.name)), 201)


@router.post("/gateways/{gateway}/rotate", response_model=Secret)
def rotate_gateway_secret(context: Admin, gateway: str) -> Response:
    """The old secret stops working, and its connections are closed."""
    return build_json_response(Secret(gateway, gateways.rotate_gateway_secret(context, gateway)))


@router.delete("/gateways/{gateway}", status_code=204)
def delete_gateway(context: Admin, gateway: str) -> None:
    """Its readings are kept."""
    gateways.delete_gateway(context, gateway)


@router.get("/devices", response_model=Devices)
def list_devices(context: Operator) -> Response:
    return build_json_response(Devices(devices.list_devices(context)))


@router.post("/gateways/{gateway}/devices", response_model=MappingResult, status_code=201)
def create_device(context: Admin, gateway: str, body: NewDevice) -> Response:
    """409 if a device of that name is already mapped."""
    mapping = cast("devices.DeviceMapping", {key: value for key, value in body.items() if key != "name"})
    released = devices.map_device(context, gateway, body["name"], mapping, "create")
    return build_json_response(MappingResult(released), 201)


@router.put(_DEVICE_PATH, response_model=MappingResult)
def map_device(context: Admin, gateway: str, device: str, mapping: devices.DeviceMapping) -> Response:
    """An omitted key keeps its stored value."""
    return build_json_response(MappingResult(devices.map_device(context, gateway, device, mapping)))


@router.delete(_DEVICE_PATH, status_code=204)
def delete_device(context: Admin, gateway: str, device: str) -> None:
    """Deletes its mapping and its pending reports."""
    devices.delete_device(context, gateway, device)


@router.get("/rejected", response_model=Rejected)
def list_rejected(context: Operator, limit: Annotated[int, Query(ge=1, le=2000)] = 50) -> Response:
    """Newest first, each with its reason."""
    return build_json_response(
        Rejected(gateways.list_rejected_messages(context.database, context.farm, limit))
    )

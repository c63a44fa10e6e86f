"""Aerators, heaters, pumps and sirens."""

from fastapi import APIRouter, Response
from pydantic import create_model

from pondcast.application import actuators
from pondcast.application.schemas.actuators import ActuatorView
from pondcast.domain.times import DAY
from pondcast.services.api.auth import Admin, Operator, Viewer
from pondcast.services.api.requests import FARM_PATH, Body, End, Start, parse_query_time
from pondcast.services.api.responses import build_json_response

router = APIRouter(prefix=f"{FARM_PATH}/actuators", tags=["actuators"])
Actuators = create_model("Actuators", actuators=list[ActuatorView])
Runs = create_model("Runs", runs=list[actuators.Run])


class Switch(Body):
    on: bool | None
    minutes: float = 60


@router.get("", response_model=Actuators)
def list_actuators(context: Viewer) -> Response:
    return build_json_response({"actuators": actuators.list_actuators(context)})


@router.post("", response_model=ActuatorView, status_code=201)
def create_actuator(context: Admin, body: actuators.NewActuator) -> Response:
    return build_json_response(actuators.create_actuator(context, body), 201)


@router.post("/{name}/switch", response_model=ActuatorView, status_code=202)
def switch_actuator(context: Operator, name: str, body: Switch) -> Response:
    """Overrides the rules for `minutes`; null ends the override. `reported` changes when the gateway confirms."""
    return build_json_response(actuators.switch_actuator(context, name, body.on, body.minutes), 202)


@router.get("/{name}/runs", response_model=Runs)
def list_runs(context: Viewer, name: str, start: Start = None, end: End = None) -> Response:
    """Default: the last 24 hours."""
    first = parse_query_time(context, start, context.now - DAY)
    last = parse_query_time(context, end, context.now + DAY)
    return build_json_response({"runs": actuators.list_runs(context, name, first, last)})


@router.delete("/{name}", status_code=204)
def delete_actuator(context: Admin, name: str) -> None:
    actuators.delete_actuator(context, name)

"""Ponds: their current state and their settings."""

from fastapi import APIRouter, Request, Response
from pydantic import create_model

from pondcast.application import ponds
from pondcast.application.schemas.ponds import PondView
from pondcast.services.api.auth import Admin, Operator, Viewer
from pondcast.services.api.requests import FARM_PATH, POND_PATH, Body, Confirm, Language, require_confirmation
from pondcast.services.api.responses import NOT_MODIFIED, build_conditional_response, build_json_response

router = APIRouter(tags=["ponds"])
Ponds = create_model("Ponds", ponds=list[PondView])


class Shelving(Body):
    minutes: float


class Retirement(Body):
    probe: str


@router.get(f"{FARM_PATH}/ponds", response_model=Ponds, responses=NOT_MODIFIED)
def list_ponds(context: Viewer, request: Request, language: Language = None) -> Response:
    return build_conditional_response(request, {"ponds": ponds.list_ponds(context, language)})


@router.post(f"{POND_PATH}/shelve", response_model=PondView)
def shelve_pond(context: Operator, pond: str, body: Shelving) -> Response:
    """Suppresses the pond's alerts for `minutes`; 0 ends the shelving.

    No rule starts a machine in the first hour. After it the aerators run, from `aerators_start_at`.
    """
    return build_json_response(ponds.shelve_pond(context, pond, body.minutes))


@router.post(f"{POND_PATH}/retire-probe", response_model=PondView)
def retire_probe(context: Operator, pond: str, body: Retirement) -> Response:
    """Stops monitoring a probe until its next reading."""
    return build_json_response(ponds.retire_probe(context, pond, body.probe))


@router.get(POND_PATH, response_model=PondView)
def get_pond(context: Viewer, pond: str, language: Language = None) -> Response:
    return build_json_response(ponds.get_pond(context, pond, language))


@router.patch(POND_PATH, response_model=PondView)
def update_pond(context: Admin, pond: str, changes: ponds.PondChanges) -> Response:
    return build_json_response(ponds.update_pond(context, pond, changes))


@router.delete(POND_PATH, status_code=204)
def delete_pond(context: Admin, pond: str, confirm: Confirm = "") -> None:
    require_confirmation(ponds.get_pond(context, pond).name, confirm)
    ponds.delete_pond(context, pond)

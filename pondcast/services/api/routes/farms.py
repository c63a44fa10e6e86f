"""The token's farm, and the dashboard's session."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import create_model

from pondcast.application import farms
from pondcast.application.farms import FarmChanges, FarmView, build_farm_view
from pondcast.domain.auth import Role
from pondcast.domain.solar import compute_nights
from pondcast.domain.times import DAY, format_time
from pondcast.services.api import requests
from pondcast.services.api.auth import COOKIE, Admin, Bearer, SignedIn, Viewer
from pondcast.services.api.requests import FARM_PATH, Confirm, End, Start, parse_query_time
from pondcast.services.api.responses import build_json_response

router = APIRouter(tags=["farms"])
MAX_NIGHTS = 400
# Tells the dashboard, which cannot read the token's cookie, that there is one.
MARKER_COOKIE = "pondcast-signed-in"
Session = create_model("Session", name=str, role=Role, farm=str)
Span: Any = create_model("Span", start=str, end=str)
Nights = create_model("Nights", nights=list[Span])


@dataclass(slots=True)
class Farms:
    farms: list[FarmView]


@router.get("/api/v1/session", response_model=Session)
def get_session(context: SignedIn) -> Response:
    return build_json_response({"name": context.actor, "role": context.role, "farm": context.farm.name})


@router.post("/api/v1/session", response_model=Session)
def sign_in(context: SignedIn, bearer: Bearer, request: Request) -> Response:
    """Stores the token in an HttpOnly cookie."""
    response = get_session(context)
    if bearer:
        secure = "https" in (request.url.scheme, request.headers.get("origin", "").partition(":")[0])
        response.set_cookie(
            COOKIE, bearer.credentials, 365 * DAY, secure=secure, httponly=True, samesite="strict"
        )
        response.set_cookie(MARKER_COOKIE, "1", 365 * DAY, secure=secure, samesite="strict")
    return response


@router.delete("/api/v1/session", status_code=204)
def sign_out(_: SignedIn, response: Response) -> None:
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
    response.delete_cookie(MARKER_COOKIE, samesite="strict")


@router.get("/api/v1/farms", response_model=Farms)
def list_farms(context: SignedIn) -> Response:
    return build_json_response(Farms([build_farm_view(context.database, context.farm, context.now)]))


@router.get(FARM_PATH, response_model=FarmView)
def get_farm(context: Viewer) -> Response:
    return build_json_response(build_farm_view(context.database, context.farm, context.now))


@router.patch(FARM_PATH, response_model=FarmView)
def update_farm(context: Admin, changes: FarmChanges) -> Response:
    return build_json_response(
        build_farm_view(context.database, farms.update_farm(context, changes), context.now)
    )


@router.delete(FARM_PATH, status_code=204)
def delete_farm(context: Admin, confirm: Confirm = "") -> None:
    requests.require_confirmation(context.farm.name, confirm)
    farms.delete_farm(context)


@router.get(f"{FARM_PATH}/nights", response_model=Nights)
def list_nights(context: Viewer, start: Start = None, end: End = None) -> Response:
    """From each sunset to the next sunrise. Default: a day on each side of now."""
    farm, first = context.farm, max(DAY, parse_query_time(context, start, context.now - DAY))
    last = min(parse_query_time(context, end, first + 2 * DAY), first + MAX_NIGHTS * DAY)
    zone = farm.zone
    nights = compute_nights(first, last, farm.latitude, farm.longitude)
    spans = [{"start": format_time(dusk, zone), "end": format_time(dawn, zone)} for dusk, dawn in nights]
    return build_json_response({"nights": spans})

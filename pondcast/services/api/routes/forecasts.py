"""Forecasts, and each model's recent errors."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import create_model

from pondcast.application import forecasts
from pondcast.services.api.auth import Viewer
from pondcast.services.api.requests import FARM_PATH, POND_PATH, parse_query_time
from pondcast.services.api.responses import build_json_response

router = APIRouter(tags=["forecasts"])
At = Annotated[str | None, Query(description="The forecast that was current then, within the last week.")]
Curves = create_model("Curves", curves=list[forecasts.Curve])


@router.get(f"{POND_PATH}/forecast", response_model=forecasts.ForecastView)
def get_forecast(
    context: Viewer,
    pond: str,
    metric: Annotated[str | None, Query(description="Default: do, or the named model's metric.")] = None,
    model: Annotated[str | None, Query(description="Default: the first that has a forecast.")] = None,
    at: At = None,
) -> Response:
    """404 with the reason while there is none."""
    time = parse_query_time(context, at, None)
    return build_json_response(forecasts.get_forecast(context, pond, metric, model, time))


@router.get(f"{POND_PATH}/forecasts", response_model=forecasts.Forecasts)
def list_forecasts(context: Viewer, pond: str, at: At = None) -> Response:
    """Every model's forecast of every metric."""
    return build_json_response(forecasts.list_forecasts(context, pond, parse_query_time(context, at, None)))


@router.get(f"{POND_PATH}/skill", response_model=forecasts.Skills)
def get_skill(context: Viewer, pond: str) -> Response:
    """Each model's errors on this pond over the last week, beside those of `yesterday` at the same times."""
    return build_json_response(forecasts.list_skills(context, pond))


@router.get(f"{FARM_PATH}/curves", response_model=Curves)
def list_curves(context: Viewer) -> Response:
    """Each pond's lowest DO in each half hour of the last 12 hours, and its forecast for the next 12."""
    return build_json_response({"curves": forecasts.list_curves(context)})
